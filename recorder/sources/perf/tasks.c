#include "recorder/sources/perf/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"

/* In each review, for the mappings of a group's processes that have not run yet. */
#define SPARE_TIME_NS (5 * MILLISECOND)
#define EXEC_PATIENCE_NS (100 * MILLISECOND)

/* This source's state in each process. */
struct sampled {
    size_t thread_count;
    struct executable executable;
    sample_list early;
    struct proc_identity identity;
    int64_t born_ns; /* of its fork or exec; 0 if no record told of that */
    bool lacks_mappings, hides_mappings;
};

static struct sampled *state_of(const struct tasks *tasks, const struct process *process)
{
    return process->source_state[tasks->source];
}

struct task *tasks_find(const struct tasks *tasks, pid_t tid)
{
    return (struct task *)reel_table_find(&tasks->by_tid, reel_hash_word((uint64_t)tid));
}

static struct process *find_process(const struct tasks *tasks, pid_t pid)
{
    struct process *process = processes_find(tasks->processes, (uint32_t)pid, 0);
    return process && state_of(tasks, process) ? process : NULL;
}

static struct process *announce(struct tasks *tasks, pid_t pid, pid_t parent, const char *command,
                                int64_t time_ns)
{
    const struct process *earlier = find_process(tasks, pid);
    struct proc_identity identity = {0, 0};
    if (tasks->expects_library)
        identity = proc_identity(pid, tasks->processes->pid_namespace);
    if (earlier && !identity.pid)
        identity = state_of(tasks, earlier)->identity;
    struct announcement news = {.source = tasks->source,
                                .state_size = sizeof(struct sampled),
                                .pid = (uint32_t)pid,
                                .parent_pid = (uint32_t)parent,
                                .time_ns = time_ns,
                                .command = command,
                                .is_tentative = tasks->expects_library};
    struct process *process = processes_announce(tasks->processes, &news);
    if (process)
        state_of(tasks, process)->identity = identity;
    return process;
}

bool tasks_leave_to_library(const struct tasks *tasks, const struct process *process)
{
    const struct sampled *state = state_of(tasks, process);
    if (!state->identity.pid)
        return process_is_tentative(process) && tasks->processes->has_ticks_in_inner_namespace;
    const struct process *named_by_library =
        processes_find(tasks->processes, state->identity.pid, state->identity.pid_namespace);
    /* An older one is the program that came before an exec. */
    return named_by_library && named_by_library->tick_use == TICKS_FOR_ALL &&
           named_by_library->known.start_ns >= state->born_ns;
}

void task_rename(struct task *task, const char *name)
{
    snprintf(task->name, sizeof task->name, "%s", name);
    reel_release(task->definition);
    task->definition = NULL;
}

/* Without a name, /proc is asked for it. */
static struct task *add_thread(struct tasks *tasks, struct process *process, pid_t tid,
                               const char *name)
{
    struct task *task = reel_table_add_new(&tasks->by_tid, reel_hash_word((uint64_t)tid),
                                           sizeof *task + tasks->ring_count * sizeof(uint64_t));
    if (!journal_check_memory(tasks->processes->journal, task))
        return NULL;
    task->tid = tid;
    task->process = process;
    task->invitation = -1;
    state_of(tasks, process)->thread_count++;
    if (name)
        task_rename(task, name);
    else
        proc_text(tid, "comm", task->name, sizeof task->name);
    task->missed.lacks_origin = !name; /* it was found running */
    return task;
}

static void free_thread(struct task *task)
{
    reel_release(task->definition);
    reel_release(task->labelled);
    reel_release(task->last.stack);
    reel_release(task->last_definition);
    if (task->invitation >= 0)
        close(task->invitation);
    free(task);
}

static bool keep_unless_of(uintptr_t item, void *process)
{
    if (((struct task *)item)->process != process)
        return true;
    free_thread((struct task *)item);
    return false;
}

void tasks_forget_process(struct tasks *tasks, struct process *process)
{
    if (state_of(tasks, process)->thread_count)
        reel_table_filter(&tasks->by_tid, keep_unless_of, process);
    free(state_of(tasks, process)->early.items);
}

void tasks_deinit(struct tasks *tasks)
{
    reel_table_deinit(&tasks->by_tid);
    open_files_deinit(&tasks->open_files);
}

void tasks_on_mapping(struct tasks *tasks, struct process *process, pid_t tid,
                      const struct proc_mapping *mapping)
{
    mappings_add(&tasks->open_files, &process->space, &state_of(tasks, process)->executable, tid,
                 mapping);
}

static bool hides_mappings(const struct process *process)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/maps", process->pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0)
        close(file);
    return file < 0 && errno == EACCES;
}

