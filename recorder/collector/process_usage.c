#include "recorder/collector/process_usage.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/common/usage.h"

enum {
    CAPACITY_PER_READING = 32 << 10 /* for each one a second */
};

void process_usage_log(struct processes *processes, struct process *process,
                       struct reel_usage usage)
{
    if (!process->definition)
        return;
    if (process->pid == (uint32_t)getpid() && process_is_visible(processes, process)) {
        /* The collector's own time can be left out, but not its memory. */
        usage.cpu_ns -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
        usage.anonymous_bytes = 0;
    }
    usage.process = process->definition;
    process->has_usage = true;
    process->usage_ns = MAX(process->usage_ns, usage.time_ns);
    journal_usage(processes->journal, &usage);
}

/* Not so in a pid namespace that has kept the /proc of an outer one. */
static bool proc_has_our_ids(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static void read_process(struct processes *processes, struct process *process, int64_t time_ns)
{
    if (!process->definition || process->gone_ns != INT64_MAX ||
        !process_is_visible(processes, process))
        return;
    struct reel_usage usage = {.time_ns = time_ns, .cpu_ns = process_cpu_clock(process)};
    char folder[24];
    snprintf(folder, sizeof folder, "/proc/%u", process->pid);
    if (proc_has_our_ids())
        usage_read(folder, &usage);
    if (usage.cpu_ns > 0)
        process_usage_log(processes, process, usage);
}

void process_usage_poll(struct processes *processes, uint64_t capacity)
{
    uint64_t seconds = MAX(1, processes->by_key.count * CAPACITY_PER_READING / capacity);
    int64_t now_ns = monotonic_ns() - processes->origin_ns;
    /* Polls come at intervals, so the one that is nearest to the time takes the reading. */
    int64_t due_ns = now_ns - (int64_t)seconds * SECOND + SECOND / 12;
    FOR_EACH_PROCESS (process, processes)
        if (!process->has_usage || process->usage_ns <= due_ns)
            read_process(processes, process, monotonic_ns() - processes->origin_ns);
}

void process_usage_finish(struct processes *processes, int64_t time_ns)
{
    FOR_EACH_PROCESS (process, processes)
        read_process(processes, process, time_ns);
}
