/* Seccomp filters that were installed past the library, which therefore cannot keep to them. It
 * cannot even ask the kernel for them without a call, so the collector looks. A process has one if
 * it has more filters than the collector began with and the library has seen in all processes. */
#ifndef STACKREEL_RECORDER_COLLECTOR_UNSEEN_FILTERS_H
#define STACKREEL_RECORDER_COLLECTOR_UNSEEN_FILTERS_H

#include "recorder/collector/processes.h"
#include "recorder/common/shared.h"

/* Call this before the next two. */
void unseen_filters_start(struct processes *processes, struct shared_area *area);

/* Looks at one thread now, and returns `has_unseen_filter`. The first finding is counted as a loss,
 * and keeps threads of that program from moving to ticks. */
bool unseen_filters_detect(struct processes *processes, struct process *process, uint32_t tid);

/* Looks at its first thread, if that is due. */
void unseen_filters_poll(struct processes *processes, struct process *process);

#endif
