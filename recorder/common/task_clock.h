#ifndef STACKREEL_RECORDER_COMMON_TASK_CLOCK_H
#define STACKREEL_RECORDER_COMMON_TASK_CLOCK_H

#include <linux/perf_event.h>

#include "recorder/common/system_call.h"

/* Opens a disabled perf event that raises SIGTRAP, carrying `tag`, after each period of the calling
 * thread's CPU time. With the kernel's time it would interrupt system calls before Linux 6.11, so
 * that serves only to learn what is permitted. Returns a descriptor or -errno. */
static inline int task_clock_open(int64_t period_ns, bool with_kernel, uint64_t tag)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .disabled = 1,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
        .remove_on_exec = 1,
        .sigtrap = 1,
        .sig_data = tag,
    };
    return (int)sr_call(SYS_perf_event_open, (long)&attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

#endif
