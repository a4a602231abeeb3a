#include "recorder/host/cpu.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/common/task_clock.h"
#include "recorder/host/emit.h"
#include "recorder/host/notices.h"
#include "recorder/host/signal_stack.h"
#include "recorder/host/tick_signal.h"

/* Walking stacks for ticks takes at most one part in this many of a thread's time. */
#define DUTY_PARTS 4

/* The kernel's three CPU clocks of a thread. The first two advance only at the scheduler's tick. */
enum thread_clock {
    USER_AND_SYSTEM,
    USER_ONLY,
    EXACT,
};

static int64_t period_ns, scheduler_tick_ns;
static _Atomic bool perf_allowed, kernel_samples_allowed;

/* CPU time of ended threads that is in no sample yet. A thread that ends before its first tick has
 * no stack, so its time is shared among the first samples of other threads. */
static _Atomic int64_t unclaimed_ns;

static int64_t longest_gap_ns(void)
{
    return scheduler_tick_ns > period_ns ? scheduler_tick_ns : period_ns;
}

static clockid_t thread_clock(int tid, enum thread_clock clock)
{
    return (clockid_t)(~(unsigned)tid << 3 | 4 | clock);
}

int sr_cpu_timer_create(int tid, int64_t interval_ns)
{
    struct sigevent delivery = {.sigev_notify = SIGEV_THREAD_ID,
                                .sigev_signo = sr_tick_signal,
                                .sigev_value.sival_int = SR_TICK_TAG,
                                ._sigev_un._tid = tid};
    struct itimerspec schedule = {timespec_of(interval_ns), timespec_of(20000)};
    int timer = -1;
    long failure = sr_syscall(SYS_timer_create, thread_clock(tid, EXACT), (long)&delivery,
                              (long)&timer, 0, 0, 0);
    if (failure)
        return (int)failure;
    failure = sr_syscall(SYS_timer_settime, timer, 0, (long)&schedule, 0, 0, 0);
    if (failure)
        sr_cpu_timer_delete(timer);
    return failure ? (int)failure : timer;
}

void sr_cpu_timer_delete(int timer)
{
    if (timer >= 0)
        sr_syscall(SYS_timer_delete, timer, 0, 0, 0, 0, 0);
}

/* A seccomp filter may answer an unexpected call by killing the process. */
static bool may_open_perf_event(void)
{
    return perf_allowed && (sr_session.settings.seccomp_spares_perf ||
                            sr_syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0, 0) <= 0);
}

static int open_perf_event(bool *with_kernel)
{
    *with_kernel = kernel_samples_allowed;
    int event = *with_kernel ? task_clock_open(period_ns, true, SR_TICK_TAG) : -EACCES;
    if (event != -EACCES && event != -EPERM)
        return event;
    kernel_samples_allowed = *with_kernel = false;
    return period_ns < scheduler_tick_ns ? task_clock_open(period_ns, false, SR_TICK_TAG) : -EACCES;
}

static void add_perf_event(struct sr_cpu_clock *cpu)
{
    if (!may_open_perf_event())
        return;
    int event = open_perf_event(&cpu->perf_sees_kernel);
    if (event < 0) {
        if (event != -EMFILE && event != -ENFILE && event != -ENOMEM)
            perf_allowed = false;
        return;
    }
    /* This fails if another thread has closed the descriptor, which may be the program's by now. */
    if (sr_syscall(SYS_ioctl, event, PERF_EVENT_IOC_ENABLE, 0, 0, 0, 0) != 0)
        return;
    long page = sr_syscall(SYS_mmap, 0, getpagesize(), PROT_READ, MAP_SHARED, event, 0);
    if (sr_syscall(SYS_ioctl, event, PERF_EVENT_IOC_ENABLE, 0, 0, 0, 0) != 0) {
        if (page >= 0)
            sr_unmap((void *)page, (size_t)getpagesize());
        return;
    }
    sr_syscall(SYS_close, event, 0, 0, 0, 0, 0);
    if (page < 0)
        return;
    cpu->perf_page = (void *)page;
    if (cpu->perf_sees_kernel) {
        sr_cpu_timer_delete(cpu->timer);
        cpu->timer = -1;
    }
}

