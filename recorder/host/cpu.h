/* CPU sampling by ticks. A sample's value is the time that has passed on the thread's own clock, in
 * whole periods, so totals do not depend on the rate that was achieved.
 *
 * Where the collector samples from outside, a thread gets ticks only if that fails it: its stack
 * outgrows the kernel's copy, the process's threads end before their first sample, its labels
 * change very often, or the kernel's events do not follow its program. */
#ifndef STACKREEL_RECORDER_HOST_CPU_H
#define STACKREEL_RECORDER_HOST_CPU_H

#include "recorder/host/thread.h"

enum sr_cpu_start {
    SR_CPU_FROM_BIRTH,
    SR_CPU_FROM_NOW,
};

/* False if the process will have no samples. */
bool sr_cpu_init(void);
void sr_cpu_forked(void);

/* Each acts on the calling thread. */
void sr_cpu_begin(struct sr_thread *thread, enum sr_cpu_start start);
void sr_cpu_disarm(struct sr_thread *thread);
void sr_cpu_settle(struct sr_thread *thread); /* accounts for the time since the last sample */
void sr_cpu_end(struct sr_thread *thread);
void sr_cpu_note_labels(struct sr_thread *thread); /* after they have changed */

/* An invitation may come at any moment, even on a fiber or a small signal stack. So a thread
 * without ticks gets the signal stack that it would have with them; sr_cpu_begin does this too. If
 * memory is short, it declines them. */
void sr_cpu_expect_invitation(struct sr_thread *thread);

/* No thread of this program is invited from now on. */
void sr_cpu_decline_invitations(void);

/* For an exec, or a mask that holds ticks back. */
void sr_cpu_suspend(struct sr_thread *thread);
void sr_cpu_resume(struct sr_thread *thread);

/* Ends the ticks of all threads, for good. Returns whether there were any. */
bool sr_cpu_stop_ticks(void);

#endif
