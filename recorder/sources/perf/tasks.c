#include "recorder/sources/perf/tasks.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static struct task *find_thread(const struct tasks *tasks, pid_t tid)
{
    return (struct task *)reel_table_find(&tasks->threads, reel_hash_word((uint64_t)tid));
}

static struct task_process *find_process(const struct tasks *tasks, pid_t pid)
{
    const struct task *leader = find_thread(tasks, pid);
    if (leader && leader->process->pid == pid)
        return leader->process;
    for (size_t i = 0; i < tasks->processes.count; i++)
        if (tasks->processes.items[i]->pid == pid)
            return tasks->processes.items[i];
    return NULL;
}

void task_rename(struct task *task, const char *name)
{
    snprintf(task->name, sizeof task->name, "%s", name);
    task->definition = NULL;
}

/* Without a name, /proc is asked for it. */
static struct task *add_thread(struct tasks *tasks, struct task_process *process, pid_t tid,
                               const char *name)
{
    struct task *task = calloc(1, sizeof *task + tasks->ring_count * sizeof *task->event_ids);
    if (!task || !reel_table_add(&tasks->threads, reel_hash_word((uint64_t)tid), (uintptr_t)task)) {
        free(task);
        return NULL;
    }
    task->tid = tid;
    task->process = process;
    process->thread_count++;
    if (name)
        task_rename(task, name);
    else
        proc_text(tid, "comm", task->name, sizeof task->name);
    return task;
}

static bool keep_unless_of(uintptr_t item, void *process)
{
    struct task *task = (struct task *)item;
    if (task->process != process)
        return true;
    task->process->thread_count--;
    free(task);
    return false;
}

static void remove_threads(struct tasks *tasks, struct task_process *process)
{
    if (process->thread_count)
        reel_table_filter(&tasks->threads, keep_unless_of, process);
}

static struct task_process *add_process(struct tasks *tasks, pid_t pid)
{
    struct task_process *process = calloc(1, sizeof *process);
    if (!process || !reel_array_push(&tasks->processes, process)) {
        free(process);
        return NULL;
    }
    process->pid = pid;
    return process;
}

static void start_image(struct tasks *tasks, struct task_process *process, pid_t parent,
                        const char *command, int64_t time_ns)
{
    struct journal *journal = tasks->shelf.journal;
    struct reel_process definition = {.serial = ++tasks->last_serial,
                                      .pid = (uint32_t)process->pid,
                                      .parent_pid = (uint32_t)parent,
                                      .start_ns = time_ns,
                                      .end_ns = -1,
                                      .command = command};
    process->definition = reel_catalog_process(journal_catalog(journal), &definition);
    if (process->definition)
        journal_process_start(journal, process->definition);
}

static void end_image(struct tasks *tasks, struct task_process *process, int64_t time_ns)
{
    if (process->definition)
        journal_process_end(tasks->shelf.journal, process->definition, time_ns);
    process->definition = NULL;
    remove_threads(tasks, process);
}

static void end_process(struct tasks *tasks, struct task_process *process, int64_t time_ns)
{
    end_image(tasks, process, time_ns);
    space_deinit(&process->space);
    size_t index = 0;
    while (tasks->processes.items[index] != process)
        index++;
    tasks->processes.items[index] = tasks->processes.items[--tasks->processes.count];
    free(process);
}

struct reading {
    struct tasks *tasks;
    struct task_process *process;
    pid_t tid;
    size_t count;
};

static void take_mapping(void *context, const struct proc_mapping *mapping)
{
    struct reading *reading = context;
    reading->count++;
    space_map(&reading->process->space, &reading->tasks->shelf, reading->tid, mapping);
}

/* /proc shows no memory for a first thread that has ended. Returns a thread that has not. */
static pid_t read_mappings(struct tasks *tasks, struct task_process *process,
                           const pid_list *threads)
{
    struct reading reading = {tasks, process, process->pid, 0};
    for (size_t i = 0; i < threads->count && !reading.count; i++) {
        reading.tid = threads->items[i];
        proc_mappings(reading.tid, take_mapping, &reading);
    }
    return reading.tid;
}

void tasks_adopt(struct tasks *tasks, pid_t pid, int64_t time_ns)
{
    struct task_process *process = add_process(tasks, pid);
    if (!process)
        return;
    pid_list threads = {0};
    proc_threads(pid, &threads);
    pid_t live_thread = read_mappings(tasks, process, &threads);
    for (size_t i = 0; i < threads.count; i++)
        if (!find_thread(tasks, threads.items[i]))
            add_thread(tasks, process, threads.items[i], NULL);
    free(threads.items);

    char command[REEL_MAX_PATH + 1] = "";
    struct proc_status status = {0};
    proc_status(pid, &status);
    if (!proc_text(live_thread, "cmdline", command, sizeof command))
        proc_text(pid, "comm", command, sizeof command);
    start_image(tasks, process, status.parent, command, time_ns);
}

void tasks_await_exec(struct tasks *tasks, pid_t pid)
{
    struct task_process *process = add_process(tasks, pid);
    if (process)
        read_mappings(tasks, process, &(pid_list){&pid, 1, 1});
}

