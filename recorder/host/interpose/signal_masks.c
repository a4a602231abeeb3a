/* Every way in which the C library changes a thread's mask. The program's masks are the kernel's;
 * only a perf event has to go before SIGTRAP is blocked. */
#undef _FORTIFY_SOURCE /* it would rename longjmp */
#include "recorder/host/interpose/signal_masks.h"

#include <pthread.h>
#include <setjmp.h>

#include "recorder/host/cpu.h"
#include "recorder/host/emit.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/relay.h"
#include "recorder/host/tick_sources.h"
#include "recorder/unwind/readable.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static inline void before_setting(int how, const sigset_t *set)
{
    if (set && how != SIG_UNBLOCK)
        sr_tick_sources_before_blocking(sr_mask_of(set));
    else if (set && unlikely(sr_tls.is_shielded))
        sr_relay_lower_shield();
}

static bool is_held_back(void)
{
    return sr_tls.thread && sr_tls.thread->cpu.is_suspended && !sr_tls.exited;
}

__attribute__((noinline)) static void resume_if_unblocked(void)
{
    if (!(sr_kernel_mask(SIG_BLOCK, 0) & SR_SIGNAL_BIT(SR_TIMER_SIGNAL)) && !sr_in_vfork_child())
        sr_cpu_resume(sr_tls.thread);
}

/* Only here can a program block the timers' signal. The timer then goes too. */
long sr_mask_call(int how, const uint64_t *set, uint64_t *old, long size)
{
    uint64_t blocked = set && how != SIG_UNBLOCK && sr_is_readable((uint64_t)set, 8) ? *set : 0;
    sr_tick_sources_before_blocking(blocked);
    if ((blocked & SR_SIGNAL_BIT(SR_TIMER_SIGNAL)) && sr_tls.thread &&
        sr_tls.thread->cpu.timer >= 0 && !sr_in_vfork_child())
        sr_cpu_suspend(sr_tls.thread);
    long result = sr_syscall(SYS_rt_sigprocmask, how, (long)set, (long)old, size, 0, 0);
    if (is_held_back())
        resume_if_unblocked();
    return result;
}

#define SETS_MASK(name)                                                                            \
    SR_DECLARE_NEXT(name);                                                                         \
    SR_EXPORT int name(int how, const sigset_t *set, sigset_t *old)                                \
    {                                                                                              \
        before_setting(how, set);                                                                  \
        if (likely(!is_held_back()))                                                               \
            return SR_NEXT(name)(how, set, old);                                                   \
        int failure = SR_NEXT(name)(how, set, old);                                                \
        resume_if_unblocked();                                                                     \
        return failure;                                                                            \
    }

SETS_MASK(sigprocmask)
SETS_MASK(pthread_sigmask)

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` and `arguments` cannot take them */
#define BLOCKS(name, parameters, arguments, mask)                                                  \
    SR_DECLARE_NEXT(name);                                                                         \
    SR_EXPORT int name parameters                                                                  \
    {                                                                                              \
        sr_tick_sources_before_blocking(mask);                                                     \
        return SR_NEXT(name) arguments;                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
BLOCKS(sigblock, (int mask), (mask), (unsigned)mask)
BLOCKS(sigsetmask, (int mask), (mask), (unsigned)mask)
BLOCKS(sighold, (int number), (number), number == SIGTRAP ? SR_SIGNAL_BIT(SIGTRAP) : 0)
BLOCKS(setcontext, (const ucontext_t *next), (next), sr_mask_of(&next->uc_sigmask))
BLOCKS(swapcontext, (ucontext_t *saved, const ucontext_t *next), (saved, next),
       sr_mask_of(&next->uc_sigmask))
/* clang-format on */

/* A jump may also leave a wait. If it stays inside the handler, the rest is a wait of its own. */
__attribute__((noinline)) static void before_jump(const struct __jmp_buf_tag *target)
{
    sr_tls.masked_call.is_open = false;
    if (target->__mask_was_saved)
        sr_tick_sources_before_blocking(sr_mask_of(&target->__saved_mask));
    else if (sr_tls.is_shielded)
        sr_relay_lower_shield();
    if (sr_tls.thread && sr_tls.thread->wait.frame && !sr_tls.exited)
        sr_emit_wait_end();
}

/* Through a pointer that may return, so that the compiler ends each in a jump. */
#define JUMP(name)                                                                                 \
    SR_DECLARE_NEXT(name);                                                                         \
    SR_EXPORT void sr_##name(struct __jmp_buf_tag *target, int value) __asm__(#name);              \
    void sr_##name(struct __jmp_buf_tag *target, int value)                                        \
    {                                                                                              \
        before_jump(target);                                                                       \
        ((__typeof__(&sr_##name))sr_next_function(&next_##name))(target, value);                   \
    }

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)

/* `value` is a signal to let through, or else a whole mask of the old kind. */
SR_EXPORT int __sigpause(int value, int is_signal)
{
    sigset_t mask;
    sigemptyset(&mask);
    if (!is_signal)
        sr_mask_store(&mask, (unsigned)value);
    else if (sigprocmask(SIG_BLOCK, NULL, &mask) != 0 || sigdelset(&mask, value) != 0)
        return -1;
    return sigsuspend(&mask);
}

SR_EXPORT int sr_xpg_sigpause(int number) __asm__("__xpg_sigpause");
SR_EXPORT int sr_bsd_sigpause(int mask) __asm__("sigpause");

int sr_xpg_sigpause(int number)
{
    return __sigpause(number, true);
}

int sr_bsd_sigpause(int mask)
{
    return __sigpause(mask, false);
}
