#ifndef STACKREEL_RECORDER_SOURCES_PERF_REFUSAL_H
#define STACKREEL_RECORDER_SOURCES_PERF_REFUSAL_H

#include <sys/types.h>

#include "common/error.h"

/* Turns the errno of a failed perf_event_open into a message that says what is needed, and returns
 * false. `works_on_self` is whether this process could open events on itself. */
bool explain_refusal(pid_t pid, bool works_on_self, struct reel_error *error);

/* The same for events on whole processors. `name` is the group's. */
bool explain_group_refusal(const char *name, bool works_on_self, struct reel_error *error);

/* Only the cause, for an event on the calling thread. */
const char *cause_of_own_refusal(void);

#endif
