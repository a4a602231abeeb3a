/* The calls that RLIMIT_SIGPENDING can refuse. Each timer that sends ticks takes one of its places,
 * so when the program runs out, the recorder gives them all back and the call is made again. */
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "recorder/host/cpu.h"
#include "recorder/host/interpose/next.h"

SR_NEXT_ENTRY(next_timer_create, "timer_create", "GLIBC_2.34");
SR_DECLARE_NEXT(sigqueue);
SR_DECLARE_NEXT(pthread_sigqueue);

static bool make_room(int failure)
{
    if (failure != EAGAIN || sr_in_vfork_child() || !sr_cpu_stop_ticks())
        return false;
    if (!sr_session.settings.is_sampled_from_outside)
        sr_count_loss(LOSS_THREADS_NOT_SAMPLED);
    return true;
}

SR_EXPORT int timer_create(clockid_t clock, struct sigevent *delivery, timer_t *timer)
{
    int result = SR_NEXT(timer_create)(clock, delivery, timer);
    return result && make_room(errno) ? SR_NEXT(timer_create)(clock, delivery, timer) : result;
}

SR_EXPORT int sigqueue(pid_t pid, int number, union sigval value)
{
    int result = SR_NEXT(sigqueue)(pid, number, value);
    return result && make_room(errno) ? SR_NEXT(sigqueue)(pid, number, value) : result;
}

SR_EXPORT int pthread_sigqueue(pthread_t thread, int number, union sigval value)
{
    int failure = SR_NEXT(pthread_sigqueue)(thread, number, value);
    return make_room(failure) ? SR_NEXT(pthread_sigqueue)(thread, number, value) : failure;
}
