#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_SIGNAL_MASKS_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_SIGNAL_MASKS_H

#include <stdint.h>

/* The program's rt_sigprocmask through `syscall`. Failure is -errno. */
long sr_mask_call(int how, const uint64_t *set, uint64_t *old, long size);

#endif
