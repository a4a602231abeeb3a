#include "recorder/inject/trap.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <unistd.h>

#include "common/array.h"
#include "recorder/sources/perf/invitation.h"
#include "recorder/sources/perf/refusal.h"

/* glibc catches it once there are threads, lets no program block it, and does nothing unless it
 * comes from tgkill. */
#define SIGSETXID (__SIGRTMIN + 1)

const char *trap_denial(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .exclude_kernel = true,
                                         .exclude_hv = true};
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return cause_of_own_refusal();
    close(event);
    return NULL;
}

static bool set_with(struct trap *trap, pid_t tid, const uint64_t *addresses, size_t count,
                     int signal)
{
    *trap = (struct trap){.signal = signal};
    for (size_t i = 0; i < count && i < MOST_BREAKPOINTS; i++) {
        int event = signal_in_user_mode(tid, signal, signal == SIGSETXID, addresses[i]);
        if (event < 0)
            break;
        trap->addresses[trap->count] = addresses[i];
        trap->events[trap->count++] = event;
    }
    return trap->count;
}

bool trap_set(struct trap *trap, pid_t tid, const uint64_t *addresses, size_t count,
              bool has_other_mask)
{
    static const int ignored[] = {SIGURG, SIGWINCH, SIGCHLD};
    for (size_t i = 0; !has_other_mask && i < REEL_COUNT_OF(ignored); i++)
        if (set_with(trap, tid, addresses, count, ignored[i]))
            return true;
    return set_with(trap, tid, addresses, count, SIGSETXID);
}

/* The program may be sent the same signal. An ignored one in user mode is as good as ours. Where
 * that cannot be told, ours is known by its code, which is that of a descriptor's last event. */
static bool has_sprung(const struct trap *trap, const struct tracee *tracee)
{
    siginfo_t info;
    if (tracee->stop != TRACEE_AT_SIGNAL || tracee->signal != trap->signal ||
        tracee_request(tracee, PTRACE_GETSIGINFO, 0, (uintptr_t)&info) != 0)
        return false;
    if (SR_MARKS_BEGUN_CALLS)
        return tracee_call(tracee).finished_number < 0 && info.si_code != SI_TKILL;
    return info.si_code == (trap->signal == SIGCHLD ? SI_SIGIO : POLL_HUP) &&
           !tracee_call(tracee).has_failed;
}

/* The thread may have gone on from one breakpoint to another, which has not fired yet. */
static bool has_fired_here(const struct trap *trap, const struct tracee *tracee)
{
    uint64_t count;
    for (size_t i = 0; i < trap->count; i++)
        if (trap->addresses[i] == tracee_pc(tracee))
            return read(trap->events[i], &count, sizeof count) == sizeof count && count;
    return false;
}

bool trap_remove(struct trap *trap, struct tracee *tracee)
{
    if (!trap->count)
        return false;
    bool may_step = SR_STEPS_OVER_BREAKPOINTS && trap->addresses[0];
    bool is_step_unknown = may_step && tracee->stop == TRACEE_RUNS;
    if (may_step)
        tracee->step =
            !is_step_unknown && has_fired_here(trap, tracee) ? STEP_CERTAIN : STEP_POSSIBLE;
    while (trap->count)
        close(trap->events[--trap->count]);
    if (tracee->stop == TRACEE_RUNS)
        tracee_wait(tracee, 0);
    if (has_sprung(trap, tracee))
        tracee->stop = TRACEE_TRAPPED;
    return tracee->stop == TRACEE_TRAPPED && !is_step_unknown;
}
