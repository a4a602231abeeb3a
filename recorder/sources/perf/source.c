#include "recorder/sources/perf/source.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recorder/sources/perf/members.h"
#include "recorder/sources/perf/promptness.h"
#include "recorder/sources/perf/records.h"

enum {
    NATIVE_STACK_COPY = 63 << 10, /* a record has at most 64K */
    GO_STACK_COPY = 16 << 10,     /* frame pointers give the rest, and Go's heap fills any copy */
    MOST_BACKLOG = 256 << 20,
    LIBRARY_PATIENCE_NS = 100000000, /* for a new program to load it */
    MOST_LAG_NS = 5000000,           /* at which samples are still worth comparing with a clock */
    PRIORITY_GAIN = 10,
};

struct perf_source {
    struct source source;
    struct sampler_setup setup;
    struct perf_decoder decoder;
    struct promptness promptness;
    bool is_stopped;
    struct members members; /* only if the setup has a group */
    struct sampler sampler;
};

static void count_file_users(void *processes)
{
    FOR_EACH_PROCESS (process, (struct processes *)processes)
        open_files_count_users(&process->space);
}

static void start(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    struct collector *collector = source->collector;
    struct sampler *sampler = &perf->sampler;
    struct tasks *tasks = &perf->decoder.tasks;
    tasks->open_files =
        (struct open_files){collector->journal, count_file_users, .context = tasks->processes};
    tasks->source = source->index;
    tasks->ring_count = sampler->rings.count;
    perf->decoder.journal = collector->journal;
    perf->decoder.samples = (struct samples){
        .tasks = tasks,
        .kind = collector_kind(collector, RECORD_CPU),
        .claims_missed_time = !sampler->attributes.exclude_kernel && !perf->setup.group};
    journal_loss(collector->journal, "attach_processes_refused", sampler->refused_count);

    /* A ring may last only 50 ms, and on a crowded processor our turn would come less often. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - PRIORITY_GAIN);

    if (perf->setup.group) {
        members_start(&perf->members, sampler);
        return;
    }
    if (perf->setup.at_exec) {
        tasks_await_exec(tasks, perf->setup.targets.items[0]);
        return;
    }
    /* In this order no mapping falls between /proc and the records. */
    sampler_switch(sampler, true);
    for (size_t i = 0; i < sampler->processes.count; i++)
        tasks_adopt(tasks, sampler->processes.items[i], 0);
}

static void sleep_until_readable(struct source *source, int64_t timeout_ns)
{
    int poller = ((struct perf_source *)source)->sampler.poller;
    struct pollfd descriptors[] = {{poller, POLLIN, 0}, {source->collector->socket, POLLIN, 0}};
    struct timespec timeout = timespec_of(timeout_ns);
    if (ppoll(descriptors, REEL_COUNT_OF(descriptors), &timeout, NULL) <= 0)
        return;
    struct epoll_event ready[64];
    epoll_wait(poller, ready, REEL_COUNT_OF(ready), 0); /* unreadable until a ring fills again */
}

static int64_t poll_news(struct source *source, int64_t now_ns)
{
    (void)source;
    return promptness_has_news() ? now_ns : INT64_MAX;
}

/* What a record depends on, such as the mapping of its code, is in a ring before the record's time.
 * So the horizon is the present. */
static int64_t fetch(struct source *source, int64_t now_ns)
{
    struct perf_source *perf = (struct perf_source *)source;
    struct sampler *sampler = &perf->sampler;
    if (perf->setup.group && !perf->is_stopped) {
        if (members_follow_restart(&perf->members, sampler, now_ns))
            perf->promptness.is_on = false; /* the new events send no signals */
        members_follow(&perf->members, now_ns, source->collector->reached_ns);
    }
    promptness_clear_news();
    for (size_t i = 0; source->collector->is_behind && i < sampler->rings.count; i++)
        perf_ring_spill(&sampler->rings.items[i], MOST_BACKLOG / sampler->rings.count,
                        sampler->spare);
    return now_ns;
}

