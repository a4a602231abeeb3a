/* Every way in which the C library sets a handler. Its functions call each other directly, so each
 * is interposed, and rebuilt here on sigaction. */
#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "recorder/host/hooks.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/relay.h"
#include "recorder/host/tick_signal.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

SR_DECLARE_NEXT(sigaction);
SR_DECLARE_NEXT(signal);

static _Atomic uint64_t interrupting_signals; /* by siginterrupt */

static struct sr_action from_libc(const struct sigaction *action)
{
    return (struct sr_action){action->sa_sigaction, (unsigned)action->sa_flags, action->sa_restorer,
                              sr_mask_of(&action->sa_mask)};
}

static void to_libc(const struct sr_action *action, struct sigaction *result)
{
    *result = (struct sigaction){.sa_sigaction = action->handler,
                                 .sa_flags = (int)action->flags,
                                 .sa_restorer = action->restorer};
    sr_mask_store(&result->sa_mask, action->mask);
}

static int set_through_libc(int number, const struct sr_action *action, struct sr_action *old)
{
    struct sigaction wanted, before = {0};
    if (action)
        to_libc(action, &wanted);
    if (SR_NEXT(sigaction)(number, action ? &wanted : NULL, old ? &before : NULL) != 0)
        return -errno;
    if (old)
        *old = from_libc(&before);
    return 0;
}

bool sr_hooks_come_last(void)
{
    struct dl_find_object next, libc;
    return _dl_find_object((void *)SR_NEXT(sigaction), &next) == 0 &&
           _dl_find_object((void *)gnu_get_libc_version(), &libc) == 0 &&
           next.dlfo_link_map == libc.dlfo_link_map;
}

SR_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number == SR_TIMER_SIGNAL || !sr_tick_signal_is_watching())
        return SR_NEXT(sigaction)(number, action, old);
    struct sr_action wanted, before;
    if (action) {
        wanted = from_libc(action);
        wanted.flags |= SR_HAS_RESTORER;
    }
    int failure = sr_signal_exchange(number, action ? &wanted : NULL, &before, set_through_libc);
    if (!failure && old)
        to_libc(&before, old);
    return sr_as_errno(failure);
}

static bool is_signal(int number)
{
    return number >= 1 && number <= SR_LAST_SIGNAL;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags, bool masks_itself)
{
    if (handler == SIG_ERR || !is_signal(number)) {
        errno = EINVAL;
        return SIG_ERR;
    }
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, old;
    sr_mask_store(&action.sa_mask, masks_itself ? SR_SIGNAL_BIT(number) : 0);
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

SR_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    bool interrupts = is_signal(number) && (interrupting_signals & SR_SIGNAL_BIT(number));
    /* A sanitizer has a signal of its own, as may the program's other preloaded libraries. */
    if (!interrupts && !sr_relay_is_on() && !sr_tick_signal_is_taken(number)) {
        sighandler_t old = SR_NEXT(signal)(number, handler);
        if (old != SIG_ERR)
            sr_tick_signal_note_action(number);
        return old;
    }
    return set_handler(number, handler, interrupts ? 0 : SA_RESTART, true);
}

SR_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER | SA_INTERRUPT, false);
}

SR_EXPORT int sigignore(int number)
{
    return set_handler(number, SIG_IGN, 0, false) == SIG_ERR ? -1 : 0;
}

SR_EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    sigset_t one, before;
    sigemptyset(&one);
    if (sigaddset(&one, number) != 0)
        return SIG_ERR;
    struct sigaction old;
    if (sigaction(number, handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler},
                  &old) != 0 ||
        sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &before) != 0)
        return SIG_ERR;
    return sigismember(&before, number) ? SIG_HOLD : old.sa_handler;
}

SR_EXPORT int siginterrupt(int number, int interrupts)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0)
        return -1;
    if (interrupts) {
        interrupting_signals |= SR_SIGNAL_BIT(number);
        action.sa_flags &= ~SA_RESTART;
    } else {
        interrupting_signals &= ~SR_SIGNAL_BIT(number);
        action.sa_flags |= SA_RESTART;
    }
    return sigaction(number, &action, NULL);
}

/* Their other names. */
SR_EXPORT __typeof__(sigaction) __sigaction __attribute__((alias("sigaction"), nothrow, leaf));
SR_EXPORT __typeof__(signal) bsd_signal __attribute__((alias("signal"), nothrow, leaf));
SR_EXPORT __typeof__(signal) ssignal __attribute__((alias("signal")));
SR_EXPORT __typeof__(sysv_signal) __sysv_signal __attribute__((alias("sysv_signal")));
