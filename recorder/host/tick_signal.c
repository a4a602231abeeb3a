#include "recorder/host/tick_signal.h"

#include "recorder/host/interrupted_calls.h"
#include "recorder/host/relay.h"
#include "recorder/host/signal_stack.h"

/* The program's actions are written in turn, so that a handler never sees half of one. */
struct shared_signal {
    _Atomic bool is_taken;
    _Atomic unsigned begun, current;
    struct sr_action actions[4];
};

static struct shared_signal timer_signal, trap_signal;
static void (*tick_handler)(void *tick);
static _Atomic bool is_reviewed, wants_sigtrap;
static _Atomic uint64_t held_signals = UINT64_MAX; /* those that a tick blocks */

static sr_handler sr_on_tick_signal;

static struct shared_signal *shared(int number)
{
    return number == SIGTRAP ? &trap_signal : &timer_signal;
}

bool sr_tick_signal_is_taken(int number)
{
    return (number == SIGTRAP || number == SR_TIMER_SIGNAL) && shared(number)->is_taken;
}

bool sr_tick_signal_is_watching(void)
{
    return sr_relay_is_on() || timer_signal.is_taken;
}

static struct sr_action program_action(int number)
{
    return shared(number)->actions[shared(number)->current];
}

static void remember(int number, const struct sr_action *action)
{
    unsigned index = ++shared(number)->begun % 4;
    shared(number)->actions[index] = *action;
    shared(number)->current = index;
}

static int install(int number, struct sr_action *displaced)
{
    unsigned long flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | SR_RESTORER_FLAG;
    struct sr_action action = {sr_on_tick_signal, flags, sr_return_from_signal,
                               SR_TICK_MASK | held_signals};
    return sr_kernel_action(number, &action, displaced);
}

/* Does what the kernel would have. Returns the handler to go on to, if there is one. */
__attribute__((noinline)) static sr_handler *prepare_for_program(siginfo_t *info,
                                                                 ucontext_t *context)
{
    int number = info->si_signo;
    struct sr_action action = program_action(number);
    if (!sr_is_handled(&action)) {
        if (!action.handler && sr_kernel_action(number, &action, NULL) == 0)
            sr_signal_queue(info);
        /* It may have come in under the passing mask of a wait. */
        sr_mask_store(&context->uc_sigmask,
                      sr_mask_of(&context->uc_sigmask) & ~SR_SIGNAL_BIT(number));
        return NULL;
    }
    sr_handler *handler = action.handler;
    if (action.flags & SA_RESETHAND) {
        action.handler = NULL;
        remember(number, &action);
    }
    uint64_t mask = sr_mask_of(&context->uc_sigmask) | sr_handler_mask(number, &action);
    sr_relay_note_handler(mask);
    sr_tls.tick_depth--;
    sr_kernel_mask(SIG_SETMASK, mask);
    return handler;
}

/* Does the relay's work for a signal that has interrupted a call, but that the tick blocks. */
static void settle_call_for_held_signal(ucontext_t *context)
{
    if (sr_restarted_call(context) < 0 &&
        (int64_t)sr_context_register(context, SR_RESULT) != -EINTR)
        return;
    uint64_t pending = sr_pending_signals() & ~sr_mask_of(&context->uc_sigmask);
    for (; pending; pending &= pending - 1) {
        struct sr_action action = {0};
        if (sr_kernel_action(__builtin_ctzll(pending) + 1, NULL, &action) == 0 &&
            sr_is_handled(&action) && action.handler != sr_on_tick_signal) {
            sr_tls.handlers_run++;
            sr_relay_settle_call(context, action.flags);
            return;
        }
    }
}

/* The kernel would put the next signal's frame over ours once we have left its signal stack. */
static void move_to_own_stack(struct sr_tick *tick, uint8_t *stack)
{
    sr_kernel_mask(SIG_BLOCK, UINT64_MAX);
    sr_call_on_stack(tick, tick_handler, stack + SR_SIGNAL_STACK_SIZE);
}

