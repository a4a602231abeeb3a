/* The sampled processes and threads, kept up to date from the kernel's records. A record may come
 * twice, and after an overflow not at all. Times count from the start of the recording. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_TASKS_H
#define STACKREEL_RECORDER_SOURCES_PERF_TASKS_H

#include "common/table.h"
#include "recorder/sources/perf/space.h"

enum {
    THREAD_NAME_SIZE = 16
};

struct task_process {
    pid_t pid;
    struct reel_process *definition; /* NULL before the first exec of a launched command */
    struct space space;
    size_t thread_count;
    bool is_gone;
};

struct task {
    pid_t tid;
    struct task_process *process;
    char name[THREAD_NAME_SIZE];
    struct reel_thread *definition; /* made when it is needed */
    uint64_t event_ids[];           /* for each ring, the event whose samples count, or 0 */
};

/* A zeroed one with a journal in its shelf and a ring count is empty. */
struct tasks {
    struct shelf shelf;
    size_t ring_count;
    REEL_ARRAY(struct task_process *) processes;
    struct reel_table threads;
    uint64_t last_serial;
};

void tasks_deinit(struct tasks *tasks);

/* Functions that return a pointer return NULL when memory runs out. */

/* Takes in a running process with its threads and mappings. */
void tasks_adopt(struct tasks *tasks, pid_t pid, int64_t time_ns);
void tasks_await_exec(struct tasks *tasks, pid_t pid);

/* Adopts the thread, and its process, if they are not known. */
struct task *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns);
struct reel_thread *task_definition(struct tasks *tasks, struct task *task);

void tasks_on_fork(struct tasks *tasks, struct task *creator, pid_t pid, pid_t tid,
                   int64_t time_ns);
void tasks_on_exec(struct tasks *tasks, pid_t pid, const char *name, int64_t time_ns);
void tasks_on_exit(struct tasks *tasks, pid_t tid, int64_t time_ns);
void task_rename(struct task *task, const char *name);

/* After records were lost. */
void tasks_reread_mappings(struct tasks *tasks);

/* For processes whose end no record told. Drain between the two, for their last samples. */
void tasks_find_gone(struct tasks *tasks);
void tasks_end_gone(struct tasks *tasks, int64_t time_ns);

/* Sets `in_use` on the definitions that are held here. */
void tasks_keep_definitions(struct tasks *tasks);

#endif
