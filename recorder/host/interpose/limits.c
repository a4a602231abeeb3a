#include "recorder/host/interpose/limits.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recorder/host/interpose/next.h"
#include "recorder/host/memory.h"

SR_DECLARE_NEXT(prlimit);

/* The library's code and data, and the maths library's. */
#define LIBRARIES_SIZE (2 << 20)

/* A limit on the address space that the program has set, and the higher one that stands for it. */
static struct rlimit asked, granted;
static bool is_raised;

/* The library takes at most one part in this many of a limit, or else 1 MiB. */
enum {
    PARTS_FOR_THREADS = 64,
    PARTS_FOR_SLOTS = 256,
};

static size_t share_of(rlim_t limit, unsigned parts)
{
    return MAX(limit / parts, 1 << 20);
}

static long call_prlimit(const struct rlimit *limit, struct rlimit *old)
{
    return sr_call(SYS_prlimit64, 0, RLIMIT_AS, (long)limit, (long)old);
}

size_t sr_limits_init(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    call_prlimit(NULL, &limit);
    if (limit.rlim_cur != RLIM_INFINITY)
        sr_memory_allow(share_of(limit.rlim_cur, PARTS_FOR_THREADS));
    return share_of(limit.rlim_cur, PARTS_FOR_SLOTS);
}

static rlim_t plus(rlim_t limit, size_t extra, rlim_t most)
{
    return limit >= most ? limit : limit + MIN(extra, most - limit);
}

/* Adds what the recorder has and may yet take, as far as the hard limit goes. */
static struct rlimit with_room_for_recorder(struct rlimit limit, rlim_t most)
{
    size_t share = share_of(limit.rlim_cur, PARTS_FOR_THREADS);
    sr_memory_allow(share);
    size_t extra = LIBRARIES_SIZE + sr_area_size(sr_session.small_slot_count) + sr_memory_mapped();
    extra += limit.rlim_cur == RLIM_INFINITY ? 0 : share;
    return (struct rlimit){plus(limit.rlim_cur, extra, MAX(most, limit.rlim_max)),
                           plus(limit.rlim_max, extra, most)};
}

static int exchange_space_limit(const struct rlimit *limit, struct rlimit *old)
{
    struct rlimit real = {0}, wanted = limit ? *limit : asked;
    if (call_prlimit(NULL, &real) != 0)
        return SR_NEXT(prlimit)(0, RLIMIT_AS, limit, old);
    bool is_ours = is_raised && memcmp(&real, &granted, sizeof real) == 0;
    struct rlimit before = is_ours ? asked : real;
    if (limit) {
        bool is_valid = wanted.rlim_cur <= wanted.rlim_max;
        bool may_raise = is_valid && !sr_in_vfork_child();
        struct rlimit raised = may_raise ? with_room_for_recorder(wanted, real.rlim_max) : wanted;
        raised.rlim_cur = is_valid ? MIN(raised.rlim_cur, raised.rlim_max) : raised.rlim_cur;
        if (SR_NEXT(prlimit)(0, RLIMIT_AS, &raised, NULL) != 0)
            return -1;
        if (may_raise) {
            asked = wanted;
            granted = raised;
            is_raised = memcmp(&asked, &granted, sizeof asked) != 0;
        }
    }
    if (old)
        *old = before;
    return 0;
}

void sr_limits_hand_over(void)
{
    struct rlimit real = {0};
    if (is_raised && call_prlimit(NULL, &real) == 0 && memcmp(&real, &granted, sizeof real) == 0)
        call_prlimit(&asked, NULL);
}

void sr_limits_take_back(void)
{
    struct rlimit real = {0};
    if (is_raised && call_prlimit(NULL, &real) == 0 && memcmp(&real, &asked, sizeof real) == 0)
        exchange_space_limit(&real, NULL);
}

static bool is_disguised(pid_t pid, __rlimit_resource_t resource)
{
    return resource == RLIMIT_AS && sr_session.area && (!pid || pid == getpid());
}

SR_EXPORT int prlimit(pid_t pid, __rlimit_resource_t resource, const struct rlimit *limit,
                      struct rlimit *old)
{
    return is_disguised(pid, resource) ? exchange_space_limit(limit, old)
                                       : SR_NEXT(prlimit)(pid, resource, limit, old);
}

SR_DECLARE_NEXT(setrlimit);
SR_DECLARE_NEXT(getrlimit);

SR_EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    return is_disguised(0, resource) ? exchange_space_limit(limit, NULL)
                                     : SR_NEXT(setrlimit)(resource, limit);
}

SR_EXPORT int getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
    return is_raised && is_disguised(0, resource) ? exchange_space_limit(NULL, limit)
                                                  : SR_NEXT(getrlimit)(resource, limit);
}

/* On a 64-bit processor these are the same functions. */
SR_EXPORT int prlimit64(pid_t pid, __rlimit_resource_t resource, const struct rlimit64 *limit,
                        struct rlimit64 *old)
{
    return prlimit(pid, resource, (const struct rlimit *)limit, (struct rlimit *)old);
}

SR_EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit)
{
    return setrlimit(resource, (const struct rlimit *)limit);
}

SR_EXPORT int getrlimit64(__rlimit_resource_t resource, struct rlimit64 *limit)
{
    return getrlimit(resource, (struct rlimit *)limit);
}
