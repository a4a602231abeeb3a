/* What sends a thread its ticks.
 *
 * A POSIX timer on the thread's CPU clock is cheap to make and sees system time, but fires only at
 * the scheduler's tick. Its signal is one that glibc keeps for itself and lets no program block,
 * handle or wait for, so the program's masks need no disguise.
 *
 * A perf event adds the full rate in user mode, where it cannot disturb a system call. Its signal
 * has to be SIGTRAP. A thread gives the event up before it blocks that, so none is ever pending,
 * and all do while the program handles or ignores it. */
#ifndef STACKREEL_RECORDER_HOST_TICK_SOURCES_H
#define STACKREEL_RECORDER_HOST_TICK_SOURCES_H

#include <time.h>

#include "recorder/host/kernel_signals.h"
#include "recorder/host/thread.h"

#define SR_TICK_SIGNALS (SR_SIGNAL_BIT(SR_TIMER_SIGNAL) | SR_SIGNAL_BIT(SIGTRAP))

/* What the handler of a tick blocks, at the least. */
#define SR_TICK_MASK (SR_TICK_SIGNALS | SR_SIGNAL_BIT(SR_SETXID_SIGNAL))

/* Marks a signal as ours: the value of a timer's, and the data of a perf event's. */
#define SR_TICK_TAG 0x53524c54

enum sr_tick_origin {
    SR_NO_TICK,
    SR_FROM_TIMER,
    SR_FROM_PERF,
    SR_FROM_COLLECTOR, /* an invitation: see sources/perf/invitation.h */
};

static inline __attribute__((always_inline)) bool sr_is_perf_tick(const siginfo_t *trap)
{
    const int trap_perf = 6;
    uint64_t data; /* si_perf_data, which glibc does not name, follows si_addr */
    __builtin_memcpy(&data, &trap->si_addr + 1, sizeof data);
    return trap->si_code == trap_perf && data == SR_TICK_TAG;
}

enum sr_tick_origin sr_tick_origin_of(const siginfo_t *info);

/* The kernel's three CPU clocks of a thread. The first two advance only at the scheduler's tick. */
enum sr_thread_clock {
    SR_USER_AND_SYSTEM,
    SR_USER_ONLY,
    SR_EXACT,
};

/* `tid` is 0 for the calling thread. */
static inline clockid_t sr_thread_clock(int tid, enum sr_thread_clock clock)
{
    return (clockid_t)(~(unsigned)tid << 3 | 4 | clock);
}

/* For a new recording. A timer on SR_USER_ONLY never fires in a system call. */
void sr_tick_sources_init(int64_t period_ns, enum sr_thread_clock timer_clock);

bool sr_timer_is_affordable(void);

/* A timer that sends thread `tid` one tick as soon as it runs. Returns its id, or -1. */
int sr_timer_create_once(int tid);
void sr_timer_delete(int timer);

/* The calling thread's timer, which fires after each period too. */
void sr_tick_sources_add_timer(struct sr_cpu_clock *cpu);

/* At a timer's tick: adds or drops the calling thread's perf event, as `context` allows. Returns
 * whether it has added one. */
bool sr_tick_sources_review(struct sr_cpu_clock *cpu, const ucontext_t *context, bool has_sigtrap);

/* Ends both. Any thread may call it. */
void sr_tick_sources_release(struct sr_cpu_clock *cpu);

/* Each timer takes a place of RLIMIT_SIGPENDING. This ends those of all threads, and lets no other
 * be made. Returns whether there was one. */
bool sr_tick_sources_stop(void);
void sr_tick_sources_forked(void);

/* Ends the perf event of the calling thread, or those of all threads. */
void sr_tick_sources_spare_sigtrap(bool is_blocked_already);
void sr_tick_sources_drop_perf_events(void);

/* Call one of these around any change of the calling thread's mask. */
static inline void sr_tick_sources_before_blocking(uint64_t mask)
{
    if (mask & SR_SIGNAL_BIT(SIGTRAP))
        sr_tick_sources_spare_sigtrap(false);
}

static inline void sr_tick_sources_after_blocking(uint64_t mask)
{
    if (mask & SR_SIGNAL_BIT(SIGTRAP))
        sr_tick_sources_spare_sigtrap(true);
}

/* Takes away ticks that are pending because their signal is blocked. */
void sr_tick_sources_drain(int number);

#endif