static void release_clocks(struct sr_cpu_clock *cpu)
{
    /* A forked child inherits neither the timer nor the mapping. */
    if (cpu->serial && cpu->pid == getpid()) {
        sr_cpu_timer_delete(cpu->timer);
        sr_unmap(cpu->perf_page, (size_t)getpagesize());
    } else if (cpu->serial) {
        unclaimed_ns = 0;
    }
    cpu->serial = 0;
    cpu->timer = -1;
    cpu->perf_page = NULL;
}

static void set_changing(struct sr_cpu_clock *cpu, bool changing)
{
    atomic_signal_fence(memory_order_seq_cst);
    cpu->changing = changing;
    atomic_signal_fence(memory_order_seq_cst);
}

void sr_cpu_disarm(struct sr_thread *thread)
{
    set_changing(&thread->cpu, true);
    release_clocks(&thread->cpu);
    set_changing(&thread->cpu, false);
}

void sr_cpu_arm(struct sr_thread *thread, enum sr_cpu_start start, ucontext_t *context)
{
    struct sr_cpu_clock *cpu = &thread->cpu;
    set_changing(cpu, true);
    release_clocks(cpu);
    cpu->serial = sr_serial();
    cpu->pid = getpid();
    cpu->has_ticked = cpu->is_retired = false;
    cpu->resume_ns = 0;
    cpu->charged_ns = start == SR_CPU_FROM_NOW ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (!context)
        sr_tick_signal_admit();
    if (cpu->serial && sr_signal_stack_install(thread, context))
        cpu->timer = sr_cpu_timer_create(gettid(), period_ns);
    if (cpu->timer < 0)
        sr_count_loss(LOSS_THREADS_NOT_SAMPLED);
    set_changing(cpu, false);
}

/* The time goes to the last tick's stack, as no other tick may come. */
void sr_cpu_settle(struct sr_thread *thread)
{
    struct sr_cpu_clock *cpu = &thread->cpu;
    if (!sr_records(RECORD_CPU) || !cpu->serial || cpu->serial != sr_session.identity->serial)
        return;
    set_changing(cpu, true);
    int64_t owed_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu->charged_ns;
    int64_t value = cpu->has_ticked ? owed_ns / period_ns * period_ns : 0;
    /* More than this is owed only if ticks were blocked. No stack is known for such time. */
    if (owed_ns <= 8 * longest_gap_ns()) {
        bool is_charged = value > 0 && sr_emit_sample(thread, NULL, value);
        unclaimed_ns += is_charged ? owed_ns - value : owed_ns;
    }
    cpu->charged_ns += owed_ns;
    set_changing(cpu, false);
}

void sr_cpu_retire(struct sr_thread *thread)
{
    thread->cpu.is_retired = true;
    sr_cpu_settle(thread);
    sr_cpu_disarm(thread);
}

static void claim_share_of_ended_threads(struct sr_cpu_clock *cpu)
{
    int64_t most = 3 * longest_gap_ns();
    int64_t unclaimed = unclaimed_ns, share = unclaimed < most ? unclaimed : most;
    if (share > 0) {
        unclaimed_ns -= share;
        cpu->charged_ns -= share;
    }
}

/* Whether a perf event that sees only user mode has missed time since the last call: the
 * scheduler's tick found the thread in the kernel, or several have passed because the signal was
 * blocked. */
static bool perf_missed_time(struct sr_cpu_clock *cpu)
{
    int64_t user_before = cpu->user_ns, system_before = cpu->system_ns;
    cpu->user_ns = clock_ns(thread_clock(0, USER_ONLY));
    cpu->system_ns = clock_ns(thread_clock(0, USER_AND_SYSTEM)) - cpu->user_ns;
    return cpu->system_ns - system_before > scheduler_tick_ns / 2 ||
           cpu->user_ns - user_before > scheduler_tick_ns * 3 / 2;
}

