/* Hosts that a sampling signal could disturb, or that could keep it from arriving. */
#include <poll.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "tests/programs/truth/truth.h"

/* Either may carry the recorder's ticks. */
static const int tick_signals[] = {SIGPROF, SIGTRAP};

static void *wait_without_retry(void *unused)
{
    static char buffer[MIB];
    struct epoll_event event;
    int epoll = epoll_create1(0), zeros = open("/dev/zero", O_RDONLY), pair[2];
    struct timeval brief = {0, 100};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief) == 0);
    for (int i = 0; i < 100; i++) {
        spin(100 * US);
        CHECK(poll(NULL, 0, 1) == 0 && epoll_wait(epoll, &event, 1, 1) == 0);
        for (int j = 0; j < 10; j++) {
            CHECK(read(zeros, buffer, sizeof buffer) == sizeof buffer);
            nap(US);
        }
        if (i % 10 == 0)
            CHECK(read(pair[0], buffer, 1) == -1 && errno == EAGAIN);
    }
    return unused;
}

static void no_retry(void)
{
    run_threads(4, wait_without_retry);
    witness();
}

static void errno_stays(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 1; i < 100; i++) {
        *(volatile int *)&errno = i;
        spin(MS);
        free(keep(malloc(64 * KIB)));
        pthread_mutex_lock(&mutex);
        nap(20 * US);
        pthread_mutex_unlock(&mutex);
        CHECK(*(volatile int *)&errno == i);
    }
    CHECK(select(-1, NULL, NULL, NULL, NULL) == -1 && errno == EINVAL);
    CHECK(syscall(SYS_close, -1) == -1 && errno == EBADF);
    witness();
}

static sigset_t block_everything(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    return all;
}

static void observe_mask(void)
{
    sigset_t blocked, pending;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigpending(&pending) == 0);
    for (size_t i = 0; i < COUNT(tick_signals); i++) {
        observe("blocked", sigismember(&blocked, tick_signals[i]));
        observe("pending", sigismember(&pending, tick_signals[i]));
    }
}

static void *work_then_terminate(void *unused)
{
    witness();
    observe_mask();
    CHECK(kill(getpid(), SIGTERM) == 0);
    return unused;
}

static void waits_for_sigterm(void)
{
    sigset_t all = block_everything();
    struct signalfd_siginfo delivered;
    int number;
    spin(20 * MS);
    pthread_t worker = start_thread(work_then_terminate, NULL);
    CHECK(sigwait(&all, &number) == 0);
    join_thread(worker);
    observe("sigwait", number);

    int queue = signalfd(-1, &all, 0);
    spin(20 * MS);
    worker = start_thread(work_then_terminate, NULL);
    CHECK(read(queue, &delivered, sizeof delivered) == sizeof delivered);
    join_thread(worker);
    observe("signalfd", delivered.ssi_signo);
}

static void blocks_everything(void)
{
    observe_mask();
    block_everything();
    witness();
    observe_mask();
}

/* No interposer sees this. */
static void set_mask_directly(uint64_t mask)
{
    CHECK(call_kernel(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask) == 0);
}

static void *spin_unseen(void *unused)
{
    set_mask_directly(UINT64_MAX);
    spin(200 * MS);
    return unused;
}

static void blocks_directly(void)
{
    run_threads(1, spin_unseen);
    witness();
    spin_unseen(NULL);
    report_cpu_account();
}

static volatile sig_atomic_t caught[NSIG];

static void count_signal(int number)
{
    caught[number]++;
}

#ifdef __aarch64__
static void count_breakpoint(int number, siginfo_t *info, void *context)
{
    count_signal(number);
    pass_breakpoint(info, context);
}
#endif

