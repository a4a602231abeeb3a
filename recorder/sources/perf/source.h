/* The source that samples the CPU of processes from outside, through perf events: nothing is
 * injected, and the target is never stopped. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_SOURCE_H
#define STACKREEL_RECORDER_SOURCES_PERF_SOURCE_H

#include <sys/types.h>

#include "recorder/collector/collector.h"

/* Unless `program` is NULL, `pid` is a child that is about to exec it, and sampling starts when it
 * does. This raises the caller's limit on locked memory, so fork first. NULL on
 * failure. */
struct perf_source *perf_source_add(struct collector *collector, pid_t pid, const char *program,
                                    struct reel_error *error);

/* If not, only time in user code is sampled, and the rest is counted as a loss. */
bool perf_source_sees_kernel_time(const struct perf_source *perf);

#endif
