/* Signals as the kernel has them, past the C library and whatever intercepts it. */
#ifndef STACKREEL_RECORDER_HOST_KERNEL_SIGNALS_H
#define STACKREEL_RECORDER_HOST_KERNEL_SIGNALS_H

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "recorder/common/messages.h"
#include "recorder/common/system_call.h"

#define SR_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

enum {
    SR_LAST_SIGNAL = 64,
    SR_MASK_SIZE = 8,
    SR_RESTORER_FLAG = 0x04000000, /* SA_RESTORER, which the C library's headers lack */
    SR_SETXID_SIGNAL = 33,         /* by which glibc has every thread change its user */
};

typedef void sr_handler(int number, siginfo_t *info, void *context);

struct sr_action {
    sr_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* As sigaction, but failure is -errno. */
typedef int sr_action_setter(int number, const struct sr_action *action, struct sr_action *old);

static inline int sr_kernel_action(int number, const struct sr_action *action,
                                   struct sr_action *old)
{
    return (int)sr_call(SYS_rt_sigaction, number, (long)action, (long)old, SR_MASK_SIZE);
}

static inline bool sr_is_ignored(const struct sr_action *action)
{
    return (uintptr_t)action->handler == (uintptr_t)SIG_IGN;
}

static inline bool sr_is_handled(const struct sr_action *action)
{
    return action->handler && !sr_is_ignored(action);
}

/* What the kernel adds to the mask while this action's handler runs. */
static inline uint64_t sr_handler_mask(int number, const struct sr_action *action)
{
    return action->mask | (action->flags & SA_NODEFER ? 0 : SR_SIGNAL_BIT(number));
}

static inline uint64_t sr_mask_of(const sigset_t *set)
{
    uint64_t mask;
    memcpy(&mask, set, sizeof mask);
    return mask;
}

static inline void sr_mask_store(sigset_t *set, uint64_t mask)
{
    memcpy(set, &mask, sizeof mask);
}

/* Returns the mask before. */
static inline uint64_t sr_kernel_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    sr_call(SYS_rt_sigprocmask, how, (long)&mask, (long)&old, SR_MASK_SIZE);
    return old;
}

/* Of those that are blocked. */
static inline uint64_t sr_pending_signals(void)
{
    uint64_t pending = 0;
    sr_call(SYS_rt_sigpending, (long)&pending, SR_MASK_SIZE);
    return pending;
}

/* Makes a signal pending for the calling thread, with all that `info` says of its sender. */
static inline bool sr_signal_queue(const siginfo_t *info)
{
    return sr_call(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, (long)info) == 0;
}

/* Takes a pending signal of that number, if there is one. */
static inline bool sr_signal_take(int number, siginfo_t *info)
{
    uint64_t mask = SR_SIGNAL_BIT(number);
    struct timespec at_once = {0};
    return sr_call(SYS_rt_sigtimedwait, (long)&mask, (long)info, (long)&at_once, SR_MASK_SIZE) > 0;
}

#endif
