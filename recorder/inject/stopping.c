#include "recorder/inject/stopping.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/inject/replay.h"
#include "recorder/inject/safe_point.h"
#include "recorder/inject/trap.h"

#define USER_MODE_PATIENCE_NS (50 * MILLISECOND)
#define STOP_PATIENCE_NS (30 * SECOND) /* to leave before the stop would leave its call failed */

enum {
    EPOLL_TIMEOUT = 3, /* the argument */
};

static bool is_epoll_in_milliseconds(long number)
{
#ifdef SYS_epoll_wait
    if (number == SYS_epoll_wait)
        return true;
#endif
    return number == SYS_epoll_pwait;
}

static enum approach approach_to_reader(pid_t tid, uint64_t descriptor)
{
    mode_t mode = proc_descriptor_mode(tid, (int)descriptor);
    if (S_ISSOCK(mode) || S_ISCHR(mode))
        return APPROACH_LAST_RESORT;
    return !mode || S_ISREG(mode) ? APPROACH_NONE : APPROACH_RESUMING;
}

/* glibc's locks, and tcmalloc's, use FUTEX_WAIT. Condition variables, semaphores and joins use the
 * other. Rust waits with that too. */
static enum approach approach_to_futex(uint64_t operation)
{
    return ((int)operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ? APPROACH_RESUMING
                                                                  : APPROACH_NONE;
}

enum approach stopping_approach(pid_t tid, long number, const uint64_t arguments[6])
{
    if (is_epoll_in_milliseconds(number))
        return APPROACH_REPEATING;
    switch (number) {
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
#endif
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_msgrcv:
        return APPROACH_RESUMING;
#ifdef SYS_pause
    case SYS_pause:
#endif
    case SYS_rt_sigsuspend:
        return APPROACH_PAUSED;
    case SYS_ppoll: /* with no descriptors and no timeout it stands in for pause */
        return arguments[1] || arguments[2] ? APPROACH_RESUMING : APPROACH_PAUSED;
    case SYS_futex:
        return approach_to_futex(arguments[1]);
    case SYS_epoll_pwait2:
        return arguments[3] ? APPROACH_NONE : APPROACH_REPEATING;
    case SYS_rt_sigtimedwait:
        return arguments[2] ? APPROACH_NONE : APPROACH_REPEATING;
    case SYS_read:
    case SYS_readv:
        return approach_to_reader(tid, arguments[0]);
    case SYS_accept:
    case SYS_accept4:
        return APPROACH_LAST_RESORT;
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL ? APPROACH_NONE : APPROACH_LAST_RESORT;
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL ? APPROACH_NONE : APPROACH_LAST_RESORT;
    default:
        return APPROACH_NONE;
    }
}

struct thread_view stopping_view(pid_t tid)
{
    char text[256];
    struct thread_view view = {.approach = APPROACH_NONE};
    if (proc_text(tid, "syscall", text, sizeof text))
        view.approach = proc_call_parse(text, &view.call)
                            ? stopping_approach(tid, view.call.number, view.call.arguments)
                            : APPROACH_RUNNING;
    return view;
}

/* /proc then shows that mask. */
static bool has_own_signal_mask(const struct proc_call *call)
{
    switch (call->number) {
    case SYS_ppoll:
        return call->arguments[3];
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return call->arguments[4];
    case SYS_pselect6: /* its argument only leads to the mask's address */
        return call->arguments[5];
    default:
        return call->number == SYS_rt_sigsuspend || call->number == SYS_rt_sigtimedwait;
    }
}

/* When the thread last ran, by the scheduler's clock for its processor; 0 if that is not shown. */
static double last_run_ms(pid_t tid)
{
    char text[4096];
    const char *line =
        proc_text(tid, "sched", text, sizeof text) ? strstr(text, "se.exec_start") : NULL;
    return line && (line = strchr(line, ':')) ? strtod(line + 1, NULL) : 0;
}

/* At least how long the thread has slept, or -1. Its processor's clock is read by running there. */
static int64_t slept_ms(pid_t tid)
{
    struct proc_schedule before, after;
    cpu_set_t own, other;
    long processor = proc_schedule(tid, &before) ? proc_stat_field(tid, STAT_PROCESSOR) : -1;
    if (processor < 0 || sched_getaffinity(0, sizeof own, &own) != 0)
        return -1;
    CPU_ZERO(&other);
    CPU_SET((size_t)processor, &other);
    if (sched_setaffinity(0, sizeof other, &other) != 0)
        return -1;
    clock_ns(CLOCK_THREAD_CPUTIME_ID); /* brings our own reading up to date */
    double now_ms = last_run_ms(gettid()), then_ms = last_run_ms(tid);
    sched_setaffinity(0, sizeof own, &own);
    if (then_ms <= 0)
        return -1;
    bool is_same_sleep = proc_schedule(tid, &after) && after.switches == before.switches;
    return is_same_sleep && now_ms > then_ms ? (int64_t)(now_ms - then_ms) : 0;
}

struct sleep {
    int64_t began_ns; /* at the latest; 0 if that is not known */
    uint64_t count;   /* of the thread's sleeps so far; the stop adds one */
    int64_t measured_ns;
};

static uint64_t count_sleeps(pid_t tid)
{
    struct proc_switches switches = {0};
    proc_switches(tid, &switches);
    return switches.sleeps;
}

static struct sleep measure_sleep(pid_t tid)
{
    uint64_t count = count_sleeps(tid);
    int64_t ms = slept_ms(tid);
    int64_t now_ns = monotonic_ns();
    return (struct sleep){ms < 0 ? 0 : now_ns - ms * MILLISECOND, count, now_ns};
}

static bool has_epoll_timeout(long number, const uint64_t arguments[6])
{
    return is_epoll_in_milliseconds(number) && (int)arguments[EPOLL_TIMEOUT] > 0;
}

/* Other code than the C library's may count on the timeout's register staying as it is. */
static bool can_shorten_timeout(const struct program *program, uint64_t pc, struct sleep sleep)
{
    return sleep.began_ns && space_find(&program->space, pc) == program->libc;
}

/* A stop would start a timeout again, or end the wait for a number of bytes early. Of other devices
 * than terminals nothing is known. */
static bool waits_only_for_a_byte(const struct program *program, const struct tracee *tracee,
                                  int descriptor)
{
    int file = tracee_copy_descriptor(tracee, program->pid, descriptor), low_water = 0;
    struct timeval timeout;
    struct termios terminal;
    bool does;
    if (getsockopt(file, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){sizeof timeout}) == 0) {
        getsockopt(file, SOL_SOCKET, SO_RCVLOWAT, &low_water, &(socklen_t){sizeof low_water});
        does = !timeout.tv_sec && !timeout.tv_usec && low_water == 1;
    } else {
        does = tcgetattr(file, &terminal) == 0 &&
               ((terminal.c_lflag & ICANON) || terminal.c_cc[VMIN] == 1);
    }
    close(file);
    return does;
}

