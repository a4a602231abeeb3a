/* Waiting for the other threads, without disturbing them. */
#ifndef STACKREEL_RECORDER_HOST_OTHER_THREADS_H
#define STACKREEL_RECORDER_HOST_OTHER_THREADS_H

/* Returns once each has finished what it was doing for the recorder: an event, a system call, or a
 * tick. It gives up on a thread that gets no processor for ten seconds. */
void sr_wait_for_other_threads(void);

/* Threads that wait, and then bind the others, go one at a time. One that has waited in vain for
 * its turn takes it all the same, so a handler that jumps out of a turn hangs nobody. */
void sr_turn_take(void);
void sr_turn_end(void);

#endif
