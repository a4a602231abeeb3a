#ifndef STACKREEL_COMMON_CLOCK_H
#define STACKREEL_COMMON_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t ns_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND +
                     (uint64_t)time.tv_nsec); /* a file's may wrap */
}

/* 0 if the clock cannot be read, as that of a process that has gone. */
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? ns_of(now) : 0;
}

/* The counter is read after all earlier loads, and before later loads and stores. On AArch64 the
 * vDSO sees to that, with a load barrier on each side and an isb. An earlier store may still be on
 * its way, unless it was a release and an acquiring swap has followed, as a slot's claim does. */
static inline int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

#endif
