/* Without SR_MARKS_BEGUN_CALLS, the kernel has decided a call's fate before it stops the thread,
 * and shows the tracer neither that nor the first argument. So the thread makes its call once more,
 * and is stopped as that returns. There the result can be read and changed. */
#ifndef STACKREEL_RECORDER_INJECT_REPLAY_H
#define STACKREEL_RECORDER_INJECT_REPLAY_H

#include "recorder/inject/tracee.h"

/* For a thread that has stopped on its way out of a harmless call, which returns to `pc`. If that
 * has failed, `call` has the arguments to repeat it with. False if the thread is no longer in it.
 */
bool replay_call(struct tracee *tracee, uint64_t pc, const struct sr_stopped_call *call,
                 int64_t deadline_ns);

#endif
