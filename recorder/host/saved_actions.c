#include "recorder/host/saved_actions.h"

#include <stdatomic.h>

static struct sr_saved_action saved[SR_SAVED_ACTIONS];
static _Atomic unsigned count;

/* Two threads may each add the same action, which only takes room. */
unsigned sr_save_action(const struct sr_action *action)
{
    unsigned long flags = action->flags & (SA_SIGINFO | SA_RESTART | SA_RESETHAND | SA_ONSTACK);
    uint64_t mask = action->mask & (SR_SIGNAL_BIT(SIGTRAP) | SR_SIGNAL_BIT(SR_TIMER_SIGNAL));
    unsigned index = 0;
    for (; index < count; index++)
        if (saved[index].handler == action->handler && saved[index].flags == flags &&
            saved[index].mask == mask)
            return index;
    while (index < SR_SAVED_ACTIONS && !atomic_compare_exchange_weak(&count, &index, index + 1))
        continue;
    if (index < SR_SAVED_ACTIONS) {
        saved[index].flags = flags;
        saved[index].mask = mask;
        saved[index].handler = action->handler;
    }
    return index;
}

const struct sr_saved_action *sr_saved_action(unsigned index)
{
    return &saved[index];
}
