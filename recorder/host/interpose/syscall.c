/* What programs do through `syscall`: futex waits, which is how Rust's locks sleep, and all that
 * the other interposers would have seen. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/prctl.h>

#include "recorder/host/interpose/exec.h"
#include "recorder/host/interpose/futex.h"
#include "recorder/host/interpose/mappings.h"
#include "recorder/host/interpose/restart.h"
#include "recorder/host/interpose/sandbox.h"
#include "recorder/host/interpose/signal_masks.h"
#include "recorder/host/interpose/signal_stacks.h"
#include "recorder/host/polls.h"
#include "recorder/host/tick_signal.h"
#include "recorder/unwind/readable.h"

SR_DECLARE_NEXT(syscall);

#define PARAMETERS long number, long a, long b, long c, long d, long e, long f
#define ARGUMENTS number, a, b, c, d, e, f

static bool is_futex_wait(long number, long operation)
{
    long command = operation & 0x7f;
    return number == SYS_futex_waitv ||
           (number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                                    command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2));
}

static bool is_futex_lock(long number, long operation)
{
    long command = operation & FUTEX_CMD_MASK;
    return number == SYS_futex && (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2);
}

/* If only one kind is recorded it takes them all, as the analyzer may yet find a wait to be of it.
 */
static enum wait_kind kind_of_wait(long number, long word, long operation, long expected)
{
    if (!sr_records(RECORD_BLOCK) || is_futex_lock(number, operation))
        return WAIT_MUTEX;
    if (!sr_records(RECORD_MUTEX) || number != SYS_futex || !is_futex_wait(number, operation))
        return WAIT_BLOCK;
    return sr_futex_wait_kind((uintptr_t)word, (uint32_t)expected);
}

/* The calls that restart.h speaks of. */
static bool resumes_silently(long number)
{
    switch (number) {
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_pause:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_rt_sigsuspend:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_io_pgetevents:
        return true;
    default:
        return false;
    }
}

static bool takes_mask(long number)
{
    return number == SYS_epoll_pwait || number == SYS_epoll_pwait2 || number == SYS_io_uring_enter;
}

/* It is the fifth argument of each, but io_uring may have a structure there. */
static const sigset_t *mask_of_call(long number, long flags, long argument)
{
    if (number != SYS_io_uring_enter || !(flags & IORING_ENTER_EXT_ARG))
        return (const sigset_t *)argument;
    const struct io_uring_getevents_arg *extended = (const void *)argument;
    return sr_is_readable((uint64_t)extended, sizeof *extended)
               ? (const sigset_t *)(uintptr_t)extended->sigmask
               : NULL;
}

/* The other calls have an absolute timeout, or the kernel has shortened it in place. */
static long call_again(int64_t origin_ns, PARAMETERS)
{
    struct timespec left;
    long *timeout = NULL;
    if (number == SYS_nanosleep && a != b)
        timeout = &a;
    if (number == SYS_clock_nanosleep && !(b & TIMER_ABSTIME) && c != d &&
        (a == CLOCK_MONOTONIC || a == CLOCK_REALTIME))
        timeout = &c;
    if (number == SYS_futex && (b & 0x7f) == FUTEX_WAIT)
        timeout = &d;
    if (timeout)
        *timeout = (long)sr_time_left(CLOCK_MONOTONIC, origin_ns, (void *)*timeout, &left);
#ifdef SYS_poll
    if (number == SYS_poll)
        c = sr_milliseconds_left(origin_ns, (int)c);
#endif
    return SR_NEXT(syscall)(ARGUMENTS);
}

static bool is_plain_epoll(long number)
{
#ifdef SYS_epoll_wait
    return number == SYS_epoll_wait;
#else
    (void)number;
    return false;
#endif
}

static bool is_epoll(long number)
{
    return is_plain_epoll(number) || number == SYS_epoll_pwait || number == SYS_epoll_pwait2;
}

/* A poll of no descriptors is a sleep. */
static bool is_poll(long number, long first, long second)
{
    switch (number) {
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        return (unsigned)second > 0;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return (int)first > 0;
    default:
        return is_epoll(number);
    }
}

/* A timeout behind a pointer is not looked at, as the pointer may be bad. */
static bool poll_may_wait(long number, long fourth)
{
    return !(is_plain_epoll(number) || number == SYS_epoll_pwait) || (int)fourth;
}

