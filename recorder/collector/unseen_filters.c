#include "recorder/collector/unseen_filters.h"

#include <stdio.h>
#include <sys/param.h>

#include "common/clock.h"
#include "recorder/common/proc_file.h"

#define LONGEST_PAUSE_NS (2 * SECOND)

static uint64_t filters_in_kernel(const char *status_path)
{
    char status[8192];
    read_proc_file(status_path, status, sizeof status);
    /* Before Linux 5.9 there is only the mode. */
    return proc_field(status, "\nSeccomp_filters:", 10) ?: !!proc_field(status, "\nSeccomp:", 10);
}

void unseen_filters_start(struct processes *processes, struct shared_area *area)
{
    processes->filters_inherited = filters_in_kernel("/proc/self/status");
    processes->filters_seen = &area->filters_seen;
    processes->with_unseen_filters = &area->with_unseen_filters;
}

bool unseen_filters_detect(struct processes *processes, struct process *process, uint32_t tid)
{
    if (process->has_unseen_filter || !processes->proc_has_our_ids ||
        !process_is_visible(processes, process))
        return process->has_unseen_filter;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/status", tid);
    /* In this order, as the library counts a filter before it is installed. */
    uint64_t count = filters_in_kernel(path);
    if (count <= processes->filters_inherited + *processes->filters_seen)
        return false;
    program_set_add(processes->with_unseen_filters, program_set_key(process->known.command));
    journal_loss(processes->journal, "seccomp_filter_unseen", 1);
    return process->has_unseen_filter = true;
}

/* More often while it is young, as most programs shut themselves in as they start. */
void unseen_filters_poll(struct processes *processes, struct process *process)
{
    int64_t now_ns = monotonic_ns() - processes->origin_ns;
    if (now_ns < process->next_filter_look_ns)
        return;
    process->next_filter_look_ns = now_ns + MIN(now_ns - process->known.start_ns, LONGEST_PAUSE_NS);
    unseen_filters_detect(processes, process, process->pid);
}
