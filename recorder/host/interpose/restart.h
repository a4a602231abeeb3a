/* Some calls resume silently after a stop or a debugger's visit, but fail with EINTR if any handler
 * runs, whatever its flags. A tick that was pending meanwhile is such a handler. So when one of
 * these calls fails after a tick, and no handler of the program's has run, it is made again. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_RESTART_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_RESTART_H

#include "recorder/host/interpose/wait.h"
#include "recorder/host/relay.h"
#include "recorder/host/tick_signal.h"

struct sr_attempt {
    uint32_t ticks_taken, handlers_run, signals_postponed;
    int saved_errno;
    bool sees_handlers; /* or else one may have run without being counted */
};

static inline struct sr_attempt sr_attempt_begin(void)
{
    return (struct sr_attempt){sr_tls.ticks_taken, sr_tls.handlers_run, sr_tls.signals_postponed,
                               errno, sr_relay_is_on()};
}

/* For a call that has failed with EINTR. If a tick is to blame, this begins the next attempt. */
static inline bool sr_attempt_again(struct sr_attempt *attempt)
{
    if (attempt->ticks_taken == sr_tls.ticks_taken ||
        attempt->handlers_run != sr_tls.handlers_run || !attempt->sees_handlers)
        return false;
    errno = attempt->saved_errno;
    attempt->ticks_taken = sr_tls.ticks_taken;
    return true;
}

/* Evaluates `first`, and `again` for as long as a tick alone has made `is_interrupted` true of its
 * `result`. */
#define SR_RESTARTING_IF(is_interrupted, first, again)                                             \
    ({                                                                                             \
        struct sr_attempt attempt = sr_attempt_begin();                                            \
        __typeof__(first) result = (first);                                                        \
        while (unlikely(is_interrupted) && sr_attempt_again(&attempt))                             \
            result = (again);                                                                      \
        result;                                                                                    \
    })

#define SR_FAILED_WITH_EINTR (result == -1 && errno == EINTR)
#define SR_RESTARTING(first, again) SR_RESTARTING_IF(SR_FAILED_WITH_EINTR, first, again)

/* Whether a tick has kept back a signal that `mask` lets in. The relay has then postponed it, or
 * the tick's own mask has left it pending. `mask` may be NULL. */
bool sr_attempt_lost_signal(const struct sr_attempt *attempt, const sigset_t *mask);

/* A call that never resumes silently is to be made again only if it came with a mask of its own,
 * which the tick has put back before the signal that the call was interrupted for. */
#define SR_LOST_ITS_SIGNAL(mask) (SR_FAILED_WITH_EINTR && sr_attempt_lost_signal(&attempt, mask))

/* The same as SR_RESTARTING, as a wait of the kind `block` if `is_timed`. */
#define SR_BLOCKING(is_timed, first, again)                                                        \
    SR_WAITING_IF(is_timed, WAIT_BLOCK, SR_RESTARTING(first, again))

/* The time at which a call with a relative timeout begins, if it may have to be made again. */
static inline int64_t sr_restart_origin(clockid_t clock)
{
    return sr_relay_is_on() && sr_tick_signal_is_taken(SR_TIMER_SIGNAL) ? clock_ns(clock) : 0;
}

/* What is left of `timeout` by now, in `left`; or NULL if it is NULL. */
const struct timespec *sr_time_left(clockid_t clock, int64_t origin_ns,
                                    const struct timespec *timeout, struct timespec *left);
int sr_milliseconds_left(int64_t origin_ns, int timeout);

#endif
