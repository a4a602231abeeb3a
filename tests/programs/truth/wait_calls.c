/* Waits in every intercepted call, each from a function of its own, and reports each wait's length
 * under that function's name. */
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "tests/programs/truth/truth.h"

enum {
    ROUNDS = 5,
    WAIT_MS = 10
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_spinlock_t spinlock;
static pthread_barrier_t barrier;
static sem_t semaphore;
static uint32_t word = 2; /* as a contended mutex has it */
static int epoll;
static struct epoll_event ready;
static struct timespec length, real_end, monotonic_end;
static struct timeval short_length;

static pthread_t waiter, partner;
static pid_t waiter_tid;
static atomic_bool prepared, entering;

/* Returns some time after the waiter has begun to wait, however the two are scheduled. */
static void outlast_waiter(void)
{
    clockid_t clock;
    CHECK(pthread_getcpuclockid(waiter, &clock) == 0);
    prepared = true;
    while (!entering)
        nap(100 * US);
    for (int64_t spun = clock_ns(clock) + 2 * MS; !is_asleep(waiter_tid) && clock_ns(clock) < spun;)
        nap(100 * US);
    nap(WAIT_MS * MS);
}

#define PARTNER(name, before, after)                                                               \
    static void *name(void *unused)                                                                \
    {                                                                                              \
        (void)(before);                                                                            \
        outlast_waiter();                                                                          \
        (void)(after);                                                                             \
        return unused;                                                                             \
    }

PARTNER(hold_mutex, pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex))
PARTNER(hold_rwlock, pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock))
PARTNER(hold_spinlock, pthread_spin_lock(&spinlock), pthread_spin_unlock(&spinlock))
PARTNER(wake_futex, 0, syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1))
PARTNER(signal_condition, 0, pthread_cond_signal(&condition))
PARTNER(post, 0, sem_post(&semaphore))
PARTNER(reach_barrier, 0, pthread_barrier_wait(&barrier))
PARTNER(just_end, 0, 0)

static void prepare(void *(*run_partner)(void *))
{
    prepared = entering = false;
    length = timespec_of(WAIT_MS * MS);
    short_length = (struct timeval){0, WAIT_MS * US};
    real_end = deadline_in(CLOCK_REALTIME, 60 * SECOND);
    monotonic_end = deadline_in(CLOCK_MONOTONIC, 60 * SECOND);
    if (run_partner) {
        partner = start_thread(run_partner, NULL);
        while (!prepared)
            nap(100 * US);
    }
    entering = true;
}

static void finish(void *(*run_partner)(void *))
{
    if (run_partner == hold_mutex)
        pthread_mutex_unlock(&mutex);
    if (run_partner == hold_rwlock)
        pthread_rwlock_unlock(&rwlock);
    if (run_partner == hold_spinlock)
        pthread_spin_unlock(&spinlock);
    if (run_partner && run_partner != just_end)
        join_thread(partner);
}

/* X(call, the partner that ends the wait, arguments...) */
#define LOCKS(X)                                                                                   \
    X(pthread_mutex_lock, hold_mutex, &mutex)                                                      \
    X(pthread_mutex_timedlock, hold_mutex, &mutex, &real_end)                                      \
    X(pthread_mutex_clocklock, hold_mutex, &mutex, CLOCK_MONOTONIC, &monotonic_end)                \
    X(pthread_rwlock_rdlock, hold_rwlock, &rwlock)                                                 \
    X(pthread_rwlock_wrlock, hold_rwlock, &rwlock)                                                 \
    X(pthread_rwlock_timedrdlock, hold_rwlock, &rwlock, &real_end)                                 \
    X(pthread_rwlock_timedwrlock, hold_rwlock, &rwlock, &real_end)                                 \
    X(pthread_rwlock_clockrdlock, hold_rwlock, &rwlock, CLOCK_MONOTONIC, &monotonic_end)           \
    X(pthread_rwlock_clockwrlock, hold_rwlock, &rwlock, CLOCK_MONOTONIC, &monotonic_end)           \
    X(pthread_spin_lock, hold_spinlock, &spinlock)                                                 \
    X(syscall, wake_futex, SYS_futex, &word, FUTEX_WAIT_PRIVATE, 2, NULL)

