/* Seccomp filters that were installed past the library, which therefore cannot keep to them. It
 * cannot even ask the kernel for them without a call, so the collector looks. A process has one if
 * it has more filters than the collector began with and the library has seen in all processes. */
#ifndef STACKREEL_RECORDER_COLLECTOR_UNSEEN_FILTERS_H
#define STACKREEL_RECORDER_COLLECTOR_UNSEEN_FILTERS_H

#include "recorder/collector/processes.h"

/* `seen_count` is the library's, in the shared memory. Call this before the next two. */
void unseen_filters_start(struct processes *processes, const _Atomic uint32_t *seen_count);

/* Looks at one thread now. Returns `has_unseen_filter`, and counts the process as it sets that. */
bool unseen_filters_look(struct processes *processes, struct process *process, uint32_t tid);

/* Looks at its first thread, if that is due. */
void unseen_filters_poll(struct processes *processes, struct process *process);

#endif
