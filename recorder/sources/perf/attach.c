/* Turns the kernel's records into a journal's. */
#include "recorder/sources/perf/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "recorder/sources/perf/remote.h"
#include "recorder/sources/perf/sampler.h"
#include "recorder/sources/perf/tasks.h"

enum {
    NATIVE_STACK_COPY = 63 << 10, /* a record has at most 64K */
    GO_STACK_COPY = 16 << 10,     /* frame pointers give the rest, and Go's heap fills any copy */
    NEGLIGIBLE_NS = 20000000,
    CHECK_INTERVAL_NS = 200000000,
};

struct attachment {
    struct sampler_request request;
    struct journal *journal;
    struct reel_kind *kind;
    int64_t origin_ns, next_check_ns;
    uint64_t sample_count;   /* that the kernel took, whatever became of them */
    uint64_t overflow_count; /* that the rings have told of */
    bool missed_records;
    struct tasks tasks;
    struct remote_walk walk;
    struct reel_frame **frames;
    struct sampler sampler;
};

static uint32_t stack_worth_copying(const char *program)
{
    struct mapped_file *file = mapped_file_open(program);
    bool is_go = file && is_go_binary(file->elf);
    mapped_file_close(file);
    return is_go ? GO_STACK_COPY : NATIVE_STACK_COPY;
}

static struct attachment *open_request(const struct sampler_request *request, uint32_t max_depth,
                                       struct reel_error *error)
{
    struct attachment *attachment = calloc(1, sizeof *attachment);
    if (!attachment) {
        reel_error_set(error, ENOMEM, "out of memory");
        return NULL;
    }
    attachment->request = *request;
    attachment->walk.capacity = max_depth;
    attachment->walk.frames = calloc(max_depth, sizeof *attachment->walk.frames);
    attachment->frames = calloc(max_depth, sizeof *attachment->frames);
    if (sampler_init(&attachment->sampler, request, error) &&
        ((attachment->walk.frames && attachment->frames) ||
         reel_fail(error, ENOMEM, "out of memory")))
        return attachment;
    attach_close(attachment);
    return NULL;
}

struct attachment *attach_to(pid_t pid, const char *program, const struct record_options *options,
                             struct reel_error *error)
{
    struct proc_status status;
    if (!proc_status(pid, &status)) {
        reel_error_set(error, ESRCH, "cannot sample process %d: there is no such process%s", pid,
                       access("/proc/self", F_OK) == 0 ? "" : ", or /proc is not mounted");
        return NULL;
    }
    char running[32];
    snprintf(running, sizeof running, "/proc/%d/exe", pid);
    struct sampler_request request = {status.pid, program != NULL, 1000000000 / options->hz,
                                      stack_worth_copying(program ? program : running)};
    return open_request(&request, options->max_depth, error);
}

void attach_close(struct attachment *attachment)
{
    if (!attachment)
        return;
    sampler_deinit(&attachment->sampler);
    tasks_deinit(&attachment->tasks);
    free(attachment->walk.frames);
    free(attachment->frames);
    free(attachment);
}

bool attach_sees_kernel_time(const struct attachment *attachment)
{
    return !attachment->sampler.attributes.exclude_kernel;
}

int attach_descriptor(const struct attachment *attachment)
{
    return attachment->sampler.poller;
}

void attach_begin(struct attachment *attachment, struct journal *journal, int64_t origin_ns)
{
    struct sampler *sampler = &attachment->sampler;
    attachment->journal = attachment->tasks.shelf.journal = journal;
    attachment->tasks.ring_count = sampler->rings.count;
    attachment->origin_ns = origin_ns;
    struct reel_kind kind = {.sampling = REEL_SAMPLING_CPU,
                             .period = attachment->request.period_ns,
                             .name = "cpu",
                             .unit = "nanoseconds"};
    attachment->kind = reel_catalog_kind(journal_catalog(journal), &kind);
    if (attachment->kind)
        journal_kind(journal, attachment->kind);
    if (sampler->refused_count)
        journal_loss(journal, "attach_processes_refused", sampler->refused_count);

    if (attachment->request.at_exec) {
        tasks_await_exec(&attachment->tasks, attachment->request.pid);
        return;
    }
    /* In this order no mapping falls between /proc and the records. */
    sampler_switch(sampler, true);
    for (size_t i = 0; i < sampler->processes.count; i++)
        tasks_adopt(&attachment->tasks, sampler->processes.items[i], 0);
}

