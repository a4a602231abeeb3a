#include "analyzer/profile/slices.h"

#include "common/memory.h"
#include "common/search.h"

static int by_time(const void *left, const void *right)
{
    return REEL_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

void times_sort_distinct(time_list *times)
{
    reel_array_sort(times, by_time);
    size_t kept = 0;
    for (size_t i = 0; i < times->count; i++)
        if (!kept || times->items[i] != times->items[kept - 1])
            times->items[kept++] = times->items[i];
    times->count = kept;
}

static uint32_t slice_at(const time_list *edges, int64_t time_ns)
{
    return (uint32_t)partition_point(i, edges->count, edges->items[i] <= time_ns) - 1;
}

void slices_cut(struct slices *slices, int64_t width_ns)
{
    const struct recording *recording = slices->recording;
    time_list *edges = &slices->edges;
    slices->is_exact = !width_ns;
    edges->count = 0;
    array_push(edges, NO_TIME);
    array_push(edges, FOREVER);
    if (!width_ns || !recording->is_log)
        return;
    int64_t from_ns = MAX(0, slices->windows.items[0].from_ns);
    int64_t to_ns =
        MIN(recording->duration_ns, slices->windows.items[slices->windows.count - 1].to_ns);
    for (int64_t i = from_ns / width_ns + 1; i <= to_ns / width_ns; i++)
        array_push(edges, i * width_ns);
    array_push(edges, saturating_add(to_ns - to_ns % width_ns, width_ns));
    for (size_t i = 0; i < slices->windows.count; i++) {
        array_push(edges, slices->windows.items[i].from_ns);
        array_push(edges, slices->windows.items[i].to_ns);
    }
    for (size_t i = 0; i < recording->phases.count; i++) {
        array_push(edges, recording->phases.items[i].start_ns);
        array_push(edges, recording->phases.items[i].end_ns);
    }
    if (recording->complete_from_ns)
        array_push(edges, recording->complete_from_ns);
    times_sort_distinct(edges);
}

void slices_set_peaks(struct slices *slices, peak_list *levels, bool is_each_change)
{
    if (slices->is_exact) {
        slices->peaks = *levels;
        return;
    }
    const struct peak *level = levels->items, *end = level + levels->count;
    size_t count = slices->edges.count - 1;
    for (size_t i = 0; i < count; i++) {
        struct peak highest = {slices->edges.items[i], 0};
        bool starts_with_change = level < end && level->time_ns == highest.time_ns;
        if (is_each_change && level > levels->items && !starts_with_change)
            highest.bytes = level[-1].bytes;
        for (; level < end && level->time_ns < slices->edges.items[i + 1]; level++)
            if (level->bytes > highest.bytes)
                highest = *level;
        if (highest.bytes > 0) {
            array_push(&slices->peaks, highest);
            array_push(&slices->edges, highest.time_ns + 1);
        }
    }
    times_sort_distinct(&slices->edges);
    free(levels->items);
}

void slices_take_sweep(struct slices *slices, struct sweep *sweep)
{
    peak_list levels = sweep_levels(sweep);
    sweep_deinit(sweep);
    slices_set_peaks(slices, &levels, true);
}

static void add_sum(struct slices *slices, uint32_t group, const struct event_row *event,
                    uint32_t first, uint32_t last)
{
    array_push(&slices->sums,
               (struct slice_sum){event->stack, group, first, last, event->value, event->count});
}

/* Adds the part of a wait between two edges, if it has one. It fills them, or lies in one slice. */
static void add_part(struct slices *slices, uint32_t group, struct event_row wait, uint32_t from,
                     uint32_t to)
{
    const int64_t *edges = slices->edges.items;
    if (wait_clip(&wait, (struct window){edges[from], edges[to]}))
        add_sum(slices, group, &wait, from, to - from > 1 ? to : from);
}

static void add_duration(struct slices *slices, uint32_t group, const struct event_row *wait,
                         uint32_t first, uint32_t last)
{
    if (first == last) {
        add_sum(slices, group, wait, first, first);
        return;
    }
    add_part(slices, group, *wait, first, first + 1);
    /* The parts of a sampled wait are rounded, each in its own way. But it is short. */
    uint32_t step = wait->value % wait->raw_value == 0 ? last - first - 1 : 1;
    for (uint32_t from = first + 1; from < last; from += step)
        add_part(slices, group, *wait, from, from + step);
    add_part(slices, group, *wait, last, last + 1);
}

/* Until slices_finish, the edges of an exact table are in no order. */
static uint32_t edge_for(struct slices *slices, int64_t time_ns)
{
    if (!slices->is_exact)
        return slice_at(&slices->edges, time_ns);
    array_push(&slices->edges, time_ns);
    return (uint32_t)slices->edges.count - 1;
}

static int64_t end_of(const struct slices *slices, const struct event_row *event)
{
    if (slices->shape == SUM_OF_BLOCKS)
        return block_life(event, FOREVER).to_ns;
    if (slices->shape == SUM_OF_DURATIONS && event->raw_value > 0)
        return MIN(saturating_add(event->time_ns, event->raw_value), FOREVER - 1);
    return event->time_ns;
}

struct slices *slices_for_events(struct slices *tables, size_t count, const char *kind_name,
                                 bool are_carried)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(tables[i].kind->name, kind_name) == 0 &&
            (!are_carried || tables[i].shape == SUM_OF_BLOCKS))
            return &tables[i];
    return NULL;
}