__attribute__((noinline)) static void run_tick(ucontext_t *context, enum sr_tick_origin origin)
{
    struct sr_tick tick = {context, origin};
    struct sr_thread *thread = sr_tls.thread;
    uint8_t *stack = thread ? thread->signal_stack : NULL;
    sr_tls.ticks_taken++;
    if (thread)
        thread->is_sampling = true;
    if (origin == SR_FROM_TIMER && sr_relay_is_on()) {
        settle_call_for_held_signal(context);
        /* The relay and the interposers mend nearly all of these, but cannot know which not. */
        if (sr_follows_eintr(context))
            sr_count_loss(LOSS_INTERRUPTION);
    }
    if (stack && !sr_signal_stack_fits_tick(context->uc_stack.ss_size) &&
        (uintptr_t)&tick - (uintptr_t)stack >= SR_SIGNAL_STACK_SIZE)
        move_to_own_stack(&tick, stack);
    else
        tick_handler(&tick);
    if (thread)
        thread->is_sampling = false;
}

SR_SIGNAL_EDGE static void sr_on_tick_signal(int number, siginfo_t *info, void *context)
{
    sr_tls.tick_depth++;
    enum sr_tick_origin origin = sr_tick_origin_of(info);
    sr_handler *handler = NULL;
    if (origin == SR_NO_TICK)
        handler = prepare_for_program(info, context);
    else
        run_tick(context, origin);
    if (handler)
        handler(number, info, context);
    else
        sr_tls.tick_depth--;
}

void sr_tick_signal_init(void (*handler)(void *tick))
{
    tick_handler = handler;
    sr_tick_entry = sr_on_tick_signal;
}

bool sr_tick_signal_is_installed(int number)
{
    struct sr_action action = {0};
    return sr_tick_signal_is_taken(number) && sr_kernel_action(number, NULL, &action) == 0 &&
           action.handler == sr_on_tick_signal;
}

bool sr_tick_signal_take(int number)
{
    struct sr_action action = {0};
    if (sr_relay_exchange(number, NULL, &action, sr_kernel_action) != 0)
        return false;
    if (action.handler == sr_on_tick_signal)
        return true;
    if (number == SIGTRAP) {
        wants_sigtrap = true;
        if (action.handler)
            return false;
    }
    remember(number, &action);
    shared(number)->is_taken = true;
    return install(number, NULL) == 0;
}

/* Another thread may set an action between our looking and our writing; its own then stands. */
static void install_if_ours(int number)
{
    struct sr_action action = {0}, displaced = {0};
    unsigned changes_before = trap_signal.begun;
    if (!sr_tick_signal_is_installed(number) || install(number, &action) != 0 ||
        action.handler == sr_on_tick_signal)
        return;
    if (number == SR_TIMER_SIGNAL) {
        remember(number, &action);
        return;
    }
    sr_handler *expected = sr_on_tick_signal;
    while (sr_kernel_action(number, &action, &displaced) == 0 && displaced.handler != expected) {
        expected = action.handler;
        action = displaced;
    }
    if (trap_signal.is_taken && trap_signal.begun != changes_before) /* it has been reset since */
        install(number, NULL);
}

/* Another thread may be installing an older mask meanwhile, and then comes round again. */
static void apply_held_signals(void)
{
    uint64_t installed;
    do {
        installed = held_signals;
        install_if_ours(SR_TIMER_SIGNAL);
        install_if_ours(SIGTRAP);
    } while (installed != held_signals);
}

/* Returns whether that has changed anything. */
static bool hold_if_missed(int number)
{
    uint64_t bit = SR_SIGNAL_BIT(number);
    return sr_relay_may_miss(number) ? !(atomic_fetch_or(&held_signals, bit) & bit)
                                     : atomic_fetch_and(&held_signals, ~bit) & bit;
}

void sr_tick_signal_review(void)
{
    bool has_changed = !atomic_exchange(&is_reviewed, true);
    for (int number = 1; number <= SR_LAST_SIGNAL; number++)
        has_changed |= hold_if_missed(number);
    if (has_changed)
        apply_held_signals();
}

void sr_tick_signal_note_action(int number)
{
    if (is_reviewed && !sr_in_vfork_child() && hold_if_missed(number))
        apply_held_signals();
}