struct task *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns)
{
    struct task *task = find_thread(tasks, tid);
    if (task && task->process->pid == pid)
        return task;
    if (task)
        tasks_on_exit(tasks, tid, time_ns); /* its id has been reused */
    if (!find_process(tasks, pid))
        tasks_adopt(tasks, pid, time_ns);
    struct task_process *process = find_process(tasks, pid);
    task = find_thread(tasks, tid);
    return task || !process ? task : add_thread(tasks, process, tid, NULL);
}

struct reel_thread *task_definition(struct tasks *tasks, struct task *task)
{
    struct reel_thread definition = {
        .process = task->process->definition, .tid = (uint32_t)task->tid, .name = task->name};
    if (!task->definition && definition.process)
        task->definition = reel_catalog_thread(journal_catalog(tasks->shelf.journal), &definition);
    return task->definition;
}

void tasks_on_fork(struct tasks *tasks, struct task *creator, pid_t pid, pid_t tid, int64_t time_ns)
{
    if (find_thread(tasks, tid))
        return;
    struct task_process *process = find_process(tasks, pid);
    const struct task_process *parent = creator->process;
    if (!process) {
        if (!(process = add_process(tasks, pid)))
            return;
        space_copy(&process->space, &parent->space);
        start_image(tasks, process, parent->pid,
                    parent->definition ? parent->definition->command : creator->name, time_ns);
    }
    add_thread(tasks, process, tid, creator->name);
}

/* By now the process may have ended, or run yet another program. */
static bool read_command(pid_t pid, const char *name, char *command, size_t capacity)
{
    if (!proc_text(pid, "cmdline", command, capacity))
        return false;
    char current[THREAD_NAME_SIZE];
    return strstr(command, name) ||
           (proc_text(pid, "comm", current, sizeof current) && strcmp(current, name) == 0);
}

void tasks_on_exec(struct tasks *tasks, pid_t pid, const char *name, int64_t time_ns)
{
    struct task_process *process = find_process(tasks, pid);
    if (process ? process->space.expects_program : !(process = add_process(tasks, pid)))
        return;
    struct proc_status status = {0};
    if (process->definition)
        status.parent = (pid_t)process->definition->parent_pid;
    else
        proc_status(pid, &status);
    end_image(tasks, process, time_ns);

    char command[REEL_MAX_PATH + 1];
    bool has_command = read_command(pid, name, command, sizeof command);
    start_image(tasks, process, status.parent, has_command ? command : name, time_ns);
    space_exec(&process->space);
    if (!find_thread(tasks, pid))
        add_thread(tasks, process, pid, name);
}

void tasks_on_exit(struct tasks *tasks, pid_t tid, int64_t time_ns)
{
    struct task *task = find_thread(tasks, tid);
    if (!task)
        return;
    struct task_process *process = task->process;
    reel_table_remove(&tasks->threads, reel_hash_word((uint64_t)tid), (uintptr_t)task);
    free(task);
    if (--process->thread_count == 0)
        end_process(tasks, process, time_ns);
}

void tasks_reread_mappings(struct tasks *tasks)
{
    pid_list threads = {0};
    for (size_t i = 0; i < tasks->processes.count; i++) {
        threads.count = 0;
        proc_threads(tasks->processes.items[i]->pid, &threads);
        read_mappings(tasks, tasks->processes.items[i], &threads);
    }
    free(threads.items);
}

void tasks_find_gone(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->processes.count; i++) {
        struct task_process *process = tasks->processes.items[i];
        struct proc_status status;
        process->is_gone = proc_status(process->pid, &status)
                               ? status.has_ended
                               : kill(process->pid, 0) != 0 && errno == ESRCH;
    }
}

void tasks_end_gone(struct tasks *tasks, int64_t time_ns)
{
    for (size_t i = tasks->processes.count; i-- > 0;)
        if (tasks->processes.items[i]->is_gone)
            end_process(tasks, tasks->processes.items[i], time_ns);
}

static bool forget_definition(uintptr_t item, void *unused)
{
    (void)unused;
    ((struct task *)item)->definition = NULL;
    return true;
}

void tasks_keep_definitions(struct tasks *tasks)
{
    reel_table_filter(&tasks->threads, forget_definition, NULL);
    for (size_t i = 0; i < tasks->processes.count; i++) {
        struct task_process *process = tasks->processes.items[i];
        if (process->definition)
            process->definition->object.in_use = true;
        for (size_t j = 0; j < process->space.regions.count; j++)
            if (process->space.regions.items[j].module)
                process->space.regions.items[j].module->object.in_use = true;
    }
}

void tasks_deinit(struct tasks *tasks)
{
    reel_table_deinit_items(&tasks->threads);
    for (size_t i = 0; i < tasks->processes.count; i++) {
        space_deinit(&tasks->processes.items[i]->space);
        free(tasks->processes.items[i]);
    }
    free(tasks->processes.items);
    shelf_deinit(&tasks->shelf);
}