static void own_handlers(void)
{
    for (size_t i = 0; i < COUNT(tick_signals); i++) {
        struct sigaction before;
        CHECK(sigaction(tick_signals[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL);
        set_handler(tick_signals[i], count_signal, 0);
        CHECK(signal(tick_signals[i], count_signal) == count_signal);
    }
    witness();
    CHECK(caught[SIGPROF] == 0 && caught[SIGTRAP] == 0);
    CHECK(raise(SIGPROF) == 0 && caught[SIGPROF] == 1);
    CHECK(kill(getpid(), SIGTRAP) == 0 && caught[SIGTRAP] == 1);
#ifdef __aarch64__ /* where a plain handler would return to the breakpoint */
    struct sigaction passing = {.sa_sigaction = count_breakpoint, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGTRAP, &passing, NULL) == 0);
#endif
    hit_breakpoint();
    CHECK(caught[SIGTRAP] == 2);

    for (size_t i = 0; i < COUNT(tick_signals); i++) {
        struct sigaction after;
        set_handler(tick_signals[i], count_signal, (int)SA_RESETHAND);
        CHECK(raise(tick_signals[i]) == 0);
        CHECK(sigaction(tick_signals[i], NULL, &after) == 0 && after.sa_handler == SIG_DFL);
    }
    witness();
}

static void own_signal_while_blocked(void)
{
    sigset_t none, one;
    struct timespec at_once = {0, 0};
    sigemptyset(&none);
    for (size_t i = 0; i < COUNT(tick_signals); i++) {
        int number = tick_signals[i];
        set_handler(number, count_signal, 0);
        block_everything();
        CHECK(raise(number) == 0);
        spin(10 * MS);
        CHECK(caught[number] == 0);
        observe_mask();
        CHECK(pthread_sigmask(SIG_SETMASK, &none, NULL) == 0 && caught[number] == 1);

        block_everything();
        sigemptyset(&one);
        sigaddset(&one, number);
        CHECK(raise(number) == 0 && sigtimedwait(&one, NULL, &at_once) == number);
        CHECK(pthread_sigmask(SIG_SETMASK, &none, NULL) == 0 && caught[number] == 1);
    }
    witness();
}

/* A profiler of the host's own, at 100 Hz. */
static void own_profiler(void)
{
    struct itimerval period = {{0, 10000}, {0, 10000}};
    set_handler(SIGPROF, count_signal, SA_RESTART);
    CHECK(setitimer(ITIMER_PROF, &period, NULL) == 0);
    while (caught[SIGPROF] < 20)
        spin(MS);
    memset(&period, 0, sizeof period);
    CHECK(setitimer(ITIMER_PROF, &period, NULL) == 0);
    fact("cpu_for_20_ticks", thread_cpu_ns());
    witness();
}

static void resets_every_signal(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_IGN);
    CHECK(raise(SIGPROF) == 0 && raise(SIGTRAP) == 0);
    witness();
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    witness();
}

static sigjmp_buf escape;

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

NAMED void sleep_until_alarm(void)
{
    struct itimerval soon = {{0, 0}, {0, 2000}};
    CHECK(setitimer(ITIMER_REAL, &soon, NULL) == 0);
    nap(60 * SECOND);
}

/* The old way to put a timeout on a call: the intercepted wait never returns. */
static void jumps_out_of_waits(void)
{
    int64_t start = now_ns();
    set_handler(SIGALRM, jump_out, 0);
    for (volatile int i = 0; i < 20; i++)
        if (sigsetjmp(escape, 1) == 0)
            sleep_until_alarm();
    fact("sleep_until_alarm", now_ns() - start);
    witness();
    nap(500 * MS);
}

NAMED void work_in_handler(int number)
{
    caught[number]++;
    witness();
}

static void works_in_handler(void)
{
    set_handler(SIGUSR1, work_in_handler, 0);
    CHECK(raise(SIGUSR1) == 0 && caught[SIGUSR1] == 1);
}

MAIN(SCENARIO(no_retry), SCENARIO(errno_stays), SCENARIO(waits_for_sigterm),
     SCENARIO(blocks_everything), SCENARIO(blocks_directly), SCENARIO(own_handlers),
     SCENARIO(own_signal_while_blocked), SCENARIO(own_profiler), SCENARIO(resets_every_signal),
     SCENARIO(jumps_out_of_waits), SCENARIO(works_in_handler))