static pid_t read_id(struct cursor *body)
{
    return (pid_t)cursor_fixed(body, 4);
}

static struct task *read_task(struct attachment *attachment, struct cursor *body, int64_t time_ns)
{
    pid_t pid = read_id(body), tid = read_id(body);
    return pid > 0 && tid > 0 ? tasks_thread(&attachment->tasks, pid, tid, time_ns) : NULL;
}

/* False if the thread had no 64-bit user state. */
static bool read_state(struct cursor *body, struct remote_sample *sample)
{
    sample->chain = cursor_take(body, 8 * cursor_fixed(body, 8));
    cursor_take(&sample->chain, 16); /* a marker, and the sampled PC */
    if (cursor_fixed(body, 8) != PERF_SAMPLE_REGS_ABI_64)
        return false;
    read_sampled_registers(body, &sample->registers);
    uint64_t room = cursor_fixed(body, 8);
    struct cursor stack = cursor_take(body, room);
    uint64_t copied = room ? cursor_fixed(body, 8) : 0;
    sample->stack = cursor_take(&stack, copied);
    sample->stack_is_cut = copied == room;
    return !body->failed;
}

static struct reel_stack *define_stack(struct attachment *attachment)
{
    struct reel_catalog *catalog = journal_catalog(attachment->journal);
    const struct remote_walk *walk = &attachment->walk;
    for (uint32_t i = 0; i < walk->depth; i++) {
        const struct remote_frame *frame = &walk->frames[i];
        attachment->frames[i] = reel_catalog_frame(catalog, frame->module, frame->pc, frame->exact);
        if (!attachment->frames[i])
            return NULL;
    }
    return reel_catalog_stack(catalog, attachment->frames, walk->depth, walk->ending);
}

static struct reel_stack *unwind(struct attachment *attachment, const struct task *task,
                                 struct cursor *body)
{
    struct remote_walk *walk = &attachment->walk;
    struct remote_sample sample = {.tid = task->tid, .space = &task->process->space};
    if (!read_state(body, &sample)) {
        walk->depth = 0;
        walk->ending = REEL_ENDING_UNWIND;
        return define_stack(attachment);
    }
    remote_unwind(walk, &sample);
    if (walk->ending == REEL_ENDING_UNWIND && walk->met_unread_file)
        journal_loss(attachment->journal, "attach_file_unreadable", 1);
    else if (walk->ending == REEL_ENDING_UNWIND && walk->outran_copy)
        journal_loss(attachment->journal, "attach_stack_too_large", 1);
    return define_stack(attachment);
}

static void take_sample(struct attachment *attachment, struct cursor body, size_t ring,
                        int64_t time_ns)
{
    attachment->sample_count++;
    struct task *task = read_task(attachment, &body, time_ns);
    cursor_take(&body, sizeof time_ns);
    uint64_t event_id = cursor_fixed(&body, 8);
    if (task && task->event_ids[ring] && task->event_ids[ring] != event_id)
        return; /* this thread has two events */
    struct reel_event event = {.kind = attachment->kind,
                               .time_ns = time_ns,
                               .value = (int64_t)attachment->request.period_ns};
    if (task) {
        task->event_ids[ring] = event_id;
        event.thread = task_definition(&attachment->tasks, task);
        event.stack = unwind(attachment, task, &body);
    }
    if (event.kind && event.thread && event.stack)
        journal_event(attachment->journal, &event);
    else
        journal_loss(attachment->journal, "attach_samples_lost", 1);
}

static void take_mapping(struct attachment *attachment, struct cursor body, int64_t time_ns)
{
    struct task *task = read_task(attachment, &body, time_ns);
    struct proc_mapping mapping;
    mapping.start = cursor_fixed(&body, 8);
    mapping.end = mapping.start + cursor_fixed(&body, 8);
    mapping.offset = cursor_fixed(&body, 8);
    cursor_take(&body, 8); /* the device */
    mapping.inode = cursor_fixed(&body, 8);
    cursor_take(&body, 16); /* the inode's generation, the protection and the flags */
    mapping.path = (const char *)body.at;
    if (!task || body.failed)
        return;
    /* The first thread is likely to live longest, and the log may name files through it. */
    struct task_process *process = task->process;
    space_map(&process->space, &attachment->tasks.shelf, process->pid, &mapping);
}

