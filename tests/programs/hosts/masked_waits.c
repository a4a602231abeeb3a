/* Waits that bring a signal mask of their own, or that take signals without a handler. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

#include "tests/programs/hosts/sender.h"

/* What _FORTIFY_SOURCE turns ppoll into. */
int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                const sigset_t *mask, size_t size);

static sigset_t mask;
static const struct timespec *timeout;
static const struct timespec millisecond = {0, MS};
static int epoll, ends[2];
static struct pollfd readable;

static volatile sig_atomic_t caught;
static volatile unsigned long long blocked_in_handler;

static void note_signal(int number)
{
    (void)number;
    caught++;
    blocked_in_handler = blocked_signals();
}

static long by_ppoll(void)
{
    return ppoll(&readable, 1, timeout, &mask);
}

static long by_checked_ppoll(void)
{
    return __ppoll_chk(&readable, 1, timeout, &mask, sizeof readable);
}

static long by_pselect(void)
{
    fd_set files;
    FD_ZERO(&files);
    FD_SET(ends[0], &files);
    return pselect(ends[0] + 1, &files, NULL, NULL, timeout, &mask);
}

static long by_epoll_pwait(void)
{
    struct epoll_event event;
    return epoll_pwait(epoll, &event, 1, timeout ? 1 : -1, &mask);
}

static long by_epoll_pwait2(void)
{
    struct epoll_event event;
    return epoll_pwait2(epoll, &event, 1, timeout, &mask);
}

static long by_sigsuspend(void)
{
    return sigsuspend(&mask);
}

static const struct {
    const char *name;
    long (*call)(void);
} waits[] = {
    {"ppoll", by_ppoll},
    {"__ppoll_chk", by_checked_ppoll},
    {"pselect", by_pselect},
    {"epoll_pwait", by_epoll_pwait},
    {"epoll_pwait2", by_epoll_pwait2},
    {"sigsuspend", by_sigsuspend},
};

/* All but sigsuspend can end without a signal. */
#define TIMED_WAITS (COUNT(waits) - 1)

static void set_up(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    epoll = epoll_create1(0);
    CHECK(pipe(ends) == 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event) == 0);
    readable = (struct pollfd){ends[0], POLLIN, 0};
    handle_every_signal(note_signal, 0);
    signal(SIGCHLD, SIG_DFL);
}

static int to_send;

static void send_signal(void)
{
    CHECK(kill(sender.program, to_send) == 0);
}

/* Everything is blocked during the work, and nothing during the wait. */
static void nothing_ends_them_early(void)
{
    int rounds = atoi(arguments[2]), early;
    set_up();
    set_blocked(ALL_SIGNALS);
    mask = set_of(NO_SIGNALS);
    timeout = &millisecond;
    for (size_t i = 0; i < TIMED_WAITS; i++) {
        early = 0;
        for (int round = 0; round < rounds; round++) {
            work_briefly(400 * US);
            early += waits[i].call() != 0;
        }
        say("%s: %d early, %d caught", waits[i].name, early, caught);
    }

    to_send = SIGALRM;
    start_sender(send_signal);
    early = 0;
    for (int round = 0; round < 4 * rounds; round++) {
        caught = 0;
        CHECK(call_with_sender(by_sigsuspend) == EINTR);
        early += caught == 0;
    }
    stop_sender();
    say("sigsuspend: %d early", early);
    witness();
}

static void a_pending_signal_ends_them(void)
{
    set_up();
    set_handler(SIGCHLD, note_signal, 0);
    set_blocked(ALL_SIGNALS);
    for (size_t i = 0; i < COUNT(waits); i++) {
        for (int number = next_signal(0); number; number = next_signal(number)) {
            caught = 0;
            mask = set_of(~bit_of(number));
            CHECK((i % 2 ? raise(number) : kill(getpid(), number)) == 0);
            work_briefly(400 * US);
            int error = waits[i].call() < 0 ? errno : 0;
            say("%s, signal %d: errno %d, %d caught under %llx, then blocked %llx, pending %llx",
                waits[i].name, number, error, caught, blocked_in_handler, blocked_signals(),
                pending_signals());
        }
    }
    witness();
}

static void send_signals_then_data(void)
{
    for (to_send = next_signal(0); to_send; to_send = next_signal(to_send))
        send_signal();
    if (wait_for_state('S'))
        CHECK(write(ends[1], "", 1) == 1);
}

/* Nothing is blocked during the work, and everything during the wait. */
static void their_mask_holds_signals_back(void)
{
    char byte;
    set_up();
    mask = set_of(ALL_SIGNALS);
    start_sender(send_signals_then_data);
    for (size_t i = 0; i < TIMED_WAITS; i++) {
        caught = 0;
        spin(TICK_NS);
        int error = call_with_sender(waits[i].call);
        say("%s: errno %d, %d caught, then blocked %llx", waits[i].name, error, caught,
            blocked_signals());
        CHECK(error != 0 || read(ends[0], &byte, 1) == 1);
    }
    stop_sender();
    witness();
}

static siginfo_t taken;
static int queue;

static long by_sigwait(void)
{
    return sigwait(&mask, &taken.si_signo) == 0 ? 0 : -1;
}

static long by_sigwaitinfo(void)
{
    return sigwaitinfo(&mask, &taken);
}

static long by_sigtimedwait(void)
{
    struct timespec hour = {3600, 0};
    return sigtimedwait(&mask, &taken, &hour);
}

static long by_signalfd(void)
{
    struct signalfd_siginfo info;
    if (read(queue, &info, sizeof info) < 0)
        return -1;
    taken.si_signo = (int)info.ssi_signo;
    taken.si_code = info.ssi_code;
    taken.si_pid = (pid_t)info.ssi_pid;
    return 0;
}

static void send_next_signal(void)
{
    to_send = next_signal(to_send);
    send_signal();
}

static void take_every_signal(const char *name, long (*take)(void))
{
    struct timespec at_once = {0, 0};
    to_send = 0;
    start_sender(send_next_signal);
    for (int number = next_signal(0); number; number = next_signal(number)) {
        memset(&taken, 0, sizeof taken);
        int error = call_with_sender(take);
        say("%s, signal %d: errno %d, took %d with code %d, from the sender %d", name, number,
            error, taken.si_signo, taken.si_code, taken.si_pid == sender.pid);
    }
    stop_sender();
    CHECK(sigtimedwait(&mask, NULL, &at_once) == SIGCHLD);
}

static void only_real_signals_are_taken(void)
{
    int rounds = atoi(arguments[2]), from_wait = 0, from_queue = 0;
    set_blocked(ALL_SIGNALS);
    mask = set_of(ALL_SIGNALS);
    queue = signalfd(-1, &mask, 0);
    readable = (struct pollfd){queue, POLLIN, 0};
    for (int round = 0; round < rounds; round++) {
        work_briefly(400 * US);
        from_wait += sigtimedwait(&mask, NULL, &millisecond) != -1 || errno != EAGAIN;
        work_briefly(400 * US);
        from_queue += poll(&readable, 1, 1) != 0;
    }
    say("with nothing sent: sigtimedwait %d, signalfd %d", from_wait, from_queue);
    take_every_signal("sigwait", by_sigwait);
    take_every_signal("sigwaitinfo", by_sigwaitinfo);
    take_every_signal("sigtimedwait", by_sigtimedwait);
    take_every_signal("signalfd", by_signalfd);
    witness();
}

MAIN(SCENARIO(nothing_ends_them_early), SCENARIO(a_pending_signal_ends_them),
     SCENARIO(their_mask_holds_signals_back), SCENARIO(only_real_signals_are_taken))
