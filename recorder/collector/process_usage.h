/* Logs the kernel's account of each process, against which the analyzer checks the events. */
#ifndef STACKREEL_RECORDER_COLLECTOR_PROCESS_USAGE_H
#define STACKREEL_RECORDER_COLLECTOR_PROCESS_USAGE_H

#include "recorder/collector/processes.h"

/* For a reading that the process has taken itself. */
void process_usage_log(struct processes *processes, struct process *process,
                       struct reel_usage usage);

/* Reads each process that has had no reading for about a second, or for longer if so many would
 * crowd a log of this capacity. A young one is read more often, and logged if it has changed. */
void process_usage_poll(struct processes *processes, uint64_t capacity);

/* What the kernel tells the parent of a process that has ended. All is 0 if that is not known. */
struct memory_peak {
    int64_t rss_bytes, faults;
    int64_t recorder_bytes; /* the part that may be the memory shared with the collector */
};

/* For a process that has said that it exits. It does not read its own memory then, as a seccomp
 * filter that the library has not seen could kill it for that. */
void process_usage_log_exit(struct processes *processes, struct process *process,
                            struct memory_peak peak);

/* Reads each process that is still there. */
void process_usage_finish(struct processes *processes, int64_t time_ns);

#endif