/* With what is left of its timeout, if it has failed. */
static struct sr_stopped_call call_to_repeat(const struct program *program,
                                             const struct tracee *tracee, struct sleep sleep)
{
    struct sr_stopped_call call = tracee_call(tracee);
    int timeout_ms = (int)call.arguments[EPOLL_TIMEOUT];
    if (call.has_failed && has_epoll_timeout(call.number, call.arguments) &&
        can_shorten_timeout(program, tracee_pc(tracee), sleep) &&
        count_sleeps(tracee->tid) == sleep.count + 1)
        call.arguments[EPOLL_TIMEOUT] =
            (uint64_t)MAX(timeout_ms - (monotonic_ns() - sleep.began_ns) / MILLISECOND, 0);
    return call;
}

static void repeat_if_failed(struct tracee *tracee, const struct sr_stopped_call *call)
{
    if (!call->has_failed || call->number == SYS_close) /* which has had its effect by then */
        return;
    struct user_regs_struct registers = tracee->registers;
    sr_stopped_call_repeat(&registers, call);
    tracee_set_registers(tracee, &registers);
}

/* It leaves a thread that has gone to sleep in a call which a signal could cut short: see
 * stopping_may_have_cut. */
static bool await_trap(struct trap *trap, struct tracee *tracee)
{
    int64_t deadline_ns = monotonic_ns() + USER_MODE_PATIENCE_NS;
    while (tracee_wait(tracee, monotonic_ns() + MILLISECOND) == TRACEE_RUNS &&
           monotonic_ns() < deadline_ns && stopping_view(tracee->tid).approach != APPROACH_NONE)
        continue;
    return trap_remove(trap, tracee);
}