static int64_t decode_records(struct source *source, int64_t limit_ns, size_t *budget)
{
    struct perf_source *perf = (struct perf_source *)source;
    int64_t origin_ns = source->collector->processes.origin_ns;
    struct sampler_record record;
    while (sampler_peek(&perf->sampler, &record)) {
        int64_t time_ns = record.time_ns > origin_ns ? record.time_ns - origin_ns : 0;
        if (time_ns > limit_ns || !*budget)
            return time_ns;
        --*budget;
        struct perf_ring *ring = &perf->sampler.rings.items[record.ring];
        record.body = perf_ring_oldest(ring, &record.header, perf->sampler.spare);
        if (!perf->setup.group || members_admit(&perf->members, &record))
            perf_decoder_take(&perf->decoder, &record, time_ns);
        perf_ring_release(ring, &record.header);
    }
    return INT64_MAX;
}

static int64_t decode(struct source *source, int64_t limit_ns, size_t *budget)
{
    struct perf_source *perf = (struct perf_source *)source;
    struct samples *samples = &perf->decoder.samples;
    int64_t next_ns = decode_records(source, limit_ns, budget);
    if (perf->decoder.met_python) {
        if (!perf->promptness.is_on && perf->setup.group && group_is_machine(perf->setup.group))
            journal_loss(source->collector->journal, "recorder_time_misplaced", 1);
        promptness_need(&perf->promptness, &perf->sampler, limit_ns);
    }
    perf->decoder.met_python = false;
    if (perf->setup.group) /* a processor's period is not any thread's, to compare with its clock */
        samples->due.count = 0;
    if (samples->due.count) {
        int64_t now_ns = collector_now(source->collector), lag_ns = MAX(0, now_ns - next_ns);
        if (lag_ns < MOST_LAG_NS)
            samples_review(samples, lag_ns);
    }
    return next_ns;
}

static void forget(struct source *source, struct process *process, int64_t time_ns)
{
    (void)time_ns;
    struct perf_decoder *decoder = &((struct perf_source *)source)->decoder;
    samples_release(&decoder->samples, process);
    tasks_forget_process(&decoder->tasks, process);
}

static void count_cpu(const struct perf_source *perf)
{
    const struct perf_decoder *decoder = &perf->decoder;
    struct sampler_counts counts = sampler_counts(&perf->sampler);
    if (counts.lost > decoder->overflow_count)
        journal_loss(decoder->journal, "attach_samples_lost",
                     counts.lost - decoder->overflow_count);
    uint64_t counted_twice_ns = decoder->duplicate_count * perf->setup.period_ns;
    const struct samples *samples = &decoder->samples;
    int64_t counted_ns = (int64_t)(counts.cpu_ns - counted_twice_ns);
    /* Missed time includes begun periods, which the events have counted. It only explains an
     * excess. So does stolen time, much of which may be an idle processor's wait to be woken. */
    int64_t most_ns = counted_ns + samples->missed_ns + (int64_t)counts.stolen_ns;
    int64_t used_ns = MAX(counted_ns, MIN(samples->total_ns, most_ns));
    struct cpu_account account = {samples->count, samples->total_ns, used_ns, samples->missed_ns,
                                  .system_ns = samples->system_ns};
    if (perf->setup.group)
        members_count_cpu(&perf->members, &account);
    collector_count_cpu(perf->source.collector, account);
}

static void review(struct source *source, int64_t time_ns, bool is_last)
{
    struct perf_source *perf = (struct perf_source *)source;
    struct processes *processes = &source->collector->processes;
    FOR_EACH_PROCESS (process, processes) {
        if (!process->source_state[source->index] ||
            (!process->definition && time_ns - process->known.start_ns <= LIBRARY_PATIENCE_NS))
            continue;
        samples_release(&perf->decoder.samples, process);
        /* One that only sleeps has no samples, but it has wall time. */
        if (processes->thread_observer.hear &&
            !tasks_leave_to_library(&perf->decoder.tasks, process))
            processes_define(processes, process);
    }
    tasks_review(&perf->decoder.tasks, perf->decoder.missed_records,
                 collector_now(source->collector));
    perf->decoder.missed_records = false;
    promptness_review(&perf->promptness, &perf->sampler, time_ns);
    if (is_last)
        count_cpu(perf);
}

