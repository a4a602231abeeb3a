/* The handler of the two signals that carry ticks. It passes on whatever is not a tick, as the
 * action that the program or glibc has set would have it. */
#ifndef STACKREEL_RECORDER_HOST_TICK_SIGNAL_H
#define STACKREEL_RECORDER_HOST_TICK_SIGNAL_H

#include "recorder/host/tick_sources.h"

struct sr_tick {
    ucontext_t *context;
    enum sr_tick_origin origin;
};

/* `handler` gets each sr_tick. */
void sr_tick_signal_init(void (*handler)(void *tick));

/* Takes SR_TIMER_SIGNAL for good, or back from whoever has taken it since. Takes SIGTRAP for
 * whenever the program leaves it to its default action. */
bool sr_tick_signal_take(int number);
bool sr_tick_signal_is_taken(int number);

/* Whether ticks have been sent, or may be. */
bool sr_tick_signal_is_watching(void);

/* Whether the kernel has our handler for it now. */
bool sr_tick_signal_is_installed(int number);

/* Has ticks block the signals that the relay may miss. Call it before the first tick. */
void sr_tick_signal_review(void);

/* Does that again for a signal whose action has changed. */
void sr_tick_signal_note_action(int number);

/* sigaction, as the program sees it. */
int sr_signal_exchange(int number, const struct sr_action *action, struct sr_action *old,
                       sr_action_setter *set);

/* Around exec, which passes on what is pending or ignored. */
void sr_tick_signal_hand_over(void);
void sr_tick_signal_take_back(void);

/* Gives both signals back, so that no handler of ours runs again. No source may be left. */
void sr_tick_signal_give_up(void);

#endif
