#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_SIGNAL_STACKS_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_SIGNAL_STACKS_H

#include <stdbool.h>

/* Whether the calling thread has had a signal stack of the recorder's. */
bool sr_signal_stack_is_disguised(void);

#endif
