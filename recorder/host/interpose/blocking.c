/* The `block` kind: waits for other threads. Sleeps and polls are in sleeps.c. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "recorder/host/interpose/locks.h"
#include "recorder/host/interpose/restart.h"

static inline void before_release(const void *mutex, const struct sr_open_wait *wait)
{
    if (sr_records(RECORD_HOLDER))
        sr_release_in_wait(mutex, &wait->caller, wait->is_recorded);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` cannot take them */
#define BLOCKING(name, parameters, arguments)                                                      \
    SR_DECLARE_NEXT(name);                                                                         \
    SR_EXPORT int name parameters                                                                  \
    {                                                                                              \
        if (!sr_records(RECORD_BLOCK))                                                             \
            return SR_NEXT(name) arguments;                                                        \
        return SR_WAITING(WAIT_BLOCK, SR_NEXT(name) arguments);                                    \
    }

/* For a call that releases its parameter `mutex` while it waits. */
#define RELEASING_AS(name, parameters, arguments)                                                  \
    SR_EXPORT int name parameters                                                                  \
    {                                                                                              \
        if (!sr_records(RECORD_BLOCK | RECORD_HOLDER))                                             \
            return SR_NEXT(name) arguments;                                                        \
        return SR_WAITING_AS(sr_records(RECORD_BLOCK), WAIT_BLOCK, false, mutex,                   \
                             (before_release(mutex, &wait), SR_NEXT(name) arguments));             \
    }

#define RELEASING(name, parameters, arguments)                                                     \
    SR_DECLARE_NEXT(name);                                                                         \
    RELEASING_AS(name, parameters, arguments)

/* The first pthread_cond_t had another layout, so each version must reach its own successor. */
#define VERSIONED(name, symbol, at, version, parameters, arguments)                                \
    SR_NEXT_ENTRY(next_##name, symbol, version);                                                   \
    __asm__(".symver " #name "," symbol at version ",remove");                                     \
    RELEASING_AS(name, parameters, arguments)

#ifdef SR_OLD_COND_VERSION
#define CONDITION_WAIT(name, parameters, arguments)                                                \
    VERSIONED(sr_old_##name, #name, "@", SR_OLD_COND_VERSION, parameters, arguments)               \
    VERSIONED(sr_new_##name, #name, "@@", SR_COND_VERSION, parameters, arguments)
#else
#define CONDITION_WAIT RELEASING
#endif

SR_DECLARE_NEXT(sem_trywait);

/* As sem_wait when it need not wait, which is a cancellation point all the same. */
static bool take_if_posted(sem_t *semaphore)
{
    pthread_testcancel();
    int saved_errno = errno;
    bool taken = SR_NEXT(sem_trywait)(semaphore) == 0;
    errno = saved_errno;
    return taken;
}

#define SEMAPHORE_WAIT(name, parameters, arguments, is_valid)                                      \
    SR_DECLARE_NEXT(name);                                                                         \
    SR_EXPORT int name parameters                                                                  \
    {                                                                                              \
        bool is_timed = sr_records(RECORD_BLOCK) && (is_valid);                                    \
        if (is_timed && take_if_posted(semaphore))                                                 \
            return 0;                                                                              \
        return SR_BLOCKING(is_timed, SR_NEXT(name) arguments, SR_NEXT(name) arguments);            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

typedef const struct timespec *time_limit;

/* clang-format off */
CONDITION_WAIT(pthread_cond_wait, (pthread_cond_t *condition, pthread_mutex_t *mutex),
               (condition, mutex))
CONDITION_WAIT(pthread_cond_timedwait,
               (pthread_cond_t *condition, pthread_mutex_t *mutex, time_limit limit),
               (condition, mutex, limit))
RELEASING(pthread_cond_clockwait,
          (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, time_limit limit),
          (condition, mutex, clock, limit))
RELEASING(cnd_wait, (cnd_t *condition, mtx_t *mutex), (condition, mutex))
RELEASING(cnd_timedwait, (cnd_t *condition, mtx_t *mutex, time_limit limit),
          (condition, mutex, limit))

SEMAPHORE_WAIT(sem_wait, (sem_t *semaphore), (semaphore), true)
SEMAPHORE_WAIT(sem_timedwait, (sem_t *semaphore, time_limit limit), (semaphore, limit),
               sr_is_valid_deadline(CLOCK_REALTIME, limit))
SEMAPHORE_WAIT(sem_clockwait, (sem_t *semaphore, clockid_t clock, time_limit limit),
               (semaphore, clock, limit), sr_is_valid_deadline(clock, limit))

BLOCKING(pthread_barrier_wait, (pthread_barrier_t *barrier), (barrier))
BLOCKING(pthread_join, (pthread_t thread, void **result), (thread, result))
BLOCKING(pthread_timedjoin_np, (pthread_t thread, void **result, time_limit limit),
         (thread, result, limit))
BLOCKING(pthread_clockjoin_np,
         (pthread_t thread, void **result, clockid_t clock, time_limit limit),
         (thread, result, clock, limit))
BLOCKING(thrd_join, (thrd_t thread, int *result), (thread, result))
/* clang-format on */
