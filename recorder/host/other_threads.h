/* What this thread can learn of the others without disturbing them. */
#ifndef STACKREEL_RECORDER_HOST_OTHER_THREADS_H
#define STACKREEL_RECORDER_HOST_OTHER_THREADS_H

/* Returns once each has finished what it was doing for the recorder: an event, a system call, or a
 * tick. It gives up on a thread that gets no processor for ten seconds. */
void sr_wait_for_other_threads(void);

#endif