static int64_t periods_to_charge(struct sr_cpu_clock *cpu, bool from_perf, int64_t cpu_ns)
{
    int64_t owed_ns = cpu_ns - cpu->charged_ns;
    int64_t nearest = (owed_ns + period_ns / 2) / period_ns;
    bool ticks_each_period = cpu->perf_page && !cpu->resume_ns;
    if (!ticks_each_period)
        return nearest;

    /* Time that a user-mode perf event missed goes to the timer's ticks, and so to the system calls
     * that spent it. */
    if (!cpu->perf_sees_kernel && !from_perf) {
        bool is_overdue = owed_ns > 50 * scheduler_tick_ns;
        return perf_missed_time(cpu) || is_overdue ? owed_ns / period_ns : 0;
    }

    /* A perf tick is one period, even if it comes a little late or early. */
    bool ticks_were_lost = cpu->perf_sees_kernel && nearest > 2;
    bool is_charged_already = owed_ns <= -period_ns;
    if (ticks_were_lost)
        return nearest - 1;
    return is_charged_already ? 0 : 1;
}

/* A walk that outlasts the period would leave the program no time at all. The time of the skipped
 * ticks goes to the next sample. */
static void rest_if_slow(struct sr_cpu_clock *cpu, int64_t began_ns, int64_t began_cpu_ns)
{
    cpu->resume_ns = 0;
    if ((monotonic_ns() - began_ns) * DUTY_PARTS <= period_ns)
        return;
    int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns;
    if (cost_ns * DUTY_PARTS > period_ns)
        cpu->resume_ns = began_cpu_ns + cost_ns * DUTY_PARTS;
}

static void take_sample(struct sr_thread *thread, const struct sr_tick *tick)
{
    struct sr_cpu_clock *cpu = &thread->cpu;
    if (!cpu->has_ticked)
        claim_share_of_ended_threads(cpu);
    int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (cpu_ns < cpu->resume_ns)
        return;
    int64_t value = periods_to_charge(cpu, tick->from_perf, cpu_ns) * period_ns;
    if (value <= 0)
        return;
    int64_t began_ns = monotonic_ns();
    bool is_recorded = sr_emit_sample(thread, tick->context, value);
    rest_if_slow(cpu, began_ns, cpu_ns);
    /* A tick never waits for a slot, as the collector may need a lock that this thread holds. With
     * --lossless the time stays owed to the next one. */
    if (!is_recorded) {
        if (sr_session.settings.options.lossless)
            return;
        sr_count_loss(LOSS_EVENTS_DROPPED);
    }
    cpu->charged_ns += value;
}

static void on_tick(void *argument)
{
    const struct sr_tick *tick = argument;
    if (sr_tls.exited || (sr_tls.thread && sr_tls.thread->cpu.changing))
        return;
    if (!sr_session_check() || !sr_records(RECORD_CPU)) {
        if (sr_tls.thread)
            sr_cpu_disarm(sr_tls.thread);
        return;
    }
    struct sr_thread *thread = sr_thread_get();
    if (!thread || thread->cpu.is_retired)
        return;
    if (thread->cpu.serial != sr_session.identity->serial) {
        sr_cpu_arm(thread, SR_CPU_FROM_NOW, tick->context);
        thread->cpu.charged_ns -= scheduler_tick_ns / 2; /* the mean wait for this first tick */
    }
    take_sample(thread, tick);
    if (!thread->cpu.has_ticked) {
        thread->cpu.has_ticked = true;
        add_perf_event(&thread->cpu);
        perf_missed_time(&thread->cpu);
    }
}

/* Before Linux 5.18, a perf event's SIGTRAP killed a thread that had it blocked. */
static bool perf_signal_is_harmless(void)
{
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *minor;
    long major = strtol(system.release, &minor, 10);
    return major > 5 || (major == 5 && *minor && strtol(minor + 1, NULL, 10) >= 18);
}

bool sr_cpu_init(void)
{
    struct timespec tick = timespec_of(4 * MILLISECOND);
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    scheduler_tick_ns = tick.tv_nsec;
    period_ns = SECOND / sr_session.settings.options.hz;
    unclaimed_ns = 0;
    bool wants_perf = !sr_session.settings.options.timer_only && perf_signal_is_harmless();
    if (!sr_tick_signal_take(wants_perf ? SIGTRAP : SIGPROF, on_tick))
        return false;
    perf_allowed = wants_perf && sr_tick_signal == SIGTRAP;
    /* Unless exec is interposed, a tick in the kernel's part of it would reach the new image. */
    kernel_samples_allowed = sr_session.interposed;
    return true;
}