bool slices_touch(const struct slices *slices, const struct event_row *event)
{
    const window_list *windows = &slices->windows;
    size_t next = partition_point(i, windows->count, windows->items[i].to_ns <= event->time_ns);
    return next < windows->count && windows->items[next].from_ns <= end_of(slices, event);
}

void slices_add(struct slices *slices, uint32_t group, const struct event_row *event)
{
    int64_t end_ns = end_of(slices, event);
    uint32_t first = edge_for(slices, event->time_ns);
    uint32_t last = end_ns == event->time_ns ? first : edge_for(slices, end_ns);
    if (slices->shape == SUM_OF_DURATIONS && !slices->is_exact)
        add_duration(slices, group, event, first, last);
    else
        add_sum(slices, group, event, first, last);
}

void slices_finish(struct slices *slices)
{
    if (!slices->is_exact)
        return;
    time_list *edges = &slices->edges;
    int64_t *times = must_copy(edges->items, edges->count * sizeof *times);
    times_sort_distinct(edges);
    for (size_t i = 0; i < slices->sums.count; i++) {
        struct slice_sum *sum = &slices->sums.items[i];
        bool is_moment = sum->first == sum->last;
        sum->first = slice_at(edges, times[sum->first]);
        sum->last = is_moment ? sum->first : slice_at(edges, times[sum->last]);
    }
    free(times);
}

void slices_widen(struct slices *slices, int64_t width_ns)
{
    struct slices finer = *slices;
    *slices = (struct slices){finer.recording, finer.kind, finer.shape, .windows = finer.windows};
    slices_cut(slices, width_ns);
    slices_set_peaks(slices, &finer.peaks, finer.is_exact);
    uint32_t *wider = must_alloc(finer.edges.count, sizeof *wider);
    for (size_t i = 0; i < finer.edges.count; i++)
        wider[i] = slice_at(&slices->edges, finer.edges.items[i]);
    array_reserve(&slices->sums, finer.sums.count);
    for (size_t i = 0; i < finer.sums.count; i++) {
        const struct slice_sum *sum = &finer.sums.items[i];
        struct event_row event = {.stack = sum->stack, .value = sum->value, .count = sum->count};
        if (slices->shape == SUM_OF_DURATIONS && sum->last > sum->first) {
            event.time_ns = finer.edges.items[sum->first];
            event.raw_value = finer.edges.items[sum->last] - event.time_ns;
            add_duration(slices, sum->group, &event, wider[sum->first], wider[sum->last]);
        } else {
            add_sum(slices, sum->group, &event, wider[sum->first], wider[sum->last]);
        }
    }
    free(wider);
    free(finer.edges.items);
    free(finer.sums.items);
}

bool slicing_visit_recordings(struct slicing *slicing, tables_visitor *visit, void *argument)
{
    struct slices *tables = slicing->tables.items;
    bool fits = true;
    for (size_t first = 0, end = 0; fits && first < slicing->tables.count; first = end) {
        while (end < slicing->tables.count && tables[end].recording == tables[first].recording)
            end++;
        fits = visit(argument, tables + first, end - first);
    }
    return fits;
}

void slices_deinit(struct slices *slices)
{
    free(slices->windows.items);
    free(slices->edges.items);
    free(slices->peaks.items);
    free(slices->sums.items);
}
