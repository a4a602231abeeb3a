/* The source that samples the CPU of processes from outside, through perf events: nothing is
 * injected, and the target is never stopped. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_SOURCE_H
#define STACKREEL_RECORDER_SOURCES_PERF_SOURCE_H

#include <sys/types.h>

#include "recorder/collector/collector.h"

/* Unless `program` is NULL, `pid` is a child that is about to exec it, and sampling starts when it
 * does. This raises the caller's limit on locked memory, so fork first. If the kernel lets only
 * user time be sampled, `is_user_only` says so, and the rest of the time is counted as a loss. */
bool perf_source_add(struct collector *collector, pid_t pid, const char *program,
                     bool *is_user_only, struct reel_error *error);

#endif
