/* Sums by slices of time, one recording at a time. The client tells the server which contexts and
 * stretches fall into one group. Each sum comes back as an event that stands for all of its own. */
#include "analyzer/store/clickhouse/conditions.h"
#include "analyzer/store/clickhouse/time_cells.h"

#define EVENT_COLUMNS                                                                              \
    "class, nest, stack_id, time_ns, last_ns, raw_value, value, count, lasts, place"

/* The contexts whose events go into one table, and one group of it. */
struct context_class {
    struct slices *slices;
    struct group example;
    uint32_t group; /* plus one, once it has an event */
};

struct slicer {
    const struct profile *profile;
    struct clickhouse *database;
    struct slicing *slicing;
    struct grouping trial;      /* of all contexts, whether they turn out to have events or not */
    struct interner span_names; /* as the histograms have them */

    struct slices *tables; /* this and the rest are of the current recording */
    size_t table_count;
    REEL_ARRAY(struct context_class) classes;
};

static struct slices *table_for(struct slicer *slicer, const char *stored_name, bool is_carried)
{
    for (size_t i = 0; i < slicer->table_count; i++) {
        struct slices *slices = &slicer->tables[i];
        const char *name = stored_kind_name(slicer->database, slices->recording, slices->kind);
        if (name && strcmp(name, stored_name) == 0)
            return slices_for_events(slices, 1, slices->kind->name, is_carried);
    }
    return NULL;
}

static struct group read_group(struct slicer *slicer, struct rows *row)
{
    struct clickhouse *database = slicer->database;
    bool is_log = slicer->tables->recording->is_log;
    return (struct group){rows_int(row, 3),
                          rows_int(row, 4),
                          rows_int(row, 5) ? rows_int(row, 6) : FOREVER,
                          is_log ? keep_text(database, row, 7) : NULL,
                          id_map_number(database, &database->label_sets, rows_int(row, 8)),
                          id_map_number(database, &database->activities, rows_int(row, 9)),
                          0,
                          rows_int(row, 2) != 0};
}

static void send_classes(struct slicer *slicer)
{
    struct clickhouse *database = slicer->database;
    const char *batches = is_of_recording(database, slicer->tables->recording);
    struct rows *row = rows_query(
        &database->client, "isb iibisii",
        "context_id, kind, carried, pid, tid, is_listed, process_end_ns, thread, "
        "label_set_id, " ACTIVITY_KEY " from %s any left join (select process_id, 1 as is_listed, "
        "end_ns as process_end_ns from %s where %s)"
        " as processes using process_id where %s and %s and %s order by context_id",
        all_shards(database, "context"), own_shard(database, "process"), batches, batches,
        context_condition(slicer->profile, &slicer->slicing->filter),
        touch_condition(database, windows_hull(slicer->tables->windows)));
    row_buffer *rows = client_table(&database->client, "context_class",
                                    "context_id UInt64, class UInt32, lasts UInt8, is_block UInt8");
    struct id_map classes = {0};
    slicer->classes.count = 0;
    while (rows_next(row)) {
        struct slices *slices = table_for(slicer, rows_text(row, 1), rows_int(row, 2));
        if (!slices)
            continue;
        struct group group = read_group(slicer, row);
        uint64_t key =
            (uint64_t)(slices - slicer->tables) << 32 | grouping_add(&slicer->trial, group);
        bool is_new;
        row_put_fixed(rows, (uint64_t)rows_int(row, 0), 8);
        row_put_fixed(rows, id_map_add(&classes, key, &is_new), 4);
        row_put_fixed(rows, slices->shape == SUM_OF_DURATIONS, 1);
        row_put_fixed(rows, slices->shape == SUM_OF_BLOCKS, 1);
        if (is_new)
            array_push(&slicer->classes, (struct context_class){slices, group, 0});
    }
    id_map_deinit(&classes);
}

static void send_nests(struct slicer *slicer)
{
    struct clickhouse *database = slicer->database;
    row_buffer *rows =
        client_table(&database->client, "stretch_nest", "stretch_id UInt64, nest UInt32");
    if (!commit_of(database, slicer->tables->recording)->span_depth)
        return;
    const char *batches = is_of_recording(database, slicer->tables->recording);
    struct rows *row =
        rows_query(&database->client, "iisi",
                   "stretch_id, parent_stretch_id, name, span_ns from %s any left join (select "
                   "span_id, span_ns"
                   " from %s as spans) as wholes using span_id where %s order by stretch_id",
                   all_shards(database, "stretch"),
                   spans_among(database, own_shard(database, "stretch"), batches), batches);
    stretch_nests nests = {0};
    while (rows_next(row)) {
        struct nest nest = {nest_of_stretch(&nests, rows_int(row, 1)),
                            intern_text(&slicer->span_names, rows_text(row, 2), NULL),
                            rows_int(row, 3)};
        if (!expect_whole(database, nest.name < slicer->trial.histograms->count))
            continue;
        uint32_t number = grouping_add_nest(&slicer->slicing->grouping, nest);
        array_push(&nests, (struct stretch_nest){rows_int(row, 0), number});
        row_put_fixed(rows, (uint64_t)rows_int(row, 0), 8);
        row_put_fixed(rows, number, 4);
    }
    free(nests.items);
}

