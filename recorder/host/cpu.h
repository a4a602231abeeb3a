/* CPU sampling. Each thread starts with a POSIX timer on its CPU clock, which is cheap to make but
 * fires only at the scheduler's tick. After its first tick a thread also gets a perf event for the
 * full rate, where the kernel allows it. A sample's value is the time that has passed on the
 * thread's own clock, in whole periods, so totals do not depend on the rate that was achieved. */
#ifndef STACKREEL_RECORDER_HOST_CPU_H
#define STACKREEL_RECORDER_HOST_CPU_H

#include "recorder/host/thread.h"

enum sr_cpu_start {
    SR_CPU_FROM_BIRTH,
    SR_CPU_FROM_NOW,
};

bool sr_cpu_init(void);

/* Each acts on the calling thread. `context` is NULL outside the tick handler. */
void sr_cpu_arm(struct sr_thread *thread, enum sr_cpu_start start, ucontext_t *context);
void sr_cpu_disarm(struct sr_thread *thread);
void sr_cpu_settle(struct sr_thread *thread); /* accounts for the time since the last tick */
void sr_cpu_retire(struct sr_thread *thread); /* settles and disarms, for an exit or exec */

/* A timer that sends thread `tid` a tick as soon as it runs, and again after each `period_ns` of
 * its CPU time unless that is 0. Returns the kernel's id for it, or -errno. */
int sr_cpu_timer_create(int tid, int64_t period_ns);
void sr_cpu_timer_delete(int timer);

#endif
