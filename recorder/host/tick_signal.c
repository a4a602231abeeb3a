#include "recorder/host/tick_signal.h"

#include <errno.h>
#include <unistd.h>

#include "recorder/host/hooks.h"
#include "recorder/host/thread.h"

#define PERF_TRAP_CODE 6 /* TRAP_PERF */
#define KERNEL_MASK_SIZE 8

int sr_tick_signal;
static void (*tick_handler)(void *tick);

/* Written in turn, so that a handler on another thread never sees half of one. */
static struct sigaction program_actions[4];
static _Atomic unsigned actions_begun, current_action;

static const struct sigaction *program_action(void)
{
    return &program_actions[current_action];
}

static void remember_program_action(const struct sigaction *action)
{
    unsigned index = ++actions_begun % 4;
    program_actions[index] = *action;
    current_action = index;
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static uint64_t tick_bit(void)
{
    return UINT64_C(1) << (sr_tick_signal - 1);
}

static uint64_t change_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    sr_syscall(SYS_rt_sigprocmask, how, (long)&mask, (long)&old, KERNEL_MASK_SIZE, 0, 0);
    return old;
}

bool sr_tick_signal_mask(int how)
{
    return change_mask(how, tick_bit()) & tick_bit();
}

bool sr_tick_signal_is_blocked(void)
{
    return change_mask(SIG_BLOCK, 0) & tick_bit();
}

void sr_tick_signal_admit(void)
{
    if (sr_session.interposed && sr_tick_signal_is_blocked()) {
        sr_tls.blocks_tick = true;
        sr_tick_signal_mask(SIG_UNBLOCK);
    }
}

static void raise_again(siginfo_t *info, bool for_this_thread)
{
    long pid = getpid();
    if (for_this_thread)
        sr_syscall(SYS_rt_tgsigqueueinfo, pid, gettid(), info->si_signo, (long)info, 0, 0);
    else if (sr_syscall(SYS_rt_sigqueueinfo, pid, info->si_signo, (long)info, 0, 0, 0) != 0)
        kill((pid_t)pid, info->si_signo);
}

static void call_program_handler(const struct sigaction *action, siginfo_t *info,
                                 ucontext_t *context)
{
    uint64_t interrupted_mask, handler_mask;
    memcpy(&interrupted_mask, &context->uc_sigmask, KERNEL_MASK_SIZE);
    memcpy(&handler_mask, &action->sa_mask, KERNEL_MASK_SIZE);
    void (*handler)(int, siginfo_t *, void *) = action->sa_sigaction;
    int flags = action->sa_flags;
    if ((unsigned)flags & SA_RESETHAND)
        remember_program_action(&(struct sigaction){.sa_handler = SIG_DFL});
    change_mask(SIG_SETMASK,
                interrupted_mask | handler_mask | (flags & SA_NODEFER ? 0 : tick_bit()));
    handler(info->si_signo, info, context);
}

__attribute__((noinline)) static void pass_to_program(siginfo_t *info, ucontext_t *context)
{
    const struct sigaction *action = program_action();
    bool is_fault = info->si_signo == SIGTRAP && info->si_code > 0;
    if (sr_tls.blocks_tick && !is_fault) {
        /* Now it must really be blocked, and stay pending for sigwait or another thread. */
        sigaddset(&context->uc_sigmask, info->si_signo);
        raise_again(info, info->si_code == SI_TKILL);
    } else if (has_handler(action)) {
        call_program_handler(action, info, context);
    } else if (action->sa_handler == SIG_DFL || is_fault) {
        sr_real_sigaction(info->si_signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise_again(info, true);
    }
}

static bool is_perf_tick(const siginfo_t *info)
{
    uint64_t data; /* si_perf_data, which glibc does not name, follows si_addr */
    memcpy(&data, &info->si_addr + 1, sizeof data);
    return info->si_signo == SIGTRAP && info->si_code == PERF_TRAP_CODE && data == SR_TICK_TAG;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    struct sr_tick tick = {.context = context, .from_perf = is_perf_tick(info)};
    if (!tick.from_perf && !(info->si_code == SI_TIMER && info->si_int == SR_TICK_TAG)) {
        pass_to_program(info, context);
        return;
    }
    int saved_errno = errno;
    uint8_t *stack = sr_tls.thread ? sr_tls.thread->signal_stack : NULL;
    if (stack && (uintptr_t)&tick - (uintptr_t)stack >= SR_SIGNAL_STACK_SIZE)
        sr_call_on_stack(&tick, tick_handler, stack + SR_SIGNAL_STACK_SIZE);
    else
        tick_handler(&tick);
    errno = saved_errno;
}

static bool install(int number, struct sigaction *old)
{
    /* Ticks interrupt no system call, so SA_RESTART is the program's to choose. */
    const struct sigaction *own = program_action();
    int restart = has_handler(own) ? own->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask); /* sigfillset leaves out cancellation */
    return sr_real_sigaction(number, &action, old) == 0;
}

bool sr_tick_signal_take(int number, void (*handler)(void *tick))
{
    tick_handler = handler;
    number = sr_tick_signal ?: number;
    struct sigaction old;
    if (sr_real_sigaction(number, NULL, &old) != 0)
        return false;
    if (old.sa_sigaction != on_signal)
        remember_program_action(&old);
    sr_tick_signal = number;
    return install(number, NULL);
}

void sr_tick_signal_exchange(const struct sigaction *action, struct sigaction *old)
{
    struct sigaction previous = *program_action();
    if (action && sr_in_vfork_child()) {
        sr_real_sigaction(sr_tick_signal, action, NULL);
    } else if (action) {
        remember_program_action(action);
        install(sr_tick_signal, NULL);
    }
    if (old)
        *old = previous;
}

void sr_tick_signal_hand_over(void)
{
    if (!sr_in_vfork_child() && sr_tick_signal_is_blocked()) {
        uint64_t mask = tick_bit();
        struct timespec at_once = {0};
        while (sr_syscall(SYS_rt_sigtimedwait, (long)&mask, 0, (long)&at_once, KERNEL_MASK_SIZE, 0,
                          0) > 0)
            continue;
    }
    if (sr_tls.blocks_tick && !sr_in_vfork_child())
        sr_tick_signal_mask(SIG_BLOCK);
    struct sigaction installed;
    if (program_action()->sa_handler == SIG_IGN &&
        sr_real_sigaction(sr_tick_signal, NULL, &installed) == 0 &&
        installed.sa_sigaction == on_signal)
        sr_real_sigaction(sr_tick_signal, program_action(), NULL);
}

void sr_tick_signal_take_back(void)
{
    if (sr_in_vfork_child())
        return;
    install(sr_tick_signal, NULL);
    if (sr_tls.blocks_tick)
        sr_tick_signal_mask(SIG_UNBLOCK);
}
