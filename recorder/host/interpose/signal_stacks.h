#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_SIGNAL_STACKS_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_SIGNAL_STACKS_H

#include <stdbool.h>

/* Whether the recorder needs to know of the calling thread's signal stack. */
bool sr_signal_stacks_are_watched(void);

#endif
