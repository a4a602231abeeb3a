/* The system call that a tick has interrupted. On some processors a call that the kernel has set up
 * to run again looks just like one that has not begun, and only its instruction tells of either. */
#ifndef STACKREEL_RECORDER_HOST_INTERRUPTED_CALLS_H
#define STACKREEL_RECORDER_HOST_INTERRUPTED_CALLS_H

#include <errno.h>

#include "recorder/unwind/readable.h"

/* A program may jump to a bad address, or run code that cannot be read. */
static inline bool sr_may_read_call(const ucontext_t *context)
{
    const uint64_t reach = 4;
    return SR_MARKS_BEGUN_CALLS ||
           sr_is_readable(sr_context_register(context, SR_PC) - reach, 2 * reach);
}

/* As sr_context_restarted_call and sr_context_follows_eintr, for any context. */
static inline long sr_restarted_call(const ucontext_t *context)
{
    return sr_may_read_call(context) ? sr_context_restarted_call(context) : -1;
}

static inline bool sr_follows_eintr(const ucontext_t *context)
{
    if (!SR_MARKS_BEGUN_CALLS && (long)sr_context_register(context, SR_RESULT) != -EINTR)
        return false;
    return sr_may_read_call(context) && sr_context_follows_eintr(context);
}

/* Whether the call would sleep if it began now. If so it may fail with EINTR, as it would have had
 * the signal come a moment later. If not it may run, as if the signal had come a moment before.
 * Only for processors that do not mark the calls that have begun. */
bool sr_call_would_sleep(long call, const ucontext_t *context);

#endif
