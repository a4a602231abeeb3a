/* Shows the program the signal stack that it asked for, while ticks have one that they fit on. */
#include "recorder/host/interpose/signal_stacks.h"

#include "recorder/host/cpu.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/relay.h"
#include "recorder/host/seccomp.h"
#include "recorder/host/signal_stack.h"
#include "recorder/host/tick_sources.h"

SR_DECLARE_NEXT(sigaltstack);

/* The program's stack goes to the kernel first, so that a bad one is refused as without us. */
static int set_stack(struct sr_thread *thread, const stack_t *stack)
{
    uint64_t mask = sr_kernel_mask(SIG_BLOCK, SR_TICK_SIGNALS);
    int failure = sr_real_sigaltstack(stack, NULL);
    if (!failure) {
        bool is_disabled = stack->ss_flags & SS_DISABLE;
        bool fits_tick = !is_disabled && sr_signal_stack_fits_tick(stack->ss_size);
        thread->program_stack = fits_tick || is_disabled ? (stack_t){0} : *stack;
        stack_t ours = sr_signal_stack(thread);
        if (!fits_tick)
            sr_real_sigaltstack(&ours, NULL);
        else if (sr_signal_stack_is_tight(stack->ss_size))
            sr_relay_shield_handlers();
    }
    sr_kernel_mask(SIG_SETMASK, mask);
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

bool sr_signal_stacks_are_watched(void)
{
    static const int calls[] = {SYS_sigaltstack, -1};
    return sr_tls.thread && sr_filters_allow(calls) && !sr_in_vfork_child();
}

static int set_undisguised(const stack_t *stack, stack_t *old)
{
    int result = SR_NEXT(sigaltstack)(stack, old);
    if (result == 0 && stack && !sr_tls.exited)
        sr_cpu_expect_invitation(sr_tls.thread);
    return result;
}

SR_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    if (!sr_signal_stacks_are_watched())
        return SR_NEXT(sigaltstack)(stack, old);
    if (!sr_tls.thread->signal_stack || !sr_tls.thread->cpu.pid)
        return set_undisguised(stack, old);
    stack_t previous = {0};
    sr_real_sigaltstack(NULL, &previous);
    previous = stack_as_shown(sr_tls.thread, previous);
    int failure = stack ? set_stack(sr_tls.thread, stack) : 0;
    if (!failure && old)
        *old = previous;
    return sr_as_errno(failure);
}
