/* The handler of the two signals that carry ticks. It stays installed, and passes on whatever is
 * not a tick, as the action that the program or glibc has set would have it. */
#ifndef STACKREEL_RECORDER_HOST_TICK_SIGNAL_H
#define STACKREEL_RECORDER_HOST_TICK_SIGNAL_H

#include "recorder/host/tick_sources.h"

struct sr_tick {
    ucontext_t *context;
    enum sr_tick_origin origin;
};

/* `handler` gets each sr_tick. */
void sr_tick_signal_init(void (*handler)(void *tick));

/* Takes SR_TIMER_SIGNAL or SIGTRAP for good, or back from whoever has taken it since. */
bool sr_tick_signal_take(int number);
bool sr_tick_signal_is_taken(int number);

/* Whether the kernel has our handler for it now. */
bool sr_tick_signal_is_installed(int number);

/* Has ticks block the signals whose handlers the relay does not have. */
void sr_tick_signal_review(void);

/* Does that if the program has changed an action while ticks are sent without the relay. */
void sr_tick_signal_note_action(void);

/* sigaction, as the program sees it. */
int sr_signal_exchange(int number, const struct sr_action *action, struct sr_action *old,
                       sr_action_setter *set);

/* Around exec, which passes on what is pending or ignored. */
void sr_tick_signal_hand_over(void);
void sr_tick_signal_take_back(void);

/* Gives both signals back, so that no handler of ours runs again. No source may be left. */
void sr_tick_signal_give_up(void);

#endif