/* /proc shows no memory for a first thread that has ended, so others are tried. */
static void read_mappings(struct tasks *tasks, struct process *process)
{
    state_of(tasks, process)->lacks_mappings = false;
    if (process->is_kernel_thread)
        return;
    pid_list threads = {0};
    proc_threads((pid_t)process->pid, &threads);
    for (size_t i = 0; i < threads.count; i++)
        if (mappings_add_all(&tasks->open_files, &process->space,
                             &state_of(tasks, process)->executable, threads.items[i]))
            break;
    free(threads.items);
    if (tasks->is_of_group && !state_of(tasks, process)->hides_mappings &&
        (state_of(tasks, process)->hides_mappings = hides_mappings(process)))
        journal_loss(tasks->processes->journal, "attach_memory_refused", 1);
}

static void want_mappings(struct tasks *tasks, struct process *process)
{
    if (tasks->is_of_group)
        state_of(tasks, process)->lacks_mappings = true;
    else
        read_mappings(tasks, process);
}

struct process *tasks_adopt(struct tasks *tasks, pid_t pid, int64_t time_ns)
{
    pid_list threads = {0};
    proc_threads(pid, &threads);
    char command[REEL_MAX_PATH + 1];
    proc_command(pid, command, sizeof command);
    bool is_kernel_thread = tasks->is_of_group && proc_task(pid).is_kernel_thread;
    if (is_kernel_thread) { /* as ps shows it */
        char *name = strdupa(command);
        snprintf(command, sizeof command, "[%.*s]", REEL_MAX_NAME, name);
    }
    struct proc_status status = {0};
    proc_status(pid, &status);

    struct process *process = announce(tasks, pid, status.parent, command, time_ns);
    if (process) {
        process->is_kernel_thread = is_kernel_thread;
        want_mappings(tasks, process);
    }
    for (size_t i = 0; process && i < threads.count; i++)
        if (!tasks_find(tasks, threads.items[i]))
            add_thread(tasks, process, threads.items[i], NULL);
    free(threads.items);
    return process;
}

void tasks_await_exec(struct tasks *tasks, pid_t pid)
{
    struct process *process = announce(tasks, pid, 0, NULL, 0);
    if (process)
        read_mappings(tasks, process);
}

static struct task *find_or_adopt(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns)
{
    struct task *task = tasks_find(tasks, tid);
    if (task && task->process->pid == (uint32_t)pid)
        return task;
    if (task)
        tasks_on_exit(tasks, tid, time_ns); /* its id has been reused */
    struct process *process = find_process(tasks, pid) ?: tasks_adopt(tasks, pid, time_ns);
    task = tasks_find(tasks, tid);
    return task || !process ? task : add_thread(tasks, process, tid, NULL);
}

struct task *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns)
{
    struct task *task = find_or_adopt(tasks, pid, tid, time_ns);
    if (task && state_of(tasks, task->process)->lacks_mappings)
        read_mappings(tasks, task->process);
    return task;
}

sample_list *tasks_early_samples(const struct tasks *tasks, const struct process *process)
{
    return &state_of(tasks, process)->early;
}

struct thread_note *task_note(struct task *task)
{
    const struct reel_table *notes = &task->process->thread_notes;
    return notes->count ? thread_notes_find(notes, (uint32_t)task->tid) : NULL;
}

struct reel_thread *task_definition(struct tasks *tasks, struct task *task)
{
    const struct thread_note *note = task_note(task);
    struct reel_thread *labelled = note ? note->labelled : NULL;
    if ((task->definition && task->labelled == labelled) || !task->process->definition)
        return task->definition;
    struct reel_thread definition = {.process = task->process->definition,
                                     .tid = (uint32_t)task->tid,
                                     .label_count = labelled ? labelled->label_count : 0,
                                     .name = task->name,
                                     .labels = labelled ? labelled->labels : NULL};
    reel_release(task->labelled);
    task->labelled = reel_hold(labelled);
    reel_release(task->definition);
    return task->definition = journal_define_thread(tasks->processes->journal, &definition);
}

void tasks_on_fork(struct tasks *tasks, struct task *creator, pid_t pid, pid_t tid, int64_t time_ns)
{
    if (tasks_find(tasks, tid))
        return;
    struct process *process = find_process(tasks, pid);
    const struct process *parent = creator->process;
    if (!process) {
        const char *command = parent->known.command ?: creator->name;
        if (!(process = announce(tasks, pid, (pid_t)parent->pid, command, time_ns)))
            return;
        journal_check_memory(tasks->processes->journal,
                             space_copy(&process->space, &parent->space));
        state_of(tasks, process)->executable.file = state_of(tasks, parent)->executable.file;
        process->is_fork = true;
        process->is_kernel_thread = parent->is_kernel_thread;
        state_of(tasks, process)->born_ns = time_ns;
    }
    add_thread(tasks, process, tid, creator->name);
    processes_tell(tasks->processes, &(struct thread_news){THREAD_STARTED, process, (uint32_t)tid,
                                                           time_ns, .name = NULL});
}

