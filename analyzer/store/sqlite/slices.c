/* Sums by slices of time. */
#include "analyzer/store/sqlite/event_filter.h"
#include "common/memory.h"

/* Where a context's events go; found when the first one comes. */
struct destination {
    struct slices *slices; /* NULL if they are not wanted */
    bool is_known;
    uint32_t group; /* plus one; of those outside any span, once one has been added */
};

struct slicer {
    const struct profile *profile;
    struct database *database;
    struct slicing *slicing;
    struct event_filter filter;
    struct destination *destinations; /* indexed as the database's contexts */
    stretch_nests nests;
};

void database_find_peaks(const struct profile *profile, struct slices *blocks)
{
    struct database *database = database_of(profile->store);
    struct sweep sweep = {0};
    load_contexts(database);
    sweep_blocks(database, blocks->recording->id,
                 intern_string(&database->names, blocks->kind->name), windows_hull(blocks->windows),
                 &sweep);
    slices_take_sweep(blocks, &sweep);
}

static struct destination find_destination(struct slicer *slicer,
                                           const struct stored_context *context,
                                           struct slices *tables, size_t count)
{
    struct destination found = {slices_for_events(tables, count, context->kind, context->carried),
                                .is_known = true};
    if (!found.slices ||
        !sql_expect(&slicer->database->sql, context->label_set < slicer->profile->label_sets.count))
        return (struct destination){.is_known = true};
    return found;
}

static uint32_t add_group(struct slicer *slicer, const struct stored_context *context)
{
    return grouping_add(&slicer->slicing->grouping,
                        (struct group){context->pid, context->tid, context->process_end_ns,
                                       context->thread, context->label_set, context->activity, 0,
                                       context->carried});
}

static bool sum_recording(void *argument, struct slices *tables, size_t count)
{
    struct slicer *slicer = argument;
    struct database *database = slicer->database;
    struct event_scan scan =
        scan_near(database, tables->recording->id, windows_hull(tables->windows));
    while (scan_next(&scan)) {
        if (!event_filter_accepts(&slicer->filter, &scan))
            continue;
        struct destination *to = &slicer->destinations[scan.context - database->contexts.items];
        if (!to->is_known)
            *to = find_destination(slicer, scan.context, tables, count);
        if (!to->slices)
            continue;
        struct event_row event = scan_event(&scan);
        if (!sql_expect(&database->sql, event.stack <= slicer->profile->summary.stack_count &&
                                            event.time_ns != FOREVER))
            continue;
        if (!slices_touch(to->slices, &event))
            continue;
        to->group = to->group ?: 1 + add_group(slicer, scan.context);
        uint32_t nest = nest_of_stretch(&slicer->nests, scan_stretch(&scan));
        if (!slicing_add(slicer->slicing, to->slices, to->group - 1, nest, &event)) {
            sqlite3_finalize(scan.row);
            return false;
        }
    }
    return true;
}

bool database_sum_slices(const struct profile *profile, struct slicing *slicing)
{
    struct slicer slicer = {profile, database_of(profile->store), .slicing = slicing};
    event_filter_init(&slicer.filter, profile, &slicing->filter);
    slicer.destinations = must_alloc(slicer.database->contexts.count, sizeof *slicer.destinations);
    slicer.nests = nest_stretches(profile, &slicing->grouping);
    bool fits = slicing_visit_recordings(slicing, sum_recording, &slicer);
    free(slicer.nests.items);
    free(slicer.destinations);
    event_filter_deinit(&slicer.filter);
    return fits;
}

void database_list_processes(const struct profile *profile, int64_t slice_ns,
                             process_visitor *visit, void *argument)
{
    struct sql *sql = &database_of(profile->store)->sql;
    sqlite3_stmt *reading =
        sql_query(sql,
                  "select process_id, time_ns, max(rss_bytes) from process_stats"
                  " where rss_bytes > 0 group by process_id, time_ns / ? order by 1, 2",
                  sql_int(slice_ns));
    bool has_reading = sql_next(sql, reading);
    sqlite3_stmt *row = sql_query(sql, "select process_id, recording_id, pid, title, end_ns"
                                       " from processes order by 1");
    while (sql_next(sql, row)) {
        struct process_memory process = {row_int(row, 1), row_int(row, 2), row_text(row, 3),
                                         .end_ns = row_int_or(row, 4, FOREVER)};
        for (; has_reading && row_int(reading, 0) <= row_int(row, 0);
             has_reading = sql_next(sql, reading))
            array_push(&process.resident, (struct peak){row_int(reading, 1), row_int(reading, 2)});
        visit(argument, &process);
        free(process.resident.items);
    }
    if (has_reading)
        sqlite3_finalize(reading);
}
