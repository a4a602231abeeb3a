/* Stopping a thread that is seized, by perf events that fire only in user mode. They send a signal
 * that does nothing, for which a traced thread stops all the same. So no call is ever interrupted,
 * and nothing remains if the tracer dies. */
#ifndef STACKREEL_RECORDER_INJECT_TRAP_H
#define STACKREEL_RECORDER_INJECT_TRAP_H

#include "recorder/inject/tracee.h"

enum {
    MOST_BREAKPOINTS = 3 /* of the processor's four */
};

#define TRAP_HAS_NO_SIGNAL                                                                         \
    "may block or catch all of SIGURG, SIGWINCH and SIGCHLD, one of which has to stop it"

/* NULL if this process may open perf events; else why not, and what to do. */
const char *trap_denial(void);

/* A zeroed one is not set. */
struct trap {
    int events[MOST_BREAKPOINTS], signal;
    size_t count;
    uint64_t addresses[MOST_BREAKPOINTS];
};

/* At any of these instructions, by the processor's breakpoints; the address 0 stands for any at
 * all. `has_other_mask` is for a thread in a call that blocks other signals than the thread will.
 */
bool trap_set(struct trap *trap, pid_t tid, const uint64_t *addresses, size_t count,
              bool has_other_mask);

/* Returns whether the thread has stopped for it, and may be resumed. The signal is then dropped. */
bool trap_remove(struct trap *trap, struct tracee *tracee);

#endif
