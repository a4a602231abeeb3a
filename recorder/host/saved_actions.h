/* What the relay must know of the actions that the program has set. The kernel chooses a handler
 * when it builds a signal's frame, and another handler may run, and change the action, before that
 * one begins. So a saved action never changes, and equal ones share an index. */
#ifndef STACKREEL_RECORDER_HOST_SAVED_ACTIONS_H
#define STACKREEL_RECORDER_HOST_SAVED_ACTIONS_H

#include "recorder/host/kernel_signals.h"

enum {
    SR_SAVED_ACTIONS = 256
};

struct sr_saved_action {
    sr_handler *_Atomic handler; /* written last */
    unsigned long flags;         /* only SA_SIGINFO, SA_RESTART, SA_RESETHAND and SA_ONSTACK */
    uint64_t mask;               /* only the signals that carry ticks */
};

/* Returns the action's index, or SR_SAVED_ACTIONS if there is no room for it. */
unsigned sr_save_action(const struct sr_action *action);

const struct sr_saved_action *sr_saved_action(unsigned index);

#endif
