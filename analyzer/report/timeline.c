#include "analyzer/report/timeline.h"

#include <math.h>
#include <sys/param.h>

#include "analyzer/store/events.h"
#include "analyzer/store/kinds.h"
#include "common/memory.h"
#include "common/text/progress.h"

enum {
    MOST_SLICES = 400,
    SHORTEST_SLICE_NS = 20000000, /* any shorter, and the CPU lane would show the sampling beat */
    HEAP_STEPS = 2048, /* in a slice, which shows the highest so that a spike is not missed */
};

/* The lanes. Those of a program's own kinds come last. */
enum {
    CPU,
    HEAP,
    MUTEX,
    BLOCK,
    FIRST_OWN,
    MOST_LANES = FIRST_OWN + 3
};

struct lane {
    bool has_events;
    double values[MOST_SLICES];
};

struct context {
    size_t lane;
    int64_t process_end_ns;
};

struct timeline {
    const char *kinds[MOST_LANES]; /* of each lane's events */
    size_t lane_count;
    REEL_ARRAY(struct context) contexts;
    REEL_ARRAY(bool) has_lane; /* by context */

    size_t slices; /* this and the rest are for the recording at hand */
    double slice_ns;
    struct lane lanes[MOST_LANES];
    double *heap_changes;
};

static size_t lane_of(const struct timeline *timeline, const char *kind)
{
    size_t lane = 0;
    while (lane < timeline->lane_count && strcmp(timeline->kinds[lane], kind) != 0)
        lane++;
    return lane;
}

static void assign_lanes(struct timeline *timeline, const struct profile *profile, struct sql *sql)
{
    for (size_t i = 0; i < profile->kinds.count && timeline->lane_count < MOST_LANES; i++) {
        const char *kind = profile->kinds.items[i].name;
        if (!kind_is_heap(kind) && lane_of(timeline, kind) == timeline->lane_count)
            timeline->kinds[timeline->lane_count++] = kind;
    }
    sqlite3_stmt *row =
        sql_query(sql, "select 0, '', null union all select context_id, kind, end_ns"
                       " from context left join process using (process_id)");
    while (sql_next(sql, row)) {
        struct context context = {lane_of(timeline, row_text(row, 1)), row_int_or(row, 2, FOREVER)};
        sql_expect(sql, row_int(row, 0) == (int64_t)timeline->contexts.count);
        array_push(&timeline->contexts, context);
        array_push(&timeline->has_lane, context.lane < timeline->lane_count);
    }
}

static size_t index_of(double time_ns, double step_ns, size_t steps)
{
    return (size_t)MAX(0, MIN(time_ns / step_ns, (double)steps - 1));
}

/* Shares an amount among the slices that [from, from + length) touches, per nanosecond. */
static void spread(const struct timeline *timeline, struct lane *lane, double from, double length,
                   double amount)
{
    size_t slice = index_of(from, timeline->slice_ns, timeline->slices);
    size_t last = index_of(from + length, timeline->slice_ns, timeline->slices);
    for (; slice < last; slice++) {
        double inside = (double)(slice + 1) * timeline->slice_ns - from;
        double part = amount * inside / length;
        lane->values[slice] += part / timeline->slice_ns;
        amount -= part;
        from += inside;
        length -= inside;
    }
    lane->values[slice] += amount / timeline->slice_ns;
}

static void change_heap(struct timeline *timeline, int64_t time_ns, double bytes)
{
    size_t steps = timeline->slices * HEAP_STEPS;
    if (time_ns != FOREVER)
        timeline->heap_changes[index_of((double)time_ns, timeline->slice_ns / HEAP_STEPS, steps)] +=
            bytes;
}

