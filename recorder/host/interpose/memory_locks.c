/* mlockall, which locks the program's memory but not the recorder's. The kernel refuses the call if
 * the whole address space exceeds RLIMIT_MEMLOCK, and ours is several times the usual limit. */
#include <sys/param.h>
#include <sys/resource.h>

#include "recorder/host/interpose/next.h"
#include "recorder/host/memory.h"
#include "recorder/host/seccomp.h"
#include "recorder/unwind/maps.h"

SR_DECLARE_NEXT(mlockall);

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

static void for_each_own(void (*visit)(void *context, struct sr_range range), void *context)
{
    uint64_t area = (uint64_t)sr_session.area;
    visit(context, (struct sr_range){area, area + sr_area_size(sr_session.small_slot_count)});
    visit(context,
          (struct sr_range){(uint64_t)__ehdr_start, roundup((uint64_t)_end, sr_page_size())});
    sr_memory_for_each(visit, context);
}

static void unlock(void *unused, struct sr_range range)
{
    (void)unused;
    sr_call(SYS_munlock, (long)range.start, (long)(range.end - range.start));
}

/* Leaves in `rest` what comes after the range if it begins there, or else what comes before it. */
static void trim(void *piece, struct sr_range own)
{
    struct sr_range *rest = piece;
    if (sr_range_has(own, rest->start))
        rest->start = MIN(own.end, rest->end);
    else if (sr_range_has(*rest, own.start))
        rest->end = own.start;
}

/* Adds up the program's mappings, and unless `flags` is negative locks them. Ours may have been
 * merged with them. False if they cannot be listed. */
static bool go_through_mappings(int flags, uint64_t *total)
{
    char input[512], path[1];
    struct sr_maps maps;
    if (!sr_maps_open(&maps, input, sizeof input))
        return false;
    for (struct sr_range rest; sr_maps_next(&maps, &rest, path, 0);) {
        while (rest.start < rest.end) {
            struct sr_range piece = rest;
            for_each_own(trim, &piece);
            bool is_the_programs = piece.start == rest.start;
            long size = is_the_programs ? (long)(piece.end - piece.start) : 0;
            *total += (uint64_t)size;
            if (size && flags >= 0)
                sr_call(SYS_mlock2, (long)piece.start, size, flags);
            rest.start = piece.start + (uint64_t)size;
        }
    }
    sr_maps_close(&maps);
    return true;
}

static bool program_fits_limit(void)
{
    struct rlimit limit = {0, 0};
    uint64_t total = 0;
    sr_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, (long)&limit);
    return go_through_mappings(-1, &total) && total <= limit.rlim_cur;
}

SR_EXPORT int mlockall(int flags)
{
    int saved_errno = errno;
    if (!sr_session.area)
        return SR_NEXT(mlockall)(flags);
    static const int calls[] = {SYS_mlock2, SYS_munlockall, -1};
    static bool may_lock_later;
    if (flags & MCL_FUTURE) {
        sr_memory_avoid_locking();
        may_lock_later = true;
    }
    bool locks_by_piece = (flags & MCL_CURRENT) &&
                          !(flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) &&
                          sr_filters_allow(calls) && program_fits_limit();
    if (!locks_by_piece) {
        int result = SR_NEXT(mlockall)(flags);
        if (result == 0)
            for_each_own(unlock, NULL);
        return result;
    }
    /* Either call sets what becomes of later mappings, as the whole one would. */
    if (flags & MCL_FUTURE ? SR_NEXT(mlockall)(flags & ~MCL_CURRENT)
                           : may_lock_later && sr_call(SYS_munlockall))
        return SR_NEXT(mlockall)(flags);
    go_through_mappings(flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0, &(uint64_t){0});
    errno = saved_errno;
    return 0;
}