#define BLOCKS(X)                                                                                  \
    X(pthread_cond_wait, signal_condition, &condition, &mutex)                                     \
    X(pthread_cond_timedwait, signal_condition, &condition, &mutex, &real_end)                     \
    X(pthread_cond_clockwait, signal_condition, &condition, &mutex, CLOCK_REALTIME, &real_end)     \
    X(sem_wait, post, &semaphore)                                                                  \
    X(sem_timedwait, post, &semaphore, &real_end)                                                  \
    X(sem_clockwait, post, &semaphore, CLOCK_MONOTONIC, &monotonic_end)                            \
    X(pthread_barrier_wait, reach_barrier, &barrier)                                               \
    X(pthread_join, just_end, partner, NULL)                                                       \
    X(pthread_timedjoin_np, just_end, partner, NULL, &real_end)                                    \
    X(pthread_clockjoin_np, just_end, partner, NULL, CLOCK_MONOTONIC, &monotonic_end)              \
    X(nanosleep, NULL, &length, NULL)                                                              \
    X(clock_nanosleep, NULL, CLOCK_MONOTONIC, 0, &length, NULL)                                    \
    X(usleep, NULL, WAIT_MS * 1000)                                                                \
    X(poll, NULL, NULL, 0, WAIT_MS)                                                                \
    X(ppoll, NULL, NULL, 0, &length, NULL)                                                         \
    X(select, NULL, 0, NULL, NULL, NULL, &short_length)                                            \
    X(pselect, NULL, 0, NULL, NULL, NULL, &length, NULL)                                           \
    X(epoll_wait, NULL, epoll, &ready, 1, WAIT_MS)                                                 \
    X(epoll_pwait, NULL, epoll, &ready, 1, WAIT_MS, NULL)                                          \
    X(epoll_pwait2, NULL, epoll, &ready, 1, &length, NULL)

#define DEFINE(call, run_partner, ...)                                                             \
    NAMED long in_##call(void)                                                                     \
    {                                                                                              \
        return call(__VA_ARGS__);                                                                  \
    }
LOCKS(DEFINE)
BLOCKS(DEFINE)

static void measure(const char *name, long (*call)(void), void *(*run_partner)(void *))
{
    for (int i = 0; i < ROUNDS; i++) {
        prepare(run_partner);
        int64_t start = now_ns();
        long result = call();
        fact(name, now_ns() - start);
        CHECK(result == 0 ||
              (call == in_pthread_barrier_wait && result == PTHREAD_BARRIER_SERIAL_THREAD));
        finish(run_partner);
    }
}

#define MEASURE(call, run_partner, ...) measure("in_" #call, in_##call, run_partner);

static void set_up(void)
{
    waiter = pthread_self();
    waiter_tid = gettid();
    epoll = epoll_create1(0);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
}

static void locks(void)
{
    set_up();
    LOCKS(MEASURE)
}

static void blocks(void)
{
    set_up();
    pthread_mutex_lock(&mutex);
    BLOCKS(MEASURE)
}

static void uncontended(void)
{
    set_up();
    prepare(NULL);
    for (int i = 0; i < 100000; i++) {
        CHECK(in_pthread_mutex_lock() == 0 && pthread_mutex_unlock(&mutex) == 0);
        CHECK(in_pthread_mutex_timedlock() == 0 && pthread_mutex_unlock(&mutex) == 0);
        CHECK(in_pthread_rwlock_wrlock() == 0 && pthread_rwlock_unlock(&rwlock) == 0);
        CHECK(in_pthread_rwlock_rdlock() == 0 && in_pthread_rwlock_timedrdlock() == 0);
        CHECK(pthread_rwlock_unlock(&rwlock) == 0);
        CHECK(pthread_rwlock_unlock(&rwlock) == 0);
        CHECK(in_pthread_spin_lock() == 0 && pthread_spin_unlock(&spinlock) == 0);
        CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1) == 0);
    }
    witness();
}

MAIN(SCENARIO(locks), SCENARIO(blocks), SCENARIO(uncontended))
