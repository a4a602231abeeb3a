/* The `block` kind: waits for other threads. Sleeps and polls are in sleeps.c. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "recorder/host/interpose/restart.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` cannot take them */
#define BLOCKING_AS(type, name, parameters, arguments, may_wait)                                   \
    SR_EXPORT type name parameters                                                                 \
    {                                                                                              \
        if (!sr_records(RECORD_BLOCK) || !(may_wait))                                              \
            return SR_NEXT(name) arguments;                                                        \
        return SR_WAITING(WAIT_BLOCK, SR_NEXT(name) arguments);                                    \
    }

#define BLOCKING(type, name, parameters, arguments, may_wait)                                      \
    SR_DECLARE_NEXT(name);                                                                         \
    BLOCKING_AS(type, name, parameters, arguments, may_wait)

/* The first pthread_cond_t had another layout, so each version must reach its own successor. */
#define VERSIONED(name, symbol, at, version, parameters, arguments)                                \
    SR_NEXT_ENTRY(next_##name, symbol, version);                                                   \
    __asm__(".symver " #name "," symbol at version ",remove");                                     \
    BLOCKING_AS(int, name, parameters, arguments, true)

#define CONDITION_WAIT(name, parameters, arguments)                                                \
    VERSIONED(sr_old_##name, #name, "@", SR_OLD_COND_VERSION, parameters, arguments)               \
    VERSIONED(sr_new_##name, #name, "@@", SR_COND_VERSION, parameters, arguments)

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
BLOCKING(int, pthread_cond_clockwait,
         (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, time_limit limit),
         (condition, mutex, clock, limit), true)
BLOCKING(int, cnd_wait, (cnd_t *condition, mtx_t *mutex), (condition, mutex), true)
BLOCKING(int, cnd_timedwait, (cnd_t *condition, mtx_t *mutex, time_limit limit),
         (condition, mutex, limit), true)

SEMAPHORE_WAIT(sem_wait, (sem_t *semaphore), (semaphore), true)
SEMAPHORE_WAIT(sem_timedwait, (sem_t *semaphore, time_limit limit), (semaphore, limit),
               sr_is_valid_deadline(CLOCK_REALTIME, limit))
SEMAPHORE_WAIT(sem_clockwait, (sem_t *semaphore, clockid_t clock, time_limit limit),
               (semaphore, clock, limit), sr_is_valid_deadline(clock, limit))

BLOCKING(int, pthread_barrier_wait, (pthread_barrier_t *barrier), (barrier), true)
BLOCKING(int, pthread_join, (pthread_t thread, void **result), (thread, result), true)
BLOCKING(int, pthread_timedjoin_np, (pthread_t thread, void **result, time_limit limit),
         (thread, result, limit), true)
BLOCKING(int, pthread_clockjoin_np,
         (pthread_t thread, void **result, clockid_t clock, time_limit limit),
         (thread, result, clock, limit), true)
BLOCKING(int, thrd_join, (thrd_t thread, int *result), (thread, result), true)
/* clang-format on */
