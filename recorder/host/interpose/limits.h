/* Keeps the recorder from using up the address space that RLIMIT_AS grants the program. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_LIMITS_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_LIMITS_H

#include <stddef.h>

/* Keeps the library within the limit on the address space that the process has started with.
 * Returns how much of the shared memory it may map. */
size_t sr_limits_init(void);

/* Around exec, which passes limits on: the new program gets those that this one has set. */
void sr_limits_hand_over(void);
void sr_limits_take_back(void);

#endif
