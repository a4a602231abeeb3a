/* Applies a filter to processes, to activities and to time. */
#ifndef STACKREEL_ANALYZER_PROFILE_FILTER_H
#define STACKREEL_ANALYZER_PROFILE_FILTER_H

#include "analyzer/profile/event.h"
#include "analyzer/profile/profile.h"

bool filter_names_pid(const struct filter *filter, uint32_t pid);
bool filter_limits_activity(const struct filter *filter);
bool filter_accepts_activity(const struct filter *filter, const struct activity *activity);

static inline bool slowness_is_same(struct slowness a, struct slowness b)
{
    return a.is_given == b.is_given && a.ns == b.ns && a.percentile == b.percentile;
}

/* For a question about another kind than the filter was meant for: without the conditions that this
 * kind cannot meet. */
struct filter filter_for_kind(const struct filter *filter, const struct kind *kind);

/* What --from, --to and --last leave of a recording that has lasted this long. */
struct window filter_bounds(const struct filter *filter, int64_t duration_ns);

/* In order. There are several if a phase repeats, and none if the filter leaves no time. */
typedef REEL_ARRAY(struct window) window_list;

window_list filter_windows(const struct filter *filter, const struct recording *recording);
bool windows_hold(window_list windows, int64_t time_ns);

/* From the start of the first to the end of the last. There must be one. */
static inline struct window windows_hull(window_list windows)
{
    return (struct window){windows.items[0].from_ns, windows.items[windows.count - 1].to_ns};
}

struct extent filter_extent(const struct filter *filter, const struct summary *summary);

/* The time through which a ready query follows a level's blocks: the last window. A peak has none
 * but its moment, after which it ends. Without either, the result ends before it begins. */
struct window level_window(const struct filter *filter, const struct recording *recording,
                           const struct kind *level, int64_t peak_ns);

#endif
