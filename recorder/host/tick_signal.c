#include "recorder/host/tick_signal.h"

#include "recorder/host/relay.h"

/* The program's actions are written in turn, so that a handler never sees half of one. */
struct shared_signal {
    _Atomic bool is_taken;
    _Atomic unsigned begun, current;
    struct sr_action actions[4];
};

static struct shared_signal timer_signal, trap_signal;
static void (*tick_handler)(void *tick);
static _Atomic uint64_t bypassing_signals = UINT64_MAX; /* until the first review */

static sr_handler sr_on_tick_signal;

static struct shared_signal *shared(int number)
{
    return number == SIGTRAP ? &trap_signal : &timer_signal;
}

bool sr_tick_signal_is_taken(int number)
{
    return (number == SIGTRAP || number == SR_TIMER_SIGNAL) && shared(number)->is_taken;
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

/* An ignored SIGTRAP is left to the kernel, as a handler would interrupt calls. A perf event's tick
 * interrupts none, so there SA_RESTART is the program's to choose. */
static int install(int number, struct sr_action *old)
{
    struct sr_action own = program_action(number);
    if (number == SIGTRAP && sr_is_ignored(&own))
        return sr_kernel_action(number, &own, old);
    unsigned long restart =
        number == SIGTRAP && sr_is_handled(&own) ? own.flags & SA_RESTART : SA_RESTART;
    struct sr_action action = {sr_on_tick_signal,
                               SA_SIGINFO | SA_ONSTACK | SR_HAS_RESTORER | restart,
                               sr_return_from_signal, SR_TICK_MASK | bypassing_signals};
    return sr_kernel_action(number, &action, old);
}

/* Does what the kernel would have. Returns the handler to go on to, if there is one. */
__attribute__((noinline)) static sr_handler *prepare_for_program(siginfo_t *info,
                                                                 const ucontext_t *context)
{
    int number = info->si_signo;
    struct sr_action action = program_action(number);
    if (!sr_is_handled(&action)) {
        if (!action.handler && sr_kernel_action(number, &action, NULL) == 0)
            sr_signal_queue(info);
        return NULL;
    }
    sr_handler *handler = action.handler;
    if (action.flags & SA_RESETHAND) {
        action.handler = NULL;
        remember(number, &action);
    }
    uint64_t mask = sr_mask_of(&context->uc_sigmask) | action.mask |
                    (action.flags & SA_NODEFER ? 0 : SR_SIGNAL_BIT(number));
    sr_relay_note_handler(mask);
    sr_tls.tick_depth--;
    sr_kernel_mask(SIG_SETMASK, mask);
    return handler;
}

/* Ticks block SIGTRAP, so the relay cannot do this for it. */
static void settle_call_for_sigtrap(ucontext_t *context)
{
    uint64_t pending = 0;
    if (trap_signal.is_taken && sr_context_restarted_call(context) >= 0 &&
        sr_call(SYS_rt_sigpending, (long)&pending, SR_MASK_SIZE) == 0 &&
        (pending & ~sr_mask_of(&context->uc_sigmask) & SR_SIGNAL_BIT(SIGTRAP)))
        sr_relay_settle_call(context, program_action(SIGTRAP).flags);
}

__attribute__((noinline)) static void run_tick(ucontext_t *context, enum sr_tick_origin origin)
{
    struct sr_tick tick = {context, origin};
    struct sr_thread *thread = sr_tls.thread;
    uint8_t *stack = thread ? thread->signal_stack : NULL;
    sr_tls.ticks_taken++;
    if (thread)
        thread->is_in_tick = true;
    settle_call_for_sigtrap(context);
    if (stack && (uintptr_t)&tick - (uintptr_t)stack >= SR_SIGNAL_STACK_SIZE)
        sr_call_on_stack(&tick, tick_handler, stack + SR_SIGNAL_STACK_SIZE);
    else
        tick_handler(&tick);
    if (thread)
        thread->is_in_tick = false;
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
    struct sr_action action;
    return sr_tick_signal_is_taken(number) && sr_kernel_action(number, NULL, &action) == 0 &&
           action.handler == sr_on_tick_signal;
}

bool sr_tick_signal_take(int number)
{
    struct sr_action action;
    if (sr_relay_exchange(number, NULL, &action, sr_kernel_action) != 0)
        return false;
    if (action.handler == sr_on_tick_signal)
        return true;
    remember(number, &action);
    shared(number)->is_taken = true;
    return install(number, NULL) == 0;
}

void sr_tick_signal_review(void)
{
    uint64_t signals = sr_relay_bypassing_signals() & ~SR_TICK_MASK;
    if (atomic_exchange(&bypassing_signals, signals) == signals)
        return;
    if (sr_tick_signal_is_installed(SR_TIMER_SIGNAL))
        install(SR_TIMER_SIGNAL, NULL);
    if (sr_tick_signal_is_installed(SIGTRAP))
        install(SIGTRAP, NULL);
}

void sr_tick_signal_note_action(void)
{
    if (!sr_relay_is_on() && bypassing_signals != UINT64_MAX && !sr_in_vfork_child())
        sr_tick_signal_review();
}

/* The kernel keeps only the flags that it knows, and two signals cannot be blocked. */
static struct sr_action as_the_kernel_keeps(struct sr_action action)
{
    const unsigned long expose_tag_bits = 0x800;
    action.flags &= SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART |
                    SA_NODEFER | SA_RESETHAND | SR_HAS_RESTORER | expose_tag_bits;
    action.mask &= ~(SR_SIGNAL_BIT(SIGKILL) | SR_SIGNAL_BIT(SIGSTOP));
    return action;
}

int sr_signal_exchange(int number, const struct sr_action *action, struct sr_action *old,
                       sr_action_setter *set)
{
    if (!sr_tick_signal_is_taken(number)) {
        int failure = sr_relay_exchange(number, action, old, set);
        if (action)
            sr_tick_signal_note_action();
        return failure;
    }
    struct sr_action previous = program_action(number), displaced = {.handler = sr_on_tick_signal};
    if (!action) {
        sr_kernel_action(number, NULL, &displaced);
    } else if (sr_in_vfork_child()) {
        set(number, action, &displaced);
    } else {
        struct sr_action kept = as_the_kernel_keeps(*action);
        remember(number, &kept);
        install(number, &displaced);
    }
    if (old)
        *old = displaced.handler == sr_on_tick_signal ? previous : displaced;
    return 0;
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
    give_up(SIGTRAP);
    give_up(SR_TIMER_SIGNAL);
}
