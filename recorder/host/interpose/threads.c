/* The start, the renaming and the cancelling of threads. */
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "recorder/host/cpu.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/interpose/startup.h"
#include "recorder/host/lifecycle.h"
#include "recorder/host/tick_signal.h"

SR_DECLARE_NEXT(pthread_create);
SR_DECLARE_NEXT(thrd_create);
SR_DECLARE_NEXT(pthread_setname_np);
SR_DECLARE_NEXT(pthread_cancel);

/* Returns the thread's argument. */
__attribute__((noinline)) static void *sr_enter_thread(struct sr_thread *thread)
{
    int saved_errno = errno;
    void *argument = thread->start.argument;
#if SR_HAS_LINK_REGISTER
    /* Without us, the C library keeps it there: see sources/remote/link_register.c. */
    static _Thread_local void *volatile near_stack __attribute__((tls_model("initial-exec"), used));
    near_stack = thread->start.routine;
#endif
    thread->exit_rounds = PTHREAD_DESTRUCTOR_ITERATIONS - 1;
    sr_thread_adopt(thread);
    sr_begin_thread(sr_tls.thread, SR_CPU_FROM_BIRTH);
    errno = saved_errno;
    return argument;
}

/* Both end in a jump, so the thread's stack is as it would be without us. */
static void *sr_start_posix_thread(void *thread)
{
    void *(*routine)(void *) = ((struct sr_thread *)thread)->start.routine;
    return routine(sr_enter_thread(thread));
}

static int sr_start_c11_thread(void *thread)
{
    thrd_start_t routine = ((struct sr_thread *)thread)->start.routine;
    return routine(sr_enter_thread(thread));
}

/* NULL if the thread is to start without us. */
static struct sr_thread *prepare_thread(void *routine, void *argument)
{
    sr_ensure_started();
    struct sr_thread *thread = sr_records(SR_RECORDING) ? sr_thread_take() : NULL;
    if (thread) {
        thread->start.routine = routine;
        thread->start.argument = argument;
    } else if (sr_records(RECORD_CPU) && !sr_session.settings.is_sampled_from_outside) {
        sr_count_loss(LOSS_THREADS_NOT_SAMPLED);
    } else {
        sr_cpu_decline_invitations();
    }
    return thread;
}

static int give_back_if_failed(struct sr_thread *thread, int failure)
{
    if (failure)
        sr_thread_give_back(thread);
    return failure;
}

SR_EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                             void *(*routine)(void *), void *argument)
{
    struct sr_thread *thread = prepare_thread(routine, argument);
    if (!thread)
        return SR_NEXT(pthread_create)(id, attributes, routine, argument);
    return give_back_if_failed(
        thread, SR_NEXT(pthread_create)(id, attributes, sr_start_posix_thread, thread));
}

SR_EXPORT int thrd_create(thrd_t *id, thrd_start_t routine, void *argument)
{
    struct sr_thread *thread = prepare_thread(routine, argument);
    if (!thread)
        return SR_NEXT(thrd_create)(id, routine, argument);
    return give_back_if_failed(thread, SR_NEXT(thrd_create)(id, sr_start_c11_thread, thread));
}

SR_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    int failure = SR_NEXT(pthread_setname_np)(thread, name);
    sr_names_version++;
    return failure;
}

/* The first call installs glibc's handler for the timers' signal, which passes over their ticks. */
SR_EXPORT int pthread_cancel(pthread_t thread)
{
    int failure = SR_NEXT(pthread_cancel)(thread);
    if (sr_tick_signal_is_taken(SR_TIMER_SIGNAL))
        sr_tick_signal_take(SR_TIMER_SIGNAL);
    return failure;
}