static void add_event(void *argument, struct event_row *event)
{
    struct timeline *timeline = argument;
    struct context context = timeline->contexts.items[event->context];
    struct lane *lane = &timeline->lanes[context.lane];
    double time = (double)event->time_ns, length = (double)event->raw_value;
    double value = (double)event->value;
    if (event->time_ns == NO_TIME)
        return;
    lane->has_events = true;
    if (context.lane == HEAP) {
        int64_t freed_ns = event->end_ns == NO_TIME ? FOREVER : event->end_ns;
        change_heap(timeline, event->time_ns, value);
        change_heap(timeline, MIN(freed_ns, context.process_end_ns), -value);
    } else if (context.lane >= FIRST_OWN) {
        spread(timeline, lane, time, 0, 1e9); /* events a second */
    } else {
        spread(timeline, lane, context.lane == CPU ? time - length : time, length, value);
    }
}

static void fill_lanes(struct timeline *timeline, struct sql *sql, int64_t recording_id,
                       double duration_ns)
{
    memset(timeline->lanes, 0, sizeof timeline->lanes);
    if (duration_ns <= 0)
        return;
    timeline->slices = 1 + index_of(duration_ns, SHORTEST_SLICE_NS, MOST_SLICES);
    timeline->slice_ns = duration_ns / (double)timeline->slices;
    timeline->heap_changes = must_alloc(timeline->slices * HEAP_STEPS, sizeof(double));
    struct event_scan scan = {timeline->has_lane.items, timeline->has_lane.count, add_event,
                              timeline};
    events_near(sql, recording_id, ALL_TIME, &scan);

    double live = 0, *highest = timeline->lanes[HEAP].values;
    for (size_t step = 0; step < timeline->slices * HEAP_STEPS; step++) {
        live += timeline->heap_changes[step];
        highest[step / HEAP_STEPS] = MAX(highest[step / HEAP_STEPS], live);
    }
    free(timeline->heap_changes);
}

static void write_lanes(const struct timeline *timeline, struct json *json)
{
    json_open(json, "lanes", '[');
    for (size_t lane = 0; lane < timeline->lane_count; lane++) {
        if (!timeline->lanes[lane].has_events)
            continue;
        json_open(json, NULL, '{');
        json_text(json, "kind", timeline->kinds[lane]);
        json_open(json, "values", '[');
        for (size_t i = 0; i < timeline->slices; i++)
            json_number(json, NULL, timeline->lanes[lane].values[i]);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_spans(struct sql *sql, int64_t recording_id, struct json *json)
{
    sqlite3_stmt *row = sql_query(
        sql, "select name, start_ns, end_ns from phases where recording_id = ? order by 2",
        sql_int(recording_id));
    json_open(json, "spans", '[');
    while (sql_next(sql, row)) {
        json_open(json, NULL, '{');
        json_text(json, "name", row_text(row, 0));
        json_number(json, "startNs", row_real(row, 1));
        json_number(json, "endNs", row_real(row, 2));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void timeline_write(const struct profile *profile, struct sql *sql, struct json *json)
{
    struct timeline timeline = {.kinds = {"cpu", "alloc", "mutex", "block"},
                                .lane_count = FIRST_OWN};
    assign_lanes(&timeline, profile, sql);
    sqlite3_stmt *row =
        sql_query(sql, "select recording_id, host, command, start_unix_ns / 1000000,"
                       " duration_ns, complete_from_ns from recordings order by 1");
    json_open(json, "recordings", '[');
    while (sql_next(sql, row)) {
        progress_show("drawing the timeline", -1);
        json_open(json, NULL, '{');
        json_text(json, "host", row_text(row, 1));
        json_text(json, "command", row_text(row, 2));
        json_number(json, "startUnixMs", row_real(row, 3));
        json_number(json, "durationNs", row_real(row, 4));
        json_number(json, "completeFromNs", row_real(row, 5));
        write_spans(sql, row_int(row, 0), json);
        fill_lanes(&timeline, sql, row_int(row, 0), row_real(row, 4));
        write_lanes(&timeline, json);
        json_close(json, '}');
    }
    json_close(json, ']');
    free(timeline.contexts.items);
    free(timeline.has_lane.items);
}
