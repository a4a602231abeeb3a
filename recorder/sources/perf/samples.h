/* Logs the samples of threads, with what a preloaded library has said of them: their labels, and
 * how much CPU time they had used at their end. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_SAMPLES_H
#define STACKREEL_RECORDER_SOURCES_PERF_SAMPLES_H

#include "recorder/sources/perf/tasks.h"

struct samples {
    struct tasks *tasks;
    struct reel_kind *kind;
    uint64_t count;
    int64_t total_ns;
    int64_t unclaimed_ns; /* of ended threads, and in no sample yet */
};

/* Charges the thread for one period. */
void samples_add(struct samples *samples, struct task *task, struct reel_stack *stack,
                 int64_t time_ns);

/* If the thread has told its CPU time, charges it for the periods that it had only begun. */
void samples_settle(struct samples *samples, struct task *task, int64_t time_ns);

/* Logs the samples that have waited for their process to be defined, and defines it if it is not.
 */
void samples_release(struct samples *samples, struct process *process);

#endif
