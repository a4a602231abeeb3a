#include "recorder/host/interpose/restart.h"

#include "recorder/host/tick_sources.h"
#include "recorder/unwind/readable.h"

bool sr_attempt_lost_signal(const struct sr_attempt *attempt, const sigset_t *mask)
{
    if (attempt->signals_postponed != sr_tls.signals_postponed)
        return true;
    return mask && attempt->ticks_taken != sr_tls.ticks_taken &&
           sr_is_readable((uint64_t)mask, SR_MASK_SIZE) &&
           (sr_pending_signals() & ~sr_mask_of(mask) & ~SR_SIGNAL_BIT(SR_TIMER_SIGNAL));
}

static int64_t elapsed_ns(clockid_t clock, int64_t origin_ns)
{
    int64_t now_ns = origin_ns ? clock_ns(clock) : 0;
    return now_ns > origin_ns ? now_ns - origin_ns : 0;
}

const struct timespec *sr_time_left(clockid_t clock, int64_t origin_ns,
                                    const struct timespec *timeout, struct timespec *left)
{
    if (!timeout)
        return NULL;
    struct timespec spent = timespec_of(elapsed_ns(clock, origin_ns));
    bool borrows = timeout->tv_nsec < spent.tv_nsec;
    *left = (struct timespec){timeout->tv_sec - spent.tv_sec - borrows,
                              timeout->tv_nsec - spent.tv_nsec + (borrows ? SECOND : 0)};
    if (left->tv_sec < 0)
        *left = (struct timespec){0, 0};
    return left;
}

int sr_milliseconds_left(int64_t origin_ns, int timeout)
{
    int64_t spent = elapsed_ns(CLOCK_MONOTONIC, origin_ns) / MILLISECOND;
    return timeout < 0 ? timeout : spent < timeout ? timeout - (int)spent : 0;
}
