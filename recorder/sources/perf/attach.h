/* Samples the CPU of processes from outside, through perf events: nothing is injected, and the
 * target is never stopped. The caller owns the journal and the loop. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_ATTACH_H
#define STACKREEL_RECORDER_SOURCES_PERF_ATTACH_H

#include <sys/types.h>

#include "recorder/collector/journal.h"
#include "recorder/common/options.h"

struct attachment;

/* Unless `program` is NULL, `pid` is a child that is about to exec it, and sampling starts when it
 * does. This comes before the log is created, so that a refusal leaves an earlier log whole. It
 * raises this process's limits on descriptors and locked memory, so fork first. */
struct attachment *attach_to(pid_t pid, const char *program, const struct record_options *options,
                             struct reel_error *error);
void attach_close(struct attachment *attachment);

/* If not, only time in user code is sampled, and the rest is counted as a loss. */
bool attach_sees_kernel_time(const struct attachment *attachment);

/* Declares the kind and the processes. `origin_ns` is the recording's start on CLOCK_MONOTONIC. */
void attach_begin(struct attachment *attachment, struct journal *journal, int64_t origin_ns);

/* Becomes readable when attach_drain is due. Drain at least every 50 ms all the same. */
int attach_descriptor(const struct attachment *attachment);

/* Moves samples into the journal, and sweeps it when it wants. False once the target and all its
 * followed descendants have ended. */
bool attach_drain(struct attachment *attachment);

/* Stops sampling, drains what is left and counts the CPU time that no sample stands for. */
void attach_end(struct attachment *attachment);

#endif
