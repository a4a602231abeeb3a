/* Calls that the program's own signals interrupt, or do not. A tick that is pending as the thread
 * falls asleep must not change which. Each scenario takes a number of rounds. */
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/programs/hosts/sender.h"

#define BRIEF_NS MS

static int ends[2], listener, epoll;
static pid_t idle_child;
static struct sockaddr_un address;
static socklen_t address_size = sizeof address;
static struct {
    atomic_int word;
    sem_t semaphore;
} * shared;

/* Going through many descriptors keeps a call in the kernel for long before it sleeps. */
static struct pollfd quiet[512];

static void set_up(void)
{
    struct epoll_event readable = {.events = EPOLLIN};
    shared = map_shared(sizeof *shared);
    CHECK(pipe(ends) == 0 && sem_init(&shared->semaphore, 1, 0) == 0);
    epoll = epoll_create1(0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &readable) == 0);
    for (size_t i = 0; i < COUNT(quiet); i++)
        quiet[i] = (struct pollfd){ends[0], POLLIN, 0};

    address.sun_family = AF_UNIX;
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &address_size) == 0);
    CHECK(listen(listener, 1) == 0);
}

static long read_pipe(void)
{
    char byte;
    return read(ends[0], &byte, 1);
}

static void write_pipe(void)
{
    CHECK(write(ends[1], "", 1) == 1);
}

static long poll_pipe(void)
{
    return poll(quiet, COUNT(quiet), -1) < 0 ? -1 : read_pipe();
}

static long select_pipe(void)
{
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(ends[0], &readable);
    return select(ends[0] + 1, &readable, NULL, NULL, NULL) < 0 ? -1 : read_pipe();
}

static long epoll_pipe(void)
{
    struct epoll_event event;
    return epoll_wait(epoll, &event, 1, -1) < 0 ? -1 : read_pipe();
}

static long accept_client(void)
{
    int client = accept(listener, NULL, NULL);
    return client < 0 ? -1 : close(client);
}

static void connect_client(void)
{
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(client, (struct sockaddr *)&address, address_size) == 0 && close(client) == 0);
}

/* One child serves every round: it is stopped and continued in turn. */
static bool child_is_stopped;

static long wait_for_child(void)
{
    if (waitpid(idle_child, NULL, child_is_stopped ? WCONTINUED : WUNTRACED) < 0)
        return -1;
    child_is_stopped = !child_is_stopped;
    return 0;
}

static void change_child(void)
{
    CHECK(kill(idle_child, child_is_stopped ? SIGCONT : SIGSTOP) == 0);
}

static long wait_on_futex(void)
{
    if (syscall(SYS_futex, &shared->word, FUTEX_WAIT, 0, NULL) < 0 && errno != EAGAIN)
        return -1;
    shared->word = 0;
    return 0;
}

static long wait_long_on_futex(void)
{
    struct timespec hour = {3600, 0};
    if (syscall(SYS_futex, &shared->word, FUTEX_WAIT, 0, &hour) < 0 && errno != EAGAIN)
        return -1;
    shared->word = 0;
    return 0;
}

static void wake_futex(void)
{
    shared->word = 1;
    syscall(SYS_futex, &shared->word, FUTEX_WAKE, 1);
}

static long wait_on_semaphore(void)
{
    return sem_wait(&shared->semaphore);
}

static long wait_long_on_semaphore(void)
{
    struct timespec deadline = deadline_in(CLOCK_REALTIME, 3600 * SECOND);
    return sem_timedwait(&shared->semaphore, &deadline);
}

static void post_semaphore(void)
{
    CHECK(sem_post(&shared->semaphore) == 0);
}

static long sleep_briefly(void)
{
    struct timespec length = timespec_of(BRIEF_NS);
    int64_t start = now_ns();
    if (nanosleep(&length, NULL) < 0)
        return -1;
    CHECK(now_ns() - start >= BRIEF_NS);
    return 0;
}

static long poll_briefly(void)
{
    int64_t start = now_ns();
    if (poll(quiet, COUNT(quiet), BRIEF_NS / MS) < 0)
        return -1;
    CHECK(now_ns() - start >= BRIEF_NS);
    return 0;
}

/* `release` lets `wait` return. A wait without one ends by itself. */
struct call {
    const char *name;
    long (*wait)(void);
    void (*release)(void);
};

static const struct call *current;

static void count_interruptions(const struct call *call, void (*act)(void))
{
    int interrupted = 0, rounds = atoi(arguments[2]);
    current = call;
    start_sender(act);
    for (int i = 0; i < rounds; i++) {
        int error = call_with_sender(call->wait);
        CHECK(error == 0 || error == EINTR);
        interrupted += error == EINTR;
        if (error == EINTR && call->release)
            CHECK(call->wait() >= 0);
    }
    stop_sender();
    say("%s: EINTR in %d of %d", call->name, interrupted, rounds);
}

/* A call that is wrongly restarted then returns, and does not hang. */
static void release_in_handler(int number)
{
    (void)number;
    current->release();
}

