#include "analyzer/profile/filter.h"

#include <string.h>

#include "common/memory.h"

bool filter_limits_time(const struct filter *filter)
{
    return filter->phase || filter->from_ns || filter->to_ns || filter->last_ns;
}

bool filter_names_pid(const struct filter *filter, uint32_t pid)
{
    for (size_t i = 0; i < filter->pids.count; i++)
        if ((uint32_t)filter->pids.items[i] == pid)
            return true;
    return false;
}

bool filter_limits_activity(const struct filter *filter)
{
    return filter->state || filter->idle == IDLE_WITHOUT || filter->idle == IDLE_ONLY;
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter_limits_time(filter) && !filter_limits_activity(filter) && !filter->pids.count &&
           !filter->threads.count && !filter->labels.count && !filter->span;
}

bool filter_accepts_activity(const struct filter *filter, const struct activity *activity)
{
    return (!filter->state || filter->state == activity->state) &&
           filter->idle != (activity->is_idle ? IDLE_WITHOUT : IDLE_ONLY);
}

void filter_set_idle_apart(struct filter *filter, const struct kind *kind)
{
    /* Any wait inside a span holds that span up. */
    if (filter->idle == IDLE_UNSAID && kind_has_states(kind))
        filter->idle = filter->span ? IDLE_WITH : IDLE_WITHOUT;
}

struct filter filter_for_kind(const struct filter *filter, const struct kind *kind)
{
    struct filter fitting = *filter;
    if (!kind || !kind_has_states(kind)) {
        fitting.state = REEL_STATE_NONE;
        fitting.idle = IDLE_UNSAID;
    }
    return fitting;
}

struct window filter_bounds(const struct filter *filter, int64_t duration_ns)
{
    int64_t from_ns = MAX(filter->from_ns, filter->last_ns ? duration_ns - filter->last_ns : 0);
    return (struct window){from_ns > 0 ? from_ns : NO_TIME, filter->to_ns ?: FOREVER};
}

static void add_window(window_list *windows, struct window bounds, struct window window)
{
    window = window_overlap(window, bounds);
    if (window.from_ns < window.to_ns)
        array_push(windows, window);
}

window_list filter_windows(const struct filter *filter, const struct recording *recording)
{
    window_list windows = {0};
    if (filter_limits_time(filter) &&
        (!recording->is_log || filter->from_ns > recording->duration_ns))
        return windows;
    struct window bounds = filter_bounds(filter, recording->duration_ns);
    if (!filter->phase)
        add_window(&windows, bounds, ALL_TIME);
    for (size_t i = 0; filter->phase && i < recording->phases.count; i++) {
        const struct recorded_phase *phase = &recording->phases.items[i];
        /* The last phase has no end: it takes whatever came as the recording closed. */
        int64_t end_ns = i + 1 < recording->phases.count ? phase->end_ns : FOREVER;
        if (strcmp(phase->name, filter->phase) == 0)
            add_window(&windows, bounds, (struct window){phase->start_ns, end_ns});
    }
    return windows;
}

bool windows_hold(window_list windows, int64_t time_ns)
{
    for (size_t i = 0; i < windows.count; i++)
        if (window_holds(windows.items[i], time_ns))
            return true;
    return false;
}

struct window level_window(const struct filter *filter, const struct recording *recording,
                           const struct kind *level, int64_t peak_ns)
{
    struct window window = {FOREVER, NO_TIME};
    window_list windows = filter_windows(filter, recording);
    if (level->shape != KIND_PEAK && windows.count)
        window = windows.items[windows.count - 1];
    else if (level->shape == KIND_PEAK && peak_ns != NO_TIME)
        window = (struct window){peak_ns + 1, peak_ns + 1};
    free(windows.items);
    return window;
}

static void extend(struct extent *extent, const struct recording *recording, struct window window)
{
    int64_t from = MAX(window.from_ns, 0), to = MIN(window.to_ns, recording->duration_ns);
    extent->first_ns = MIN(extent->first_ns, from);
    extent->last_ns = MAX(extent->last_ns, to);
    int64_t covered_from = MAX(from, recording->complete_from_ns);
    if (covered_from < to)
        extent->duration_ns = saturating_add(extent->duration_ns, to - covered_from);
    int64_t start = saturating_add(recording->start_unix_ns, from);
    if (recording->start_unix_ns && (!extent->start_unix_ns || start < extent->start_unix_ns))
        extent->start_unix_ns = start;
}

struct extent filter_extent(const struct filter *filter, const struct summary *summary)
{
    struct extent extent = {.first_ns = FOREVER};
    for (size_t i = 0; i < summary->recordings.count; i++) {
        window_list windows = filter_windows(filter, &summary->recordings.items[i]);
        for (size_t j = 0; j < windows.count; j++)
            extend(&extent, &summary->recordings.items[i], windows.items[j]);
        free(windows.items);
    }
    extent.first_ns = MIN(extent.first_ns, extent.last_ns);
    return extent;
}
