/* The corners of the pthread calls that the recorder stands in front of. */
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "tests/programs/truth/truth.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static _Atomic pid_t waiter;
static int cleanups;

static void await_sleep(void)
{
    while (!waiter || !is_asleep(waiter))
        nap(200 * US);
    waiter = 0;
}

static void unlock_and_count(void *unused)
{
    (void)unused;
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY && pthread_mutex_unlock(&mutex) == 0);
    cleanups++;
}

static pthread_t main_thread;

NAMED void *wait_until_cancelled(void *way)
{
    sem_t empty;
    sem_init(&empty, 0, 0);
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock_and_count, NULL);
    waiter = gettid();
    switch ((size_t)way) {
    case 0:
        pthread_cond_wait(&condition, &mutex);
        break;
    case 1:
        sem_wait(&empty);
        break;
    case 2:
        poll(NULL, 0, -1);
        break;
    case 3:
        pthread_join(main_thread, NULL);
        break;
    default:
        sleep(1000);
    }
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancelled_in_waits(void)
{
    main_thread = pthread_self();
    for (size_t way = 0; way < 5; way++) {
        int64_t start = now_ns();
        pthread_t thread = start_thread(wait_until_cancelled, (void *)way);
        await_sleep();
        fact("at_least", nap(20 * MS));
        CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
        fact("at_most", now_ns() - start);
    }
    observe("cleanups", cleanups);
    witness();
    nap(300 * MS);
}

/* None of these calls is a cancellation point, and the recorder must not make one of them. */
static void *pass_no_cancellation_point(void *unused)
{
    CHECK(pthread_cancel(pthread_self()) == 0);
    free(keep(malloc(32 * MIB)));
    pthread_mutex_lock(&mutex);
    spin(20 * MS);
    pthread_mutex_unlock(&mutex);
    return unused;
}

/* But sem_wait is one, even if it need not wait. */
static void *take_ready_semaphore(void *unused)
{
    sem_t ready;
    sem_init(&ready, 0, 1);
    CHECK(pthread_cancel(pthread_self()) == 0);
    sem_wait(&ready);
    return unused;
}

static void cancellation_pending(void)
{
    CHECK(join_thread(start_thread(pass_no_cancellation_point, NULL)) == NULL);
    CHECK(join_thread(start_thread(take_ready_semaphore, NULL)) == PTHREAD_CANCELED);
    witness();
}

static void make_mutex(int type, int robustness, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    CHECK(pthread_mutex_init(&mutex, &attributes) == 0);
}

static atomic_bool locked;

static void *die_holding(void *until_awaited)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
    locked = true;
    if (until_awaited)
        await_sleep();
    return NULL;
}

static void *time_out(void *unused)
{
    struct timespec soon = deadline_in(CLOCK_REALTIME, 5 * MS), invalid = {0, -1};
    observe("timed out", pthread_mutex_timedlock(&mutex, &soon));
    observe("invalid time", pthread_mutex_timedlock(&mutex, &invalid));
    observe("invalid clock", pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &soon));
    return unused;
}

static void robust_mutex(int protocol)
{
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, protocol);
    join_thread(start_thread(die_holding, NULL));
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);

    locked = false;
    pthread_t holder = start_thread(die_holding, &holder);
    while (!locked)
        nap(200 * US);
    waiter = gettid();
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
    join_thread(holder);
    for (int i = 0; i < 3; i++)
        observe("not recoverable", pthread_mutex_lock(&mutex));
}

static void mutex_types(void)
{
    struct timespec past = {0, 0};
    robust_mutex(PTHREAD_PRIO_NONE);
    robust_mutex(PTHREAD_PRIO_INHERIT);

    make_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_timedlock(&mutex, &past) == 0);
    run_threads(1, time_out);
    for (int i = 0; i < 3; i++)
        observe("recursive unlock", pthread_mutex_unlock(&mutex));

    make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    observe("free, invalid clock", pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &past));
    CHECK(pthread_mutex_lock(&mutex) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK);
    witness();
}

static void rwlock_results(void)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    struct timespec past = {0, 0}, invalid = {0, -1};
    observe("free, invalid time", pthread_rwlock_timedrdlock(&lock, &invalid));
    observe("free, invalid time", pthread_rwlock_timedwrlock(&lock, &invalid));
    observe("free, invalid clock", pthread_rwlock_clockwrlock(&lock, CLOCK_TAI, &past));
    CHECK(pthread_rwlock_trywrlock(&lock) == 0);
    observe("read own write lock", pthread_rwlock_rdlock(&lock));
    observe("write own write lock", pthread_rwlock_wrlock(&lock));
    CHECK(pthread_rwlock_unlock(&lock) == 0 && pthread_rwlock_rdlock(&lock) == 0);
    observe("upgrade", pthread_rwlock_timedwrlock(&lock, &past));
    const struct timespec *volatile none = NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): glibc takes it */
    observe("no deadline", pthread_rwlock_timedrdlock(&lock, none));
    witness();
}

/* Before glibc 2.3.2 a condition variable was one pointer, and programs built then still run. */
int old_init(void **condition, const void *attributes);
int old_signal(void **condition);
int old_wait(void **condition, pthread_mutex_t *mutex);
int old_timedwait(void **condition, pthread_mutex_t *mutex, const struct timespec *deadline);
#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#define FIRST_SIZE 1
#else /* a processor that came later, whose first version is today's */
#define FIRST_VERSION "GLIBC_2.17"
#define FIRST_SIZE (sizeof(pthread_cond_t) / sizeof(void *))
#endif
__asm__(".symver old_init, pthread_cond_init@" FIRST_VERSION "\n"
        ".symver old_signal, pthread_cond_signal@" FIRST_VERSION "\n"
        ".symver old_wait, pthread_cond_wait@" FIRST_VERSION "\n"
        ".symver old_timedwait, pthread_cond_timedwait@" FIRST_VERSION);

static void *old_condition[8];

static void *signal_both(void *unused)
{
    await_sleep();
    nap(5 * MS);
    CHECK(old_signal(old_condition) == 0);
    await_sleep();
    nap(5 * MS);
    CHECK(pthread_cond_signal(&condition) == 0);
    return unused;
}

NAMED void wait_in_old_version(void)
{
    struct timespec soon = deadline_in(CLOCK_REALTIME, 5 * MS);
    CHECK(old_timedwait(old_condition, &mutex, &soon) == ETIMEDOUT);
    waiter = gettid();
    CHECK(old_wait(old_condition, &mutex) == 0);
}

NAMED void wait_in_new_version(void)
{
    struct timespec soon = deadline_in(CLOCK_REALTIME, 5 * MS);
    CHECK(pthread_cond_timedwait(&condition, &mutex, &soon) == ETIMEDOUT);
    waiter = gettid();
    CHECK(pthread_cond_wait(&condition, &mutex) == 0);
}

static void condition_versions(void)
{
    pthread_t signaller = start_thread(signal_both, NULL);
    CHECK(old_init(old_condition, NULL) == 0 && pthread_mutex_lock(&mutex) == 0);
    wait_in_old_version();
    wait_in_new_version();
    join_thread(signaller);
    for (size_t i = FIRST_SIZE; i < COUNT(old_condition); i++)
        CHECK(old_condition[i] == NULL);
    witness();
}

MAIN(SCENARIO(cancelled_in_waits), SCENARIO(cancellation_pending), SCENARIO(mutex_types),
     SCENARIO(rwlock_results), SCENARIO(condition_versions))