static void send_alarm(void)
{
    CHECK(kill(sender.program, SIGALRM) == 0);
}

static void idle(void)
{
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    for (;;)
        pause();
}

static void meet_handler(int flags)
{
    static const struct call calls[] = {
        {"read", read_pipe, write_pipe},
        {"accept", accept_client, connect_client},
        {"waitpid", wait_for_child, change_child},
        {"futex", wait_on_futex, wake_futex},
        {"sem_wait", wait_on_semaphore, post_semaphore},
        {"poll", poll_pipe, write_pipe},
    };
    set_up();
    idle_child = start_child(idle);
    set_handler(SIGALRM, release_in_handler, flags);
    for (size_t i = 0; i < COUNT(calls); i++)
        count_interruptions(&calls[i], send_alarm);
    CHECK(kill(idle_child, SIGKILL) == 0 && wait_status(idle_child) == SIGKILL);
    witness();
}

static void handler_interrupts(void)
{
    meet_handler(0);
}

static void handler_restarts(void)
{
    meet_handler(SA_RESTART);
}

static void stop_and_continue(void)
{
    CHECK(kill(sender.program, SIGSTOP) == 0);
    while (program_state() != 'T')
        usleep(20);
    CHECK(kill(sender.program, SIGCONT) == 0);
    if (current->release) {
        wait_for_state('S');
        current->release();
    }
}

/* Of these, only epoll_wait fails with EINTR. */
static void stopped_and_continued(void)
{
    static const struct call calls[] = {
        {"nanosleep", sleep_briefly, NULL},
        {"timed poll", poll_briefly, NULL},
        {"poll", poll_pipe, write_pipe},
        {"select", select_pipe, write_pipe},
        {"read", read_pipe, write_pipe},
        {"futex", wait_on_futex, wake_futex},
        {"timed futex", wait_long_on_futex, wake_futex},
        {"sem_timedwait", wait_long_on_semaphore, post_semaphore},
        {"epoll_wait", epoll_pipe, write_pipe},
    };
    set_up();
    for (size_t i = 0; i < COUNT(calls); i++)
        count_interruptions(&calls[i], stop_and_continue);
    witness();
}

/* Some kernels raise a perf event's signal in the middle of a system call. */
static void no_handler(void)
{
    static char buffer[256 * KIB];
    struct epoll_event event;
    int zeros = open("/dev/zero", O_RDONLY), rounds = atoi(arguments[2]);
    int polls = 0, epolls = 0, sleeps = 0, reads = 0, randoms = 0;
    set_up();
    for (int i = 0; i < rounds; i++) {
        work_briefly(200 * US);
        polls += poll_briefly() < 0;
        epolls += epoll_wait(epoll, &event, 1, 1) < 0;
        sleeps += sleep_briefly() < 0;
        for (int j = 0; j < 10; j++)
            reads += read(zeros, buffer, sizeof buffer) != sizeof buffer;
        randoms += getrandom(buffer, sizeof buffer, 0) != sizeof buffer;
    }
    say("EINTR: poll %d, epoll_wait %d, nanosleep %d", polls, epolls, sleeps);
    say("short: read %d, getrandom %d", reads, randoms);
    witness();
}

static sigset_t handlers_mask;

static void note_mask(int number)
{
    (void)number;
    sigprocmask(SIG_BLOCK, NULL, &handlers_mask);
}

static long ppoll_without_sigusr2(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    return ppoll(quiet, COUNT(quiet), NULL, &mask);
}

static void send_sigusr1(void)
{
    CHECK(kill(sender.program, SIGUSR1) == 0);
}

/* The thread's own mask lets the signal in too, so it could be handled under either. */
static void handler_has_the_calls_mask(void)
{
    int wrong = 0;
    set_up();
    sigaddset(&handlers_mask, SIGHUP);
    CHECK(sigprocmask(SIG_SETMASK, &handlers_mask, NULL) == 0);
    start_sender(send_sigusr1);
    for (int i = 0; i < atoi(arguments[2]); i++) {
        struct sigaction action = {.sa_handler = note_mask,
                                   .sa_mask = set_of(bit_of(SIGTERM)),
                                   .sa_flags = i % 2 ? SA_NODEFER : 0};
        action.sa_flags |= i % 4 >= 2 ? (int)SA_RESETHAND : 0;
        CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
        CHECK(call_with_sender(ppoll_without_sigusr2) == EINTR);
        wrong += bits_of(&handlers_mask) !=
                 (bit_of(SIGUSR2) | bit_of(SIGTERM) | (i % 2 ? 0 : bit_of(SIGUSR1)));
    }
    stop_sender();
    note_mask(0);
    say("%d handlers had another mask; blocked afterwards: SIGHUP %d, SIGUSR2 %d", wrong,
        sigismember(&handlers_mask, SIGHUP), sigismember(&handlers_mask, SIGUSR2));
    witness();
}

MAIN(SCENARIO(handler_has_the_calls_mask), SCENARIO(handler_interrupts), SCENARIO(handler_restarts),
     SCENARIO(stopped_and_continued), SCENARIO(no_handler))
