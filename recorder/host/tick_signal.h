/* The signal that carries CPU ticks, shared with the program: our handler stays installed and
 * passes on whatever is not a tick, as the program's own disposition and mask would have it. */
#ifndef STACKREEL_RECORDER_HOST_TICK_SIGNAL_H
#define STACKREEL_RECORDER_HOST_TICK_SIGNAL_H

#include <signal.h>
#include <stdbool.h>

/* Marks a signal as ours: the value of a timer's, and the data of a perf event's. */
#define SR_TICK_TAG 0x53524c54

/* SIGTRAP or SIGPROF from the first recording of CPU time on; 0 before. */
extern int sr_tick_signal __attribute__((visibility("hidden")));

struct sr_tick {
    ucontext_t *context;
    bool from_perf;
};

/* Takes the signal, or keeps the one an earlier recording took. `handler` gets each sr_tick. */
bool sr_tick_signal_take(int number, void (*handler)(void *tick));

/* sigaction for the tick signal, as the program sees it. */
void sr_tick_signal_exchange(const struct sigaction *action, struct sigaction *old);

/* Unblocks it for this thread, remembering if the program had it blocked. */
void sr_tick_signal_admit(void);

/* The kernel's sigprocmask for the tick signal alone. Returns whether it was blocked before. */
bool sr_tick_signal_mask(int how);
bool sr_tick_signal_is_blocked(void);

/* Around exec, which passes on the mask and an ignored signal: no tick is left pending, and the new
 * image inherits what the program had set. */
void sr_tick_signal_hand_over(void);
void sr_tick_signal_take_back(void);

#endif
