/* Stopping a thread without changing the outcome of the call that it is in. */
#ifndef STACKREEL_RECORDER_INJECT_STOPPING_H
#define STACKREEL_RECORDER_INJECT_STOPPING_H

#include "recorder/inject/program.h"
#include "recorder/inject/tracee.h"

/* How a thread can be stopped, best first. */
enum approach {
    APPROACH_PAUSED,      /* only a signal can wake it. All the others take a trap */
    APPROACH_RESUMING,    /* it sleeps in a call that the kernel resumes where it was */
    APPROACH_RUNNING,     /* it is stopped once it is in user mode */
    APPROACH_REPEATING,   /* its call fails, and is made again */
    APPROACH_LAST_RESORT, /* it waits on a socket or a device, whose settings decide */
    APPROACH_NONE,        /* its call could come short or last longer, or may be under a lock */
};

struct thread_view {
    enum approach approach;
    struct proc_call call; /* all 0 if it runs */
};

/* Neither stops nor wakes the thread. */
struct thread_view stopping_view(pid_t tid);

/* For a call that a stop has interrupted. */
enum approach stopping_approach(pid_t tid, long number, const uint64_t arguments[6]);

/* For a thread that is seized. False if it has not stopped, or has stopped for the program's own
 * reasons; the obstacle may then be set, to follow "a thread was". Either way it is ready to be
 * released. */
bool stopping_stop(const struct program *program, struct tracee *tracee,
                   const struct thread_view *view, const char **obstacle);

/* After that. While a thread is seized, even a signal that it ignores wakes it, and someone else
 * may have sent one. */
bool stopping_may_have_cut(const struct tracee *tracee);

#endif
