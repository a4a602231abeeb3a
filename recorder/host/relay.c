#include "recorder/host/relay.h"

#include <linux/futex.h>
#include <unwind.h>

#include "common/array.h"
#include "recorder/host/interrupted_calls.h"
#include "recorder/host/relay_entries.h"
#include "recorder/host/tick_sources.h"

extern const char __start_sr_signal_edge[] __attribute__((visibility("hidden")));
extern const char __stop_sr_signal_edge[] __attribute__((visibility("hidden")));

sr_handler *sr_tick_entry;
static bool is_possible;
static _Atomic bool is_on, stacks_are_tight;

/* The relay that each signal was last given, or NULL. SA_RESETHAND does not change it. */
static sr_handler *_Atomic last_relay[SR_LAST_SIGNAL + 1];

bool sr_relay_is_on(void)
{
    return is_on;
}

/* The calls whose fate SA_RESTART decides. Any other that seems to be restarted either always is,
 * or has not begun: a loop leaves the same registers. */
static bool heeds_restart_flag(long call, const ucontext_t *context)
{
    static const short calls[] = {SYS_read,
                                  SYS_readv,
                                  SYS_pread64,
                                  SYS_preadv,
                                  SYS_preadv2,
                                  SYS_write,
                                  SYS_writev,
                                  SYS_pwrite64,
                                  SYS_pwritev,
                                  SYS_pwritev2,
                                  SYS_sendfile,
                                  SYS_splice,
                                  SYS_tee,
                                  SYS_vmsplice,
                                  SYS_openat,
                                  SYS_openat2,
                                  SYS_ioctl,
                                  SYS_fcntl,
                                  SYS_flock,
                                  SYS_wait4,
                                  SYS_waitid,
                                  SYS_accept,
                                  SYS_accept4,
                                  SYS_connect,
                                  SYS_recvfrom,
                                  SYS_recvmsg,
                                  SYS_recvmmsg,
                                  SYS_sendto,
                                  SYS_sendmsg,
                                  SYS_sendmmsg,
                                  SYS_mq_timedreceive,
                                  SYS_mq_timedsend,
                                  SYS_getrandom,
                                  SYS_syslog,
                                  SYS_futex_waitv,
                                  SYS_io_uring_enter,
                                  SR_OLD_SLEEPING_CALLS};
    int operation = (int)sr_context_register(context, SR_SECOND_ARGUMENT) & FUTEX_CMD_MASK;
    for (size_t i = 0; i < REEL_COUNT_OF(calls); i++)
        if (call == calls[i])
            return true;
    return call == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

void sr_relay_settle_call(ucontext_t *interrupted, unsigned long flags)
{
    long call = sr_restarted_call(interrupted);
    if (call >= 0)
        sr_context_settle_call(
            interrupted, (flags & SA_RESTART) || !heeds_restart_flag(call, interrupted) ||
                             (!SR_MARKS_BEGUN_CALLS && !sr_call_would_sleep(call, interrupted)));
}

/* Real-time signals keep their order: those that were queued already go round once more. */
static bool queue_first(const siginfo_t *info)
{
    siginfo_t other = {.si_signo = info->si_signo, .si_errno = SR_TICK_TAG, .si_code = SI_QUEUE};
    bool has_marker = info->si_signo > SR_SETXID_SIGNAL && sr_signal_queue(&other);
    bool is_queued = sr_signal_queue(info);
    while (has_marker && sr_signal_take(info->si_signo, &other) && other.si_errno != SR_TICK_TAG)
        sr_signal_queue(&other);
    return is_queued || sr_signal_queue(info);
}

__attribute__((noinline)) static void undo_reset(int number, unsigned index)
{
    struct sr_action action = {0};
    if ((sr_saved_action(index)->flags & SA_RESETHAND) &&
        sr_kernel_action(number, NULL, &action) == 0 && !action.handler) {
        action.handler = sr_relay_entries[index];
        sr_kernel_action(number, &action, NULL);
    }
}

/* The signal stays blocked until the tick's handler returns. */
__attribute__((noinline)) static bool postpone(int number, siginfo_t *info, ucontext_t *context,
                                               unsigned index)
{
    /* A signal that interrupted a call together with the tick finds its handler yet to begin. */
    if (sr_context_register(context, SR_PC) == (uintptr_t)sr_tick_entry &&
        (int)sr_context_register(context, SR_FIRST_ARGUMENT) == SR_TIMER_SIGNAL)
        sr_relay_settle_call((ucontext_t *)sr_context_register(context, SR_THIRD_ARGUMENT),
                             sr_saved_action(index)->flags);
    uint64_t mask = sr_kernel_mask(SIG_BLOCK, SR_SIGNAL_BIT(number));
    if (!queue_first(info)) {
        sr_kernel_mask(SIG_SETMASK, mask);
        return false;
    }
    undo_reset(number, index);
    /* Those that were stacked on this one stay blocked too, or each would come round again. */
    sr_mask_store(&context->uc_sigmask, mask | SR_SIGNAL_BIT(number));
    sr_tls.signals_postponed++;
    sr_tls.postponed_set |= SR_SIGNAL_BIT(number);
    return true;
}

static inline __attribute__((always_inline)) bool is_at_edge(const ucontext_t *context)
{
    uint64_t pc = sr_context_register(context, SR_PC);
    return pc >= (uintptr_t)__start_sr_signal_edge && pc < (uintptr_t)__stop_sr_signal_edge;
}

/* A postponed signal is in the thread's queue, which the kernel serves before the process's. That
 * shows only if another was postponed too, is pending, or has just been delivered. */
__attribute__((noinline)) static void count_if_order_is_uncertain(int number,
                                                                  const ucontext_t *context)
{
    uint64_t others = sr_tls.postponed_set;
    sr_tls.postponed_set = 0;
    others |= sr_pending_signals() & ~sr_mask_of(&context->uc_sigmask) & ~SR_TICK_MASK;
    if ((others & ~SR_SIGNAL_BIT(number)) || is_at_edge(context))
        sr_count_loss(LOSS_SIGNAL_ORDER);
}

/* At the edge the count is not yet up, or down again; there the tick's mask tells. */
static inline __attribute__((always_inline)) bool has_interrupted_tick(const ucontext_t *context)
{
    return sr_tls.tick_depth || (is_at_edge(context) &&
                                 (sr_mask_of(&context->uc_sigmask) & SR_TICK_MASK) == SR_TICK_MASK);
}

/* Postponing one would only make the instruction fail again. */
static inline __attribute__((always_inline)) bool is_fault(const siginfo_t *info)
{
    uint64_t faults = SR_SIGNAL_BIT(SIGSEGV) | SR_SIGNAL_BIT(SIGBUS) | SR_SIGNAL_BIT(SIGILL) |
                      SR_SIGNAL_BIT(SIGFPE) | SR_SIGNAL_BIT(SIGSYS) | SR_SIGNAL_BIT(SIGTRAP);
    return info->si_code > 0 && (faults & SR_SIGNAL_BIT(info->si_signo));
}

void sr_relay_note_handler(uint64_t mask)
{
    sr_tls.handlers_run++;
    sr_tls.masked_call.is_open = false;
    sr_tick_sources_after_blocking(mask);
}

static inline __attribute__((always_inline)) bool is_shielded(unsigned long flags)
{
    return stacks_are_tight && (flags & SA_ONSTACK);
}

/* A signal that ended a call such as ppoll is handled under that call's mask. If a tick came with
 * it, the tick's return has put the thread's own mask back first. */
static inline __attribute__((always_inline)) bool has_lost_call_mask(int number,
                                                                     const ucontext_t *context)
{
    return sr_tls.masked_call.is_open &&
           sr_tls.masked_call.signals_postponed != sr_tls.signals_postponed &&
           !(sr_tls.masked_call.mask & SR_SIGNAL_BIT(number)) &&
           (long)sr_context_register(context, SR_RESULT) == -EINTR;
}

/* A saved action lacks SA_NODEFER and most of the mask. The kernel's has them, even once
 * SA_RESETHAND has acted. False if that cannot be read, or has been replaced. */
__attribute__((noinline)) static bool note_handler_under_call_mask(int number, unsigned index)
{
    struct sr_action action = {0};
    if (sr_kernel_action(number, NULL, &action) != 0 ||
        (action.handler ?: last_relay[number]) != sr_relay_entries[index])
        return false;
    uint64_t mask = sr_tls.masked_call.mask | sr_handler_mask(number, &action);
    if (is_shielded(action.flags))
        mask |= SR_SIGNAL_BIT(SR_TIMER_SIGNAL);
    sr_relay_note_handler(mask);
    sr_kernel_mask(SIG_SETMASK, mask);
    return true;
}

/* The thread has yet to leave the tight stack, so a tick that has waited is dropped. */
void sr_relay_lower_shield(void)
{
    sr_tls.is_shielded = false;
    if (sr_tls.thread && sr_tls.thread->cpu.timer >= 0) /* an invitation comes only once */
        sr_tick_sources_drain(SR_TIMER_SIGNAL);
    sr_kernel_mask(SIG_UNBLOCK, SR_SIGNAL_BIT(SR_TIMER_SIGNAL));
}

/* A personality routine: the unwinder calls it for each frame that names it. */
__attribute__((used)) static _Unwind_Reason_Code sr_on_leaving_shield(int version,
                                                                      _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        sr_relay_lower_shield();
    return _URC_CONTINUE_UNWIND;
}

/* Its frame stays, so that an exception cannot leave the handler unnoticed. */
__attribute__((noinline)) static void sr_call_shielded(int number, siginfo_t *info, void *context,
                                                       sr_handler *handler)
{
    __asm__(".cfi_personality 0x1b, sr_on_leaving_shield"); /* a signed offset of four bytes */
    sr_tls.is_shielded = true;
    sr_tick_sources_spare_sigtrap(false);
    handler(number, info, context);
    __asm__ volatile("");
}

/* It ends in a jump, so the handler's stack is as it would be without us. */
SR_SIGNAL_EDGE static void sr_relay(int number, siginfo_t *info, void *context, unsigned index)
{
    /* A perf event's last tick may come after the program has taken SIGTRAP back. */
    if (unlikely(number == SIGTRAP) && sr_is_perf_tick(info)) {
        undo_reset(number, index);
        return;
    }
    if (unlikely(has_interrupted_tick(context)) && !is_fault(info)) {
        sr_tls.tick_depth++;
        bool is_postponed = postpone(number, info, context, index);
        sr_tls.tick_depth--;
        if (is_postponed)
            return;
    }
    if (unlikely(sr_tls.postponed_set))
        count_if_order_is_uncertain(number, context);
    const struct sr_saved_action *program = sr_saved_action(index);
    if (!unlikely(has_lost_call_mask(number, context)) ||
        !note_handler_under_call_mask(number, index))
        sr_relay_note_handler(sr_mask_of(&((ucontext_t *)context)->uc_sigmask) | program->mask);
    if (unlikely(is_shielded(program->flags)))
        sr_call_shielded(number, info, context, program->handler);
    else
        program->handler(number, info, context);
}

static bool is_relay(sr_handler *handler)
{
    return sr_relay_entry_index(handler) < SR_SAVED_ACTIONS;
}

/* Without room for the action, the result has no handler. */
static struct sr_action disguise(struct sr_action action)
{
    unsigned index = sr_save_action(&action);
    action.handler = index < SR_SAVED_ACTIONS ? sr_relay_entries[index] : NULL;
    action.flags |= SA_SIGINFO;
    if (is_shielded(action.flags))
        action.mask |= SR_SIGNAL_BIT(SR_TIMER_SIGNAL);
    return action;
}

/* After SA_RESETHAND has acted, the kernel has no handler, but keeps the relay's flags and mask. */
static void reveal(struct sr_action *action, sr_handler *last)
{
    unsigned index = sr_relay_entry_index(action->handler ?: last);
    if (index == SR_SAVED_ACTIONS)
        return;
    const struct sr_saved_action *asked = sr_saved_action(index);
    if (action->handler)
        action->handler = asked->handler;
    else if (!(action->flags & asked->flags & SA_RESETHAND))
        return;
    action->flags &= asked->flags | ~(unsigned long)SA_SIGINFO;
    action->mask &= asked->mask | ~SR_SIGNAL_BIT(SR_TIMER_SIGNAL);
}

/* glibc's own two are left alone. */
static bool may_relay(int number)
{
    return number >= 1 && number <= SR_LAST_SIGNAL && number != SR_TIMER_SIGNAL &&
           number != SR_SETXID_SIGNAL;
}

int sr_relay_exchange(int number, const struct sr_action *action, struct sr_action *old,
                      sr_action_setter *set)
{
    if (!is_on || !may_relay(number))
        return set(number, action, old);
    /* A child of vfork has handlers of its own, but our tables are its parent's. */
    bool may_change = action && !is_relay(action->handler) && !sr_in_vfork_child();
    struct sr_action disguised = {0};
    if (may_change && sr_is_handled(action))
        disguised = disguise(*action);
    sr_handler *last =
        may_change ? atomic_exchange(&last_relay[number], disguised.handler) : last_relay[number];
    int failure = set(number, disguised.handler ? &disguised : action, old);
    if (failure) {
        last_relay[number] = last;
        return failure;
    }
    if (old)
        reveal(old, last);
    return 0;
}

/* Another thread may change the action between our reading and our writing; its own then stands. */
static void install_again(int number)
{
    struct sr_action action = {0}, displaced = {0};
    if (!may_relay(number) || sr_relay_exchange(number, NULL, &action, sr_kernel_action) != 0 ||
        !sr_is_handled(&action) || action.handler == sr_tick_entry)
        return;
    struct sr_action expected = action;
    while (sr_relay_exchange(number, &action, &displaced, sr_kernel_action) == 0 &&
           memcmp(&displaced, &expected, sizeof expected) != 0) {
        expected = action;
        action = displaced;
    }
}

static void install_all_again(void)
{
    for (int number = 1; number <= SR_LAST_SIGNAL; number++)
        install_again(number);
}

void sr_relay_init(bool handlers_are_in_reach)
{
    is_possible = handlers_are_in_reach;
}

void sr_relay_start(void)
{
    if (!is_possible)
        return;
    sr_relay_body = sr_relay;
    is_on = true;
    install_all_again();
}

void sr_relay_shield_handlers(void)
{
    if (!atomic_exchange(&stacks_are_tight, true))
        sr_relay_start();
}

bool sr_relay_may_miss(int number)
{
    struct sr_action action = {0};
    if (sr_kernel_action(number, NULL, &action) != 0 || sr_is_ignored(&action))
        return false;
    if (action.handler)
        return !is_relay(action.handler);
    return number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH;
}