static void take_name(struct attachment *attachment, struct cursor body, bool is_exec,
                      int64_t time_ns)
{
    struct cursor ids = cursor_take(&body, 8);
    const char *name = (const char *)body.at;
    if (is_exec) {
        tasks_on_exec(&attachment->tasks, read_id(&ids), name, time_ns);
        return;
    }
    struct task *task = read_task(attachment, &ids, time_ns);
    if (task)
        task_rename(task, name);
}

static void take_fork_or_exit(struct attachment *attachment, struct cursor body, bool is_fork,
                              int64_t time_ns)
{
    pid_t pid = read_id(&body), creator_pid = read_id(&body);
    pid_t tid = read_id(&body), creator_tid = read_id(&body);
    if (!is_fork) {
        tasks_on_exit(&attachment->tasks, tid, time_ns);
        return;
    }
    struct task *creator = tasks_thread(&attachment->tasks, creator_pid, creator_tid, time_ns);
    if (creator)
        tasks_on_fork(&attachment->tasks, creator, pid, tid, time_ns);
}

static void take_overflow(struct attachment *attachment, struct cursor body)
{
    cursor_take(&body, 8);
    uint64_t count = cursor_fixed(&body, 8);
    journal_loss(attachment->journal, "attach_samples_lost", count);
    attachment->overflow_count += count;
    attachment->missed_records = true;
}

static void take_record(void *context, const struct sampler_record *record)
{
    struct attachment *attachment = context;
    int64_t time_ns = record->time_ns - attachment->origin_ns;
    if (time_ns < 0)
        time_ns = 0;
    switch (record->header.type) {
    case PERF_RECORD_SAMPLE:
        take_sample(attachment, record->body, record->ring, time_ns);
        break;
    case PERF_RECORD_MMAP2:
        take_mapping(attachment, record->body, time_ns);
        break;
    case PERF_RECORD_COMM:
        take_name(attachment, record->body, record->header.misc & PERF_RECORD_MISC_COMM_EXEC,
                  time_ns);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        take_fork_or_exit(attachment, record->body, record->header.type == PERF_RECORD_FORK,
                          time_ns);
        break;
    case PERF_RECORD_LOST:
        take_overflow(attachment, record->body);
        break;
    default:
        break;
    }
}

bool attach_drain(struct attachment *attachment)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = now.tv_sec * 1000000000 + now.tv_nsec - attachment->origin_ns;
    bool checks = now_ns >= attachment->next_check_ns;
    if (checks) {
        attachment->next_check_ns = now_ns + CHECK_INTERVAL_NS;
        tasks_find_gone(&attachment->tasks);
    }
    sampler_drain(&attachment->sampler, take_record, attachment);
    if (checks) {
        tasks_end_gone(&attachment->tasks, now_ns);
        if (attachment->missed_records)
            tasks_reread_mappings(&attachment->tasks);
        attachment->missed_records = false;
    }
    if (journal_wants_sweep(attachment->journal)) {
        tasks_keep_definitions(&attachment->tasks);
        journal_sweep(attachment->journal);
    }
    return attachment->tasks.processes.count > 0;
}

void attach_end(struct attachment *attachment)
{
    sampler_switch(&attachment->sampler, false);
    attachment->next_check_ns = 0;
    attach_drain(attachment);
    uint64_t lost = sampler_lost_count(&attachment->sampler);
    if (lost > attachment->overflow_count)
        journal_loss(attachment->journal, "attach_samples_lost", lost - attachment->overflow_count);
    uint64_t period_ns = attachment->request.period_ns;
    uint64_t used_ns = sampler_cpu_ns(&attachment->sampler);
    uint64_t sampled_ns = attachment->sample_count * period_ns;
    /* A little is the part of a period that each thread had begun. */
    if (used_ns > sampled_ns + used_ns / 100 && used_ns > sampled_ns + NEGLIGIBLE_NS)
        journal_loss(attachment->journal, "cpu_unsampled_ns", used_ns - sampled_ns);
}