/* Sums between the edges of all tables together fit each of them. */
static struct time_cells send_edges(const struct slicer *slicer)
{
    time_list edges = {0};
    for (size_t i = 0; i < slicer->table_count; i++)
        for (size_t k = 0; k < slicer->tables[i].edges.count; k++)
            array_push(&edges, slicer->tables[i].edges.items[k]);
    times_sort_distinct(&edges);
    struct time_cells cells = time_cells_send(slicer->database, &edges, slicer->tables->recording,
                                              windows_hull(slicer->tables->windows));
    free(edges.items);
    return cells;
}

/* A subquery with EVENT_COLUMNS. `last_ns` follows end_of in profile/slices.c. */
static const char *events_in(const struct slicer *slicer, struct window piece)
{
    struct clickhouse *database = slicer->database;
    struct window hull = windows_hull(slicer->tables->windows);
    return sql_format(
        database,
        "(select " EVENT_COLUMNS
        " from (select class, stretch_id, stack_id, time_ns, raw_value, value,"
        " count, lasts, bitXor(batch_id, bitShiftLeft(toUInt64(serial), 40)) as place,"
        " multiIf(is_block, greatest(time_ns, end_ns), lasts, time_ns + greatest(raw_value, 0), "
        "time_ns)"
        " as last_ns from %s any left join context_class using context_id"
        " prewhere context_id in (select context_id from context_class)"
        " where time_ns >= %s and time_ns < %s and last_ns >= %s and %s) as classed"
        " any left join stretch_nest using stretch_id)",
        all_shards(database, "event"), sql_integer(database, piece.from_ns),
        sql_integer(database, MIN(piece.to_ns, hull.to_ns)), sql_integer(database, hull.from_ns),
        span_condition(slicer->profile, &slicer->slicing->filter));
}

/* A duration that reaches over an edge is cut by the client, so it stays apart. */
static struct rows *ask_for_sums(const struct slicer *slicer, const char *events,
                                 struct time_cells cells)
{
    struct clickhouse *database = slicer->database;
    static const char types[] = "wwiiiif" VALUE_TYPES;
    if (slicer->tables->is_exact)
        return rows_query(&database->client, types,
                          "class, nest, stack_id, time_ns, last_ns, raw_value, count, value,"
                          " toFloat64(value) from %s as events",
                          events);
    events = time_cells_add_slice(database, cells, events, EVENT_COLUMNS, "time_ns", "first_slice");
    events = time_cells_add_slice(database, cells, events, EVENT_COLUMNS ", first_slice", "last_ns",
                                  "last_slice");
    return rows_query(&database->client, types,
                      "class, nest, stack_id, min(time_ns), min(last_ns), min(raw_value), "
                      "sum(count), " SUM_OF_VALUES
                      " from %s as events group by class, nest, stack_id, first_slice,"
                      " last_slice, if(lasts and first_slice != last_slice, place, 0)",
                      events);
}

static bool add_sums(struct slicer *slicer, struct rows *row)
{
    struct clickhouse *database = slicer->database;
    struct grouping *grouping = &slicer->slicing->grouping;
    while (rows_next(row)) {
        struct event_row event = {.stack =
                                      id_map_number(database, &database->stacks, rows_int(row, 2)),
                                  .time_ns = rows_int(row, 3),
                                  .end_ns = rows_int(row, 4),
                                  .raw_value = rows_int(row, 5),
                                  .count = rows_real(row, 6),
                                  .value = rows_value(row, 7)};
        if (!expect_whole(database, (size_t)rows_int(row, 0) < slicer->classes.count &&
                                        (size_t)rows_int(row, 1) < grouping->nests.entries.count &&
                                        event.time_ns != FOREVER))
            continue;
        struct context_class *class = &slicer->classes.items[rows_int(row, 0)];
        if (!slices_touch(class->slices, &event))
            continue;
        class->group = class->group ?: 1 + grouping_add(grouping, class->example);
        if (!slicing_add(slicer->slicing, class->slices, class->group - 1,
                         (uint32_t)rows_int(row, 1), &event)) {
            rows_abandon(row);
            return false;
        }
    }
    return true;
}

static bool sum_recording(void *argument, struct slices *tables, size_t count)
{
    struct slicer *slicer = argument;
    slicer->tables = tables;
    slicer->table_count = count;
    send_classes(slicer);
    if (!slicer->classes.count)
        return true;
    send_nests(slicer);
    struct time_cells cells = send_edges(slicer);
    window_list pieces = pieces_of_time(tables->recording, windows_hull(tables->windows));
    bool fits = true;
    for (size_t i = 0; fits && i < pieces.count; i++)
        fits = add_sums(slicer, ask_for_sums(slicer, events_in(slicer, pieces.items[i]), cells));
    free(pieces.items);
    return fits;
}

bool clickhouse_sum_slices(const struct profile *profile, struct slicing *slicing)
{
    struct slicer slicer = {profile, clickhouse_of(profile->store), .slicing = slicing};
    const span_histograms *histograms = slicing->grouping.histograms;
    grouping_init(&slicer.trial, profile, &slicing->filter, histograms, slicing->grouping.grain);
    for (size_t i = 0; i < histograms->count; i++)
        intern_text(&slicer.span_names, histograms->items[i].name, NULL);
    bool fits = slicing_visit_recordings(slicing, sum_recording, &slicer);
    grouping_deinit(&slicer.trial);
    interner_deinit(&slicer.span_names);
    free(slicer.classes.items);
    return fits;
}
