/* When a process records itself, threads that the library did not see start get one tick from
 * outside, on which they arm their own clocks. */
#ifndef STACKREEL_RECORDER_HOST_SCOUTS_H
#define STACKREEL_RECORDER_HOST_SCOUTS_H

#include "common/table.h"

/* Sends a scout to each thread that has had none. `scouts` starts zeroed. */
void sr_scouts_send(struct reel_table *scouts);
void sr_scouts_recall(struct reel_table *scouts);

#endif
