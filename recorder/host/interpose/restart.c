#include "recorder/host/interpose/restart.h"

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