static bool has_memory(pid_t pid)
{
    char pages[2];
    return proc_text(pid, "statm", pages, sizeof pages) && pages[0] != '0';
}

/* The kernel tells of an exec before it has put the arguments in place. Or by now the process may
 * have ended, or run yet another program. */
static bool read_command(pid_t pid, const char *name, char *command, size_t capacity)
{
    int64_t deadline_ns = monotonic_ns() + EXEC_PATIENCE_NS;
    while (!proc_text(pid, "cmdline", command, capacity)) {
        if (!has_memory(pid) || monotonic_ns() > deadline_ns)
            return false;
        usleep(200);
    }
    char current[TASK_NAME_SIZE];
    return strstr(command, name) ||
           (proc_text(pid, "comm", current, sizeof current) && strcmp(current, name) == 0);
}

void tasks_on_exec(struct tasks *tasks, pid_t pid, const char *name, int64_t time_ns)
{
    struct process *earlier = find_process(tasks, pid);
    if (earlier && state_of(tasks, earlier)->executable.is_next)
        return; /* the same exec, told twice */
    struct proc_status status = {0};
    bool has_run = earlier && earlier->known.command;
    if (has_run)
        status.parent = (pid_t)earlier->known.parent_pid;
    else
        proc_status(pid, &status);
    struct address_space former = {0};
    if (earlier) {
        former = earlier->space;
        earlier->space = (struct address_space){0};
        space_exec(&former);
    }
    /* A child of vfork is no process of its own to the library: it is the new program's start. */
    sample_list early = {0};
    if (earlier && process_is_tentative(earlier) && earlier->is_fork) {
        early = state_of(tasks, earlier)->early;
        state_of(tasks, earlier)->early = (sample_list){0};
    }
    const struct task *old_task = tasks_find(tasks, pid);
    int64_t charged_ns = old_task ? old_task->charged_ns : 0; /* the clock goes on */

    char command[REEL_MAX_PATH + 1];
    bool has_command = read_command(pid, name, command, sizeof command);
    struct process *process =
        announce(tasks, pid, status.parent, has_command ? command : name, time_ns);
    if (process) {
        journal_check_memory(tasks->processes->journal, space_copy(&process->space, &former));
        state_of(tasks, process)->executable.is_next = true;
        state_of(tasks, process)->early = early;
        state_of(tasks, process)->born_ns = time_ns;
        struct task *task = tasks_find(tasks, pid) ?: add_thread(tasks, process, pid, name);
        if (task) {
            task->charged_ns = charged_ns;
            task->missed.lacks_origin = has_run; /* the clock may be another thread's */
        }
    } else {
        free(early.items);
    }
    space_deinit(&former);
}

void tasks_on_exit(struct tasks *tasks, pid_t tid, int64_t time_ns)
{
    struct task *task = tasks_find(tasks, tid);
    if (!task)
        return;
    struct process *process = task->process;
    processes_tell(tasks->processes, &(struct thread_news){THREAD_ENDED, process, (uint32_t)tid,
                                                           time_ns, .name = task->name});
    thread_notes_remove(&process->thread_notes, (uint32_t)task->tid);
    reel_table_remove(&tasks->by_tid, reel_hash_word((uint64_t)tid), (uintptr_t)task);
    free_thread(task);
    if (--state_of(tasks, process)->thread_count == 0)
        processes_end(tasks->processes, process, time_ns);
}

static bool has_gone(pid_t pid)
{
    struct proc_status status;
    return proc_status(pid, &status) ? status.has_ended : kill(pid, 0) != 0 && errno == ESRCH;
}

void tasks_review(struct tasks *tasks, bool missed_records, int64_t now_ns)
{
    FOR_EACH_PROCESS (process, tasks->processes) {
        if (!state_of(tasks, process) || process->gone_ns != INT64_MAX)
            continue;
        if (!process->is_watched && !tasks->is_of_group && has_gone((pid_t)process->pid)) {
            process->alive_ns = now_ns;
            processes_note_gone(tasks->processes, process, now_ns);
        } else if (missed_records) {
            want_mappings(tasks, process);
        }
        if (state_of(tasks, process)->lacks_mappings &&
            monotonic_ns() - tasks->processes->origin_ns < now_ns + SPARE_TIME_NS)
            read_mappings(tasks, process);
    }
}