__attribute__((noinline)) static long sr_poll_in_call(PARAMETERS)
{
    return SR_POLLING(true, (int)a, poll_may_wait(number, d), SR_NEXT(syscall)(ARGUMENTS));
}

__attribute__((noinline)) static long sr_wait_in_call(PARAMETERS)
{
    int64_t origin_ns = sr_restart_origin(CLOCK_MONOTONIC);
    bool is_guess = !is_futex_lock(number, b);
    return SR_POLLING(
        is_poll(number, a, b), is_epoll(number) ? (int)a : SR_NO_EPOLL, poll_may_wait(number, d),
        SR_WAITING_AS(
            is_futex_wait(number, b) && sr_records(RECORD_MUTEX | (is_guess ? RECORD_BLOCK : 0)),
            kind_of_wait(number, a, b, c), is_guess, 0,
            SR_RESTARTING_IF(takes_mask(number) ? SR_LOST_ITS_SIGNAL(mask_of_call(number, d, e))
                                                : SR_FAILED_WITH_EINTR,
                             SR_NEXT(syscall)(ARGUMENTS), call_again(origin_ns, ARGUMENTS))));
}

__attribute__((noinline)) static long sr_map_in_call(PARAMETERS)
{
    return SR_MAPPING(SR_NEXT(syscall)(ARGUMENTS), number, (uint64_t)a, (uint64_t)b, (uint64_t)c,
                      (uint64_t)d);
}

static int set_as_the_program(int number, const struct sr_action *action, struct sr_action *old)
{
    return (int)sr_syscall(SYS_rt_sigaction, number, (long)action, (long)old, SR_MASK_SIZE, 0, 0);
}

static bool is_in_reach(long pointer, size_t size)
{
    return !pointer || sr_is_readable((uint64_t)pointer, size);
}

__attribute__((noinline)) static long sr_intercept_call(PARAMETERS)
{
    bool has_ticks = sr_tick_signal_is_watching();
    if (number == SYS_execve)
        return sr_exec_at(AT_FDCWD, (char *)a, (char **)b, (char **)c, 0);
    if (number == SYS_execveat)
        return sr_exec_at((int)a, (char *)b, (char **)c, (char **)d, (int)e);
    if (number == SYS_prctl)
        return prctl((int)a, b, c, d, e);
    if (number == SYS_seccomp)
        return sr_as_errno((int)sr_seccomp_call((unsigned)a, (unsigned)b, (void *)c));
    if (number == SYS_rt_sigprocmask && has_ticks)
        return sr_as_errno((int)sr_mask_call((int)a, (uint64_t *)b, (uint64_t *)c, d));
    if (number == SYS_sigaltstack && sr_signal_stacks_are_watched())
        return sigaltstack((stack_t *)a, (stack_t *)b);
    if (number == SYS_rt_sigaction && has_ticks && d == SR_MASK_SIZE &&
        is_in_reach(b, sizeof(struct sr_action)) && is_in_reach(c, sizeof(struct sr_action)))
        return sr_as_errno(sr_signal_exchange((int)a, (void *)b, (void *)c, set_as_the_program));
    return SR_NEXT(syscall)(ARGUMENTS);
}

static bool is_intercepted(long number, long option)
{
    return number == SYS_execve || number == SYS_execveat || number == SYS_seccomp ||
           number == SYS_rt_sigaction || number == SYS_rt_sigprocmask ||
           number == SYS_sigaltstack ||
           (number == SYS_prctl && ((int)option == PR_SET_SECCOMP || (int)option == PR_SET_NAME));
}

/* Fixed arguments lie where variable ones do, and let every path end in a jump: a call that returns
 * on another stack or twice, such as clone, must find no frame of ours. */
SR_EXPORT long sr_any_syscall(PARAMETERS) __asm__("syscall");

long sr_any_syscall(PARAMETERS)
{
    if ((is_futex_wait(number, b) || resumes_silently(number) || takes_mask(number)) &&
        sr_records(RECORD_MUTEX | RECORD_BLOCK | RECORD_CPU | RECORD_WALL))
        return sr_wait_in_call(ARGUMENTS);
    if (is_plain_epoll(number) && sr_records(RECORD_WALL))
        return sr_poll_in_call(ARGUMENTS);
    if (sr_watches_mappings() && sr_call_changes_mappings(number))
        return sr_map_in_call(ARGUMENTS);
    if (is_intercepted(number, a))
        return sr_intercept_call(ARGUMENTS);
    return SR_NEXT(syscall)(ARGUMENTS);
}
