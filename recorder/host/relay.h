/* The program's signal handlers, while ticks are sent. A tick that falls in a system call waits for
 * its end, and the kernel then delivers it before the program's own signal. The tick would so
 * decide whether the call is restarted, and the program's handler would see the tick's registers.
 * Blocking other signals during a tick is no cure, as the kernel then gives them to another thread.
 *
 * So each handler is installed behind a relay, with the program's own flags and mask. Outside a
 * tick the relay jumps to it. Inside one, it settles the interrupted call as the program's flags
 * ask, and has the signal delivered again when the tick is over. */
#ifndef STACKREEL_RECORDER_HOST_RELAY_H
#define STACKREEL_RECORDER_HOST_RELAY_H

#include "recorder/host/kernel_signals.h"

void sr_relay_init(bool handlers_are_in_reach);

/* Puts the handlers that exist, and all later ones, behind the relay, if they are in reach. */
void sr_relay_start(void);
bool sr_relay_is_on(void);

/* sigaction, as the program sees it, for a signal that carries no ticks. */
int sr_relay_exchange(int number, const struct sr_action *action, struct sr_action *old,
                      sr_action_setter *set);

/* Whether ticks must block the signal: its handler is not behind the relay, or a raw call may yet
 * give it one. An ignored signal is never blocked, as it would then wake another thread. */
bool sr_relay_may_miss(int number);

/* For when some signal stack has no room for a tick on top of a handler. From then on, handlers
 * that use a signal stack run with ticks blocked. */
void sr_relay_shield_handlers(void);

/* Lets ticks through again, for a thread that may be leaving such a handler by other means than a
 * return. The C library would never unblock their signal. */
void sr_relay_lower_shield(void);

/* Ends or restarts the call that a tick has found interrupted, as a handler with `flags` would. */
void sr_relay_settle_call(ucontext_t *interrupted, unsigned long flags);

/* What the relay does before any handler of the program's, which will run under `mask`. */
void sr_relay_note_handler(uint64_t mask);

/* The kernel's entry to a tick; the relay must know it. Set it before sr_relay_start. */
extern sr_handler *sr_tick_entry __attribute__((visibility("hidden")));

#endif
