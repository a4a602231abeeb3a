/* A process that records itself has threads that the library did not see start. Each gets a timer
 * that sends it one tick as soon as it runs, and on that tick it arms its own clock. */
#ifndef STACKREEL_RECORDER_HOST_PENDING_TICKS_H
#define STACKREEL_RECORDER_HOST_PENDING_TICKS_H

#include "common/table.h"

/* Makes a timer for each new thread, and deletes those of ended ones. `timers` starts zeroed. A
 * thread for which memory runs out is tried again by the next call. */
void sr_pending_ticks_update(struct reel_table *timers);
void sr_pending_ticks_cancel(struct reel_table *timers);

#endif
