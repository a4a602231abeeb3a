/* Shows the program the signal handlers, masks and stacks that it asked for, while the tick signal
 * keeps our handler, stays unblocked and has a stack that it fits on. */
#include <errno.h>

#include "recorder/host/hooks.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/signal_stack.h"
#include "recorder/host/tick_signal.h"

SR_DECLARE_NEXT(signal);
SR_DECLARE_NEXT(sysv_signal);
SR_DECLARE_NEXT(pthread_sigmask);

/* Set once some signal stack has no room for a tick on top of a handler of the program's. From then
 * on such handlers run with ticks blocked; these are their signals. */
static _Atomic bool stacks_are_tight;
static _Atomic uint64_t shielded_signals;

static int exchange_other_action(int number, const struct sigaction *action, struct sigaction *old)
{
    uint64_t bit = UINT64_C(1) << ((number - 1) & 63);
    bool was_shielded = shielded_signals & bit;
    bool shield = action && stacks_are_tight && (action->sa_flags & SA_ONSTACK) &&
                  !sigismember(&action->sa_mask, sr_tick_signal);
    struct sigaction shielded;
    if (shield) {
        shielded = *action;
        sigaddset(&shielded.sa_mask, sr_tick_signal);
    }
    if (sr_real_sigaction(number, shield ? &shielded : action, old) != 0)
        return -1;
    if (old && was_shielded)
        sigdelset(&old->sa_mask, sr_tick_signal);
    if (action && shield != was_shielded && !sr_in_vfork_child())
        shielded_signals ^= bit;
    return 0;
}

SR_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!sr_tick_signal)
        return sr_real_sigaction(number, action, old);
    if (number != sr_tick_signal)
        return exchange_other_action(number, action, old);
    sr_tick_signal_exchange(action, old);
    return 0;
}

static sighandler_t exchange_handler(int number, sighandler_t handler, unsigned flags,
                                     __typeof__(&signal) next)
{
    if (!number || number != sr_tick_signal || handler == SIG_ERR)
        return next(number, handler);
    struct sigaction old;
    sr_tick_signal_exchange(&(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags},
                            &old);
    return old.sa_handler;
}

SR_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, SA_RESTART, SR_NEXT(signal));
}

SR_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, SA_RESETHAND | SA_NODEFER, SR_NEXT(sysv_signal));
}

/* What `signal` is called in a strictly conforming program. */
SR_EXPORT __typeof__(sysv_signal) __sysv_signal __attribute__((alias("sysv_signal")));

SR_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    if (!sr_tick_signal || sr_tls.is_collector)
        return SR_NEXT(pthread_sigmask)(how, set, old);
    bool believed = sr_tls.blocks_tick, named = set && sigismember(set, sr_tick_signal);
    bool wanted = believed;
    if (set && (how == SIG_SETMASK || (named && (how == SIG_BLOCK || how == SIG_UNBLOCK))))
        wanted = named && how != SIG_UNBLOCK;

    /* A block that is real already, as in a handler, will end by itself and is left alone. */
    bool is_real = (wanted && named && sr_tick_signal_is_blocked()) ||
                   (wanted != believed && sr_in_vfork_child());
    sigset_t without_tick;
    if (!is_real) {
        sr_tls.blocks_tick = wanted;
        if (wanted && named) {
            without_tick = *set;
            sigdelset(&without_tick, sr_tick_signal);
            set = &without_tick;
        }
    }
    int failure = SR_NEXT(pthread_sigmask)(how, set, old);
    if (!failure && old && believed)
        sigaddset(old, sr_tick_signal);
    return failure;
}

static int as_errno(int failure)
{
    if (failure)
        errno = failure;
    return failure ? -1 : 0;
}

SR_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return as_errno(pthread_sigmask(how, set, old));
}

static void shield_handlers(void)
{
    int saved_errno = errno;
    stacks_are_tight = true;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (number != sr_tick_signal && exchange_other_action(number, NULL, &action) == 0 &&
            (action.sa_flags & SA_ONSTACK))
            exchange_other_action(number, &action, NULL);
    }
    errno = saved_errno;
}

/* The program's stack goes to the kernel first, so that a bad one is refused as without us. */
static int set_stack(struct sr_thread *thread, const stack_t *stack)
{
    bool is_disabled = stack->ss_flags & SS_DISABLE;
    bool fits_tick = !is_disabled && stack->ss_size >= sr_tick_frame_size();
    if (fits_tick && !stacks_are_tight && stack->ss_size < 2 * sr_tick_frame_size() + (32 << 10))
        shield_handlers();
    bool was_blocked = sr_tick_signal_mask(SIG_BLOCK);
    int failure = -sr_real_sigaltstack(stack, NULL);
    if (!failure) {
        thread->program_stack = fits_tick || is_disabled ? (stack_t){0} : *stack;
        stack_t ours = sr_signal_stack(thread);
        if (!fits_tick)
            sr_real_sigaltstack(&ours, NULL);
    }
    if (!was_blocked)
        sr_tick_signal_mask(SIG_UNBLOCK);
    return failure;
}

static stack_t stack_as_shown(const struct sr_thread *thread, stack_t real)
{
    if (real.ss_sp != thread->signal_stack)
        return real;
    if (!thread->program_stack.ss_size)
        return (stack_t){.ss_flags = SS_DISABLE};
    stack_t shown = thread->program_stack;
    shown.ss_flags |= real.ss_flags & SS_ONSTACK;
    return shown;
}

SR_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    struct sr_thread *thread = sr_tls.thread;
    if (!sr_tick_signal || !thread || !thread->signal_stack || sr_in_vfork_child())
        return as_errno(-sr_real_sigaltstack(stack, old));
    stack_t previous = {0};
    sr_real_sigaltstack(NULL, &previous);
    previous = stack_as_shown(thread, previous);
    int failure = stack ? set_stack(thread, stack) : 0;
    if (!failure && old)
        *old = previous;
    return as_errno(failure);
}
