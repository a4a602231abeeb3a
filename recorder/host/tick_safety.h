/* Which ticks this process can be sent without noticing them. */
#ifndef STACKREEL_RECORDER_HOST_TICK_SAFETY_H
#define STACKREEL_RECORDER_HOST_TICK_SAFETY_H

#include <stdbool.h>

enum sr_tick_safety {
    SR_NO_TICKS,
    SR_USER_MODE_TICKS, /* from a timer that never fires in a system call; no relay is needed */
    SR_ALL_TICKS,
};

enum sr_tick_safety sr_tick_safety(void);

/* Whether a perf event may add its ticks to SR_ALL_TICKS. */
bool sr_perf_ticks_are_safe(void);

bool sr_has_thread_sanitizer(void);
bool sr_runs_under_valgrind(void);

#endif
