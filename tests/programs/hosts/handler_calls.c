/* Every way in which the C library sets what a signal does, tried on every signal. */
#include "tests/programs/hosts/observe.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* The C library exports these, but its headers do not declare them. */
sighandler_t bsd_signal(int number, sighandler_t handler);
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    unsigned long long mask;
};

static volatile sig_atomic_t caught[NSIG];
static volatile unsigned long long blocked_in_handler;

static void note_signal(int number)
{
    caught[number]++;
    blocked_in_handler = blocked_signals();
}

static const char *name_of(sighandler_t handler)
{
    return handler == SIG_DFL       ? "default"
           : handler == SIG_IGN     ? "ignore"
           : handler == SIG_ERR     ? "error"
           : handler == note_signal ? "ours"
                                    : "unknown";
}

static sighandler_t by_sigaction(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_mask = set_of(bit_of(SIGUSR1))}, old;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

static sighandler_t by_sigaction_with_flags(int number, sighandler_t handler)
{
    struct sigaction old, action = {.sa_handler = handler,
                                    .sa_mask = set_of(ALL_SIGNALS),
                                    .sa_flags = (int)(SA_NODEFER | SA_RESETHAND | SA_ONSTACK)};
    sigdelset(&action.sa_mask, number);
    return __sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

static sighandler_t by_signal_then_siginterrupt(int number, sighandler_t handler)
{
    sighandler_t old = signal(number, handler);
    return siginterrupt(number, 1) == 0 ? old : SIG_ERR;
}

static sighandler_t by_siginterrupt_then_signal(int number, sighandler_t handler)
{
    return siginterrupt(number, 1) == 0 ? signal(number, handler) : SIG_ERR;
}

static sighandler_t by_sigignore(int number, sighandler_t handler)
{
    sighandler_t old = signal(number, handler == SIG_IGN ? SIG_DFL : handler);
    return handler != SIG_IGN || sigignore(number) == 0 ? old : SIG_ERR;
}

static struct kernel_action kernel_action_of(int number)
{
    struct kernel_action action;
    CHECK(syscall(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask) == 0);
    return action;
}

/* Has the C library's own code for returning from a handler. */
static struct kernel_action pattern;

static sighandler_t by_syscall(int number, sighandler_t handler)
{
    struct kernel_action action = pattern, old;
    action.handler = handler;
    long result = syscall(SYS_rt_sigaction, number, &action, &old, sizeof action.mask);
    return result == 0 ? old.handler : SIG_ERR;
}

static const struct way {
    const char *name;
    sighandler_t (*set)(int, sighandler_t);
} ways[] = {
    {"sigaction", by_sigaction},
    {"__sigaction", by_sigaction_with_flags},
    {"signal", signal},
    {"bsd_signal", bsd_signal},
    {"ssignal", ssignal},
    {"sysv_signal", sysv_signal},
    {"__sysv_signal", __sysv_signal},
    {"sigset", sigset},
    {"sigignore", by_sigignore},
    {"signal, siginterrupt", by_signal_then_siginterrupt},
    {"siginterrupt, signal", by_siginterrupt_then_signal},
    {"syscall", by_syscall},
};

static const struct way *way;

static void show_action(const char *when, int number)
{
    struct sigaction action;
    struct kernel_action raw = kernel_action_of(number);
    CHECK(sigaction(number, NULL, &action) == 0);
    say("%s, signal %d %s: %s, flags %x, mask %llx; by syscall %s, flags %lx, mask %llx", way->name,
        number, when, name_of(action.sa_handler), action.sa_flags, bits_of(&action.sa_mask),
        name_of(raw.handler), raw.flags, raw.mask);
}

static void set_all_and_work(sighandler_t handler)
{
    for (int number = next_signal(0); number; number = next_signal(number)) {
        sighandler_t old = way->set(number, handler);
        say("%s, signal %d: from %s to %s", way->name, number, name_of(old), name_of(handler));
    }
    spin(TICK_NS);
    for (int number = next_signal(0); number; number = next_signal(number))
        show_action("after work", number);
}

static void raise_all(void)
{
    for (int number = next_signal(0); number; number = next_signal(number)) {
        int before = caught[number];
        CHECK(raise(number) == 0);
        say("%s, signal %d raised: caught %d then %d, under %llx", way->name, number, before,
            caught[number], blocked_in_handler);
        show_action("after raise", number);
    }
}

static void try_way(void)
{
    static const int refused[] = {-1, 0, SIGKILL, NSIG};
    set_all_and_work(note_signal);
    raise_all();
    set_all_and_work(SIG_IGN);
    raise_all();
    set_all_and_work(SIG_DFL);
    for (size_t i = 0; i < COUNT(refused); i++) {
        errno = 0;
        const char *result = name_of(way->set(refused[i], note_signal));
        say("%s, signal %d: %s, errno %d", way->name, refused[i], result, errno);
    }
}

static void every_way(void)
{
    dump_no_core();
    set_handler(SIGUSR2, note_signal, 0);
    pattern = kernel_action_of(SIGUSR2);
    for (way = ways; way < ways + COUNT(ways); way++)
        run_apart(way->name, try_way);
    witness();
    report_cpu_account();
}

static void show_details(int number, siginfo_t *info, void *context)
{
    bool has_value = info->si_code == SI_QUEUE || info->si_code == SI_TIMER;
    bool has_sender = info->si_code <= 0 && info->si_code != SI_TIMER;
    say("signal %d: number %d, code %d, value %d, own %d, interrupted under %llx", number,
        info->si_signo, info->si_code, has_value ? info->si_value.sival_int : 0,
        has_sender && info->si_pid == getpid(), bits_of(&((ucontext_t *)context)->uc_sigmask));
    caught[number]++;
    pass_breakpoint(info, context);
}

static void send_by_cpu_timer(int number)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec soon = {.it_value = {0, 1}};
    timer_t timer;
    event.sigev_value.sival_int = 2000 + number;
    caught[number] = 0;
    CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &soon, NULL) == 0);
    for (int i = 0; i < 20000 && !caught[number]; i++)
        spin(100 * US);
    CHECK(timer_delete(timer) == 0);
}