/* The kernel keeps only the flags that it knows, and two signals cannot be blocked. */
static struct sr_action as_the_kernel_keeps(struct sr_action action)
{
    const unsigned long expose_tag_bits = 0x800;
    action.flags &= SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART |
                    SA_NODEFER | SA_RESETHAND | SR_RESTORER_FLAG | expose_tag_bits;
    action.mask &= ~(SR_SIGNAL_BIT(SIGKILL) | SR_SIGNAL_BIT(SIGSTOP));
    return action;
}

/* A program that has a use for SIGTRAP gets it back, and has only the timers' ticks meanwhile. */
static int give_sigtrap_back(const struct sr_action *action, struct sr_action *displaced,
                             sr_action_setter *set)
{
    remember(SIGTRAP, action); /* for the moment in which install_if_ours may displace it */
    trap_signal.is_taken = false;
    sr_tick_sources_drop_perf_events();
    return sr_relay_exchange(SIGTRAP, action, displaced, set);
}

static bool takes_sigtrap_again(int number, const struct sr_action *action)
{
    return number == SIGTRAP && wants_sigtrap && action && !action->handler && !sr_in_vfork_child();
}

int sr_signal_exchange(int number, const struct sr_action *action, struct sr_action *old,
                       sr_action_setter *set)
{
    if (!sr_tick_signal_is_taken(number) && !takes_sigtrap_again(number, action)) {
        int failure = sr_relay_exchange(number, action, old, set);
        if (action && !failure)
            sr_tick_signal_note_action(number);
        return failure;
    }
    struct sr_action previous = program_action(number), displaced = {.handler = sr_on_tick_signal};
    int failure = 0;
    if (!action || sr_in_vfork_child()) {
        failure = sr_relay_exchange(number, action, &displaced, action ? set : sr_kernel_action);
    } else if (number == SIGTRAP && action->handler) {
        failure = give_sigtrap_back(action, &displaced, set);
    } else {
        struct sr_action kept = as_the_kernel_keeps(*action);
        sr_relay_exchange(number, NULL, &displaced, sr_kernel_action);
        remember(number, &kept);
        shared(number)->is_taken = true;
        install(number, NULL);
    }
    if (old)
        *old = displaced.handler == sr_on_tick_signal ? previous : displaced;
    return failure;
}

void sr_tick_signal_hand_over(void)
{
    if (!timer_signal.is_taken)
        return;
    if (!sr_in_vfork_child()) {
        uint64_t blocked = sr_kernel_mask(SIG_BLOCK, 0);
        if (blocked & SR_SIGNAL_BIT(SR_TIMER_SIGNAL))
            sr_tick_sources_drain(SR_TIMER_SIGNAL);
        if (trap_signal.is_taken && (blocked & SR_SIGNAL_BIT(SIGTRAP)))
            sr_tick_sources_drain(SIGTRAP);
    }
    struct sr_action own = program_action(SR_TIMER_SIGNAL);
    if (sr_is_ignored(&own) && sr_tick_signal_is_installed(SR_TIMER_SIGNAL))
        sr_kernel_action(SR_TIMER_SIGNAL, &own, NULL);
}

void sr_tick_signal_take_back(void)
{
    if (timer_signal.is_taken && !sr_in_vfork_child())
        sr_tick_signal_take(SR_TIMER_SIGNAL);
}

/* Ignoring a signal discards it in every thread where it is pending. The timers' stays ignored
 * unless glibc handles it, since the collector may yet send an invitation. */
static void give_up(int number)
{
    if (!sr_tick_signal_is_installed(number))
        return;
    struct sr_action own = program_action(number);
    sr_kernel_action(number, &(struct sr_action){.handler = (sr_handler *)(uintptr_t)SIG_IGN},
                     NULL);
    shared(number)->is_taken = false;
    if (number == SIGTRAP || sr_is_handled(&own))
        sr_kernel_action(number, &own, NULL);
}

void sr_tick_signal_give_up(void)
{
    wants_sigtrap = false;
    give_up(SIGTRAP);
    give_up(SR_TIMER_SIGNAL);
}