static bool stop_in_user_mode(const struct program *program, struct tracee *tracee,
                              const char **obstacle)
{
    struct trap trap = {0};
    const struct allocator_entries *entries = &program->allocator_entries;
    if (trap_set(&trap, tracee->tid, entries->items, entries->count, false) &&
        await_trap(&trap, tracee))
        return true;
    if (program->has_allocator_in_executable)
        *obstacle = RUNNING_WITH_ALLOCATOR;
    if (program->has_allocator_in_executable || tracee->stop != TRACEE_RUNS)
        return false;
    if (trap_set(&trap, tracee->tid, &(uint64_t){0}, 1, false))
        return await_trap(&trap, tracee);
    *obstacle = "running, and " TRAP_HAS_NO_SIGNAL;
    return false;
}

static bool is_still_harmless(const struct program *program, struct tracee *tracee,
                              const struct thread_view *view, struct sleep *sleep)
{
    struct thread_view now = stopping_view(tracee->tid);
    const struct proc_call *call = &now.call;
    if (now.approach != view->approach || call->pc != view->call.pc ||
        call->arguments[0] != view->call.arguments[0] ||
        has_own_signal_mask(call) != has_own_signal_mask(&view->call))
        return false;
    if (now.approach == APPROACH_LAST_RESORT)
        return waits_only_for_a_byte(program, tracee, (int)call->arguments[0]);
    if (!has_epoll_timeout(call->number, call->arguments))
        return true;
    /* One that wakes often would not sleep through another measuring. */
    uint64_t count = count_sleeps(tracee->tid);
    int64_t now_ns = monotonic_ns();
    if (sleep->began_ns && count != sleep->count)
        *sleep = now_ns - sleep->measured_ns < MILLISECOND ? (struct sleep){now_ns, count, now_ns}
                                                           : measure_sleep(tracee->tid);
    return can_shorten_timeout(program, call->pc, *sleep);
}

/* PTRACE_INTERRUPT acts like a signal on whatever call the thread is in by then, and the thread
 * might wake and begin another after the last look. So it must be certain to stop as it leaves this
 * one: for a trap at the instruction that it returns to, or for the signal that ends a pause. */
static bool stop_in_call(const struct program *program, struct tracee *tracee,
                         const struct thread_view *view, struct sleep *sleep, bool *is_harmless,
                         const char **obstacle)
{
    struct trap trap = {0};
    if (view->approach != APPROACH_PAUSED &&
        !trap_set(&trap, tracee->tid, &view->call.pc, 1, has_own_signal_mask(&view->call))) {
        *obstacle = "in a call at whose end no breakpoint can be set: the processor has none free, "
                    "or the thread " TRAP_HAS_NO_SIGNAL;
        return false;
    }
    *is_harmless = is_still_harmless(program, tracee, view, sleep);
    bool has_stopped = *is_harmless && tracee_request(tracee, PTRACE_INTERRUPT, 0, 0) == 0 &&
                       tracee_wait(tracee, monotonic_ns() + STOP_PATIENCE_NS) == TRACEE_INTERRUPTED;
    trap_remove(&trap, tracee);
    return has_stopped;
}

bool stopping_stop(const struct program *program, struct tracee *tracee,
                   const struct thread_view *view, const char **obstacle)
{
    struct sleep sleep = {0};
    if (view->approach == APPROACH_REPEATING)
        sleep = measure_sleep(tracee->tid);
    bool is_harmless = false;
    bool has_stopped = view->approach == APPROACH_RUNNING
                           ? stop_in_user_mode(program, tracee, obstacle)
                           : stop_in_call(program, tracee, view, &sleep, &is_harmless, obstacle);
    if (tracee->stop == TRACEE_RUNS)
        tracee_wait(tracee, 0);
    if (tracee->stop != TRACEE_INTERRUPTED && tracee->stop != TRACEE_AT_SIGNAL)
        return has_stopped;
    tracee->first_argument = view->call.arguments[0];
    struct sr_stopped_call call = call_to_repeat(program, tracee, sleep);
    if (!SR_MARKS_BEGUN_CALLS)
        return is_harmless && tracee->step != STEP_CERTAIN &&
               replay_call(tracee, view->call.pc, &call, monotonic_ns() + STOP_PATIENCE_NS);
    repeat_if_failed(tracee, &call);
    return has_stopped;
}

/* SIGPIPE comes from the call itself. */
bool stopping_may_have_cut(const struct tracee *tracee)
{
    if (!tracee_has_uncaught_signal(tracee) || tracee->signal == SIGPIPE)
        return false;
    struct sr_stopped_call call = tracee_call(tracee);
    return call.has_failed || call.result > 0;
}