static void every_sender(void)
{
    struct sigaction action = {.sa_sigaction = show_details, .sa_flags = SA_SIGINFO};
    for (int number = next_signal(0); number; number = next_signal(number)) {
        union sigval value = {.sival_int = 1000 + number};
        CHECK(sigaction(number, &action, NULL) == 0);
        work_briefly(400 * US);
        CHECK(raise(number) == 0 && kill(getpid(), number) == 0);
        CHECK(sigqueue(getpid(), number, value) == 0);
        CHECK(pthread_sigqueue(pthread_self(), number, value) == 0);
        send_by_cpu_timer(number);
    }
    hit_breakpoint();
    witness();
    report_cpu_account();
}

static int fatal_signal;

static void raise_with_default_action(void)
{
    work_briefly(400 * US);
    raise(fatal_signal);
}

static void unblock_with_default_action(void)
{
    set_blocked(ALL_SIGNALS);
    raise(fatal_signal);
    work_briefly(400 * US);
    say("signal %d: pending %llx", fatal_signal, pending_signals());
    set_blocked(NO_SIGNALS);
}

static void breakpoint_while_blocked(void)
{
    set_handler(SIGTRAP, note_signal, 0);
    set_blocked(ALL_SIGNALS);
    hit_breakpoint();
}

static void breakpoint_while_ignored(void)
{
    signal(SIGTRAP, SIG_IGN);
    hit_breakpoint();
}

static void default_actions(void)
{
    dump_no_core();
    for (fatal_signal = next_signal(0); fatal_signal; fatal_signal = next_signal(fatal_signal)) {
        if (fatal_signal == SIGTSTP || fatal_signal == SIGTTIN || fatal_signal == SIGTTOU)
            continue;
        say("signal %d: status %#x when raised", fatal_signal,
            wait_status(start_child(raise_with_default_action)));
        say("signal %d: status %#x when unblocked", fatal_signal,
            wait_status(start_child(unblock_with_default_action)));
    }
    run_apart("breakpoint", hit_breakpoint);
    run_apart("breakpoint while blocked", breakpoint_while_blocked);
    run_apart("breakpoint while ignored", breakpoint_while_ignored);
    witness();
}

MAIN(SCENARIO(every_way), SCENARIO(every_sender), SCENARIO(default_actions))
