/* Signals that arrive in the same instant as a tick. System calls that the recorder cannot see hold
 * the tick back until that instant. */
#include <poll.h>
#include <setjmp.h>
#include <sys/epoll.h>

#include "tests/programs/hosts/filters.h"

#define TICK_SIGNAL 32
#define ROUNDS 3

static void mask_unseen(int how, unsigned long long bits)
{
    CHECK(sr_syscall(SYS_rt_sigprocmask, how, (long)&bits, 0, sizeof bits, 0, 0) == 0);
}

/* Its signal must be blocked. */
static void work_until_a_tick_is_pending(void)
{
    unsigned long long pending = 0;
    for (int64_t end = thread_cpu_ns() + 5 * TICK_NS;
         !(pending & bit_of(TICK_SIGNAL)) && thread_cpu_ns() < end;)
        CHECK(sr_syscall(SYS_rt_sigpending, (long)&pending, sizeof pending, 0, 0, 0, 0) == 0);
}

static volatile unsigned long long handled, handlers_mask;

static void note_signal(int number)
{
    handled |= bit_of(number);
    handlers_mask = blocked_signals();
}

static void let_in_with_a_tick(unsigned long long signals)
{
    set_handler(SIGUSR1, note_signal, 0);
    set_handler(SIGUSR2, note_signal, 0);
    for (int i = 0; i < ROUNDS; i++) {
        handled = 0;
        mask_unseen(SIG_SETMASK, signals | bit_of(TICK_SIGNAL));
        for (int number = next_signal(0); number; number = next_signal(number))
            if (signals & bit_of(number))
                CHECK(kill(getpid(), number) == 0);
        work_until_a_tick_is_pending();
        mask_unseen(SIG_SETMASK, NO_SIGNALS);
        say("handled %llx", handled);
    }
}

static void one_signal(void)
{
    let_in_with_a_tick(bit_of(SIGUSR1));
}

static void two_signals(void)
{
    let_in_with_a_tick(bit_of(SIGUSR1) | bit_of(SIGUSR2));
}

static void set_handler_unseen(int number, void (*handler)(int))
{
    struct {
        void (*handler)(int);
        unsigned long flags, restorer;
        unsigned long long mask;
    } action;
    set_handler(number, SIG_IGN, 0); /* for the C library's restorer */
    CHECK(sr_syscall(SYS_rt_sigaction, number, 0, (long)&action, sizeof action.mask, 0, 0) == 0);
    action.handler = handler;
    action.mask = bit_of(TICK_SIGNAL) | bit_of(SIGUSR1);
    CHECK(sr_syscall(SYS_rt_sigaction, number, (long)&action, 0, sizeof action.mask, 0, 0) == 0);
}

static void leave_a_tick_and_a_signal(int number)
{
    (void)number;
    work_until_a_tick_is_pending();
    CHECK(kill(getpid(), SIGUSR1) == 0);
}

static void make_pending(int number)
{
    set_blocked(bit_of(number));
    CHECK(raise(number) == 0);
}

/* The next call whose mask lets SIGALRM in fails. Just after that, a tick and SIGUSR1 arrive. */
static void prepare_interruption(void)
{
    set_handler(SIGUSR1, note_signal, 0);
    set_handler_unseen(SIGALRM, leave_a_tick_and_a_signal);
    make_pending(SIGALRM);
}

static void wait_without_sighup(void)
{
    sigset_t mask = set_of(bit_of(SIGHUP));
    CHECK(ppoll(NULL, 0, NULL, &mask) == -1 && errno == EINTR);
}

/* No earlier call's mask may reach this handler. */
static void interrupt_unseen_call(void)
{
    unsigned long long mask = NO_SIGNALS;
    prepare_interruption();
    CHECK(sr_syscall(SYS_rt_sigsuspend, (long)&mask, sizeof mask, 0, 0, 0, 0) == -EINTR);
    say("handled %llx under %llx", handled, handlers_mask);
}

static sigjmp_buf before_the_call;

static void jump_back(int number)
{
    siglongjmp(before_the_call, number);
}

static void after_a_jump(void)
{
    set_handler_unseen(SIGUSR2, jump_back);
    make_pending(SIGUSR2);
    if (!sigsetjmp(before_the_call, true))
        wait_without_sighup();
    interrupt_unseen_call();
}

static void clean_up(void *unused)
{
    (void)unused;
    interrupt_unseen_call();
}

static void *be_cancelled(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    CHECK(pthread_cancel(pthread_self()) == 0);
    wait_without_sighup();
    pthread_cleanup_pop(false);
    return unused;
}

static void after_cancelling(void)
{
    set_blocked(ALL_SIGNALS);
    run_threads(1, be_cancelled);
}

static void when_actions_cannot_be_read(void)
{
    prepare_interruption();
    install_unseen(CALLS(SYS_rt_sigaction), SECCOMP_RET_ERRNO | EPERM);
    wait_without_sighup();
    say("handled %llx under %llx", handled, handlers_mask);
}

/* A tick blocks SIGTRAP, and its return puts back the thread's mask, which does too. */
static void sigtrap_ends_epoll(void)
{
    struct epoll_event event;
    sigset_t mask = set_of(NO_SIGNALS);
    int epoll = epoll_create1(0);
    set_handler(SIGTRAP, note_signal, 0);
    for (int is_raw = 0; is_raw < 2; is_raw++) {
        handled = 0;
        mask_unseen(SIG_SETMASK, bit_of(SIGTRAP) | bit_of(TICK_SIGNAL));
        CHECK(kill(getpid(), SIGTRAP) == 0);
        work_until_a_tick_is_pending();
        long result = is_raw ? syscall(SYS_epoll_pwait, epoll, &event, 1, -1, &mask, sizeof handled)
                             : epoll_pwait(epoll, &event, 1, -1, &mask);
        CHECK(result == -1 && errno == EINTR);
        say("handled %llx", handled);
        mask_unseen(SIG_SETMASK, NO_SIGNALS);
    }
}

/* The number sits in the register that would hold a call's result. */
static void eintr_by_chance(void)
{
    for (int64_t end = thread_cpu_ns() + 5 * TICK_NS; thread_cpu_ns() < end;)
        for (int i = 0; i < 1000000; i++) {
            register long result __asm__(RESULT_REGISTER) = -EINTR;
            __asm__ volatile("" : : "r"(result));
        }
    say("worked");
}

MAIN(SCENARIO(sigtrap_ends_epoll), SCENARIO(eintr_by_chance), SCENARIO(one_signal),
     SCENARIO(two_signals), SCENARIO(after_a_jump), SCENARIO(after_cancelling),
     SCENARIO(when_actions_cannot_be_read))