static void stop(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    sampler_switch(&perf->sampler, false);
    if (perf->setup.group)
        members_read_usage(&perf->members);
    perf->is_stopped = true;
    review(source, 0, false); /* while processes can still be ended */
}

static void deinit(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    sampler_deinit(&perf->sampler);
    if (perf->setup.group)
        members_deinit(&perf->members);
    free(perf->setup.targets.items);
    tasks_deinit(&perf->decoder.tasks);
    free(perf->decoder.samples.due.items);
    remote_walk_deinit(&perf->decoder.walk);
    remote_python_destroy(perf->decoder.python);
}

static uint32_t stack_worth_copying(const char *program)
{
    struct mapped_file *file = mapped_file_open(program);
    bool is_go = file && is_go_binary(file->elf);
    mapped_file_close(file);
    /* On AArch64, frame pointers often do not: see may_have_called in remote/go_frames.c. */
    return is_go && !SR_HAS_LINK_REGISTER ? GO_STACK_COPY : NATIVE_STACK_COPY;
}

static bool prepare_walks(struct perf_decoder *decoder, const struct record_options *options,
                          struct reel_error *error)
{
    return (remote_walk_init(&decoder->walk, options->max_depth) &&
            (options->omits_python ||
             (decoder->python = remote_python_create(options->max_depth)))) ||
           reel_fail(error, ENOMEM, "out of memory");
}

/* A thread's id stands for its process. */
static bool add_target(struct sampler_setup *setup, pid_t pid, const char *program,
                       struct reel_error *error)
{
    struct proc_status status;
    if (!proc_status(pid, &status))
        return reel_fail(error, ESRCH, "cannot sample process %d: there is no such process%s", pid,
                         access("/proc/self", F_OK) == 0 ? "" : ", or /proc is not mounted");
    char running[32];
    snprintf(running, sizeof running, "/proc/%d/exe", pid);
    if (setup->stack_size < NATIVE_STACK_COPY)
        setup->stack_size = stack_worth_copying(program ?: running);
    return pid_list_has(&setup->targets, status.pid) ||
           reel_array_push(&setup->targets, status.pid) ||
           reel_fail(error, ENOMEM, "out of memory");
}

static bool find_targets(struct perf_source *perf, const struct perf_target *target,
                         struct reel_error *error)
{
    for (size_t i = 0; i < target->pid_count; i++)
        if (!add_target(&perf->setup, target->pids[i], target->program, error))
            return false;
    if (target->pid_count)
        return true;
    if (!target->cgroup && !target->is_system)
        return reel_fail(error, EINVAL, "there is no target to sample");
    perf->setup.group = &perf->members.group;
    perf->setup.stack_size = NATIVE_STACK_COPY;
    perf->decoder.tasks.is_of_group = true;
    return members_init(&perf->members, target->cgroup, &perf->decoder.tasks, error);
}

struct perf_source *perf_source_add(struct collector *collector, const struct perf_target *target,
                                    bool *is_user_only, struct reel_error *error)
{
    static const struct source_type type = {
        start, sleep_until_readable, fetch, decode, forget, review, stop, deinit, poll_news};
    struct perf_source *perf = collector_add_source(collector, &type, sizeof *perf, error);
    if (!perf)
        return NULL;
    perf->setup = (struct sampler_setup){.at_exec = target->program != NULL,
                                         .period_ns = (uint64_t)SECOND / collector->options.hz,
                                         .kernel_frames = collector->options.kernel_frames};
    perf->sampler.poller = -1;
    perf->decoder.tasks.processes = &collector->processes;
    perf->decoder.tasks.expects_library = target->is_preloaded;
    if (!find_targets(perf, target, error) || !sampler_init(&perf->sampler, &perf->setup, error) ||
        !prepare_walks(&perf->decoder, &collector->options, error)) {
        collector_drop_source(collector);
        return NULL;
    }
    *is_user_only = perf->sampler.attributes.exclude_kernel;
    return perf;
}

bool perf_source_has_lost_cgroup(const struct perf_source *perf)
{
    return perf->members.is_lost;
}

void perf_source_use_kernel(struct perf_source *perf, struct kernel_frames *kernel)
{
    perf->decoder.kernel = kernel;
}
