/* Finds where a level of memory is highest. The server runs through the changes of the level, and
 * reduces those of each slice to three: the first, the one that leads highest, and the last. From
 * those, a sweep finds the same peak in each slice as from all. */
#include "analyzer/store/clickhouse/conditions.h"
#include "analyzer/store/clickhouse/time_cells.h"
#include "analyzer/store/reading.h"

/* A subquery of change_ns and bytes, for the blocks that are live in the window; see block_life. */
static const char *changes_in(struct clickhouse *database, const struct kind *kind,
                              const struct recording *recording, struct window window,
                              struct window piece)
{
    const char *to = sql_integer(database, window.to_ns);
    return sql_format(
        database,
        "(select change_ns, bytes from (select time_ns, least(end_ns, process_end_ns) as gone_ns, "
        "value"
        " from %s prewhere context_id in (select context_id from %s where %s and %s and %s and %s)"
        " where greatest(time_ns, %s) < least(gone_ns, %s)) as blocks"
        " array join [time_ns, gone_ns] as change_ns, [value, -value] as bytes"
        " where change_ns >= %s and change_ns < %s)",
        all_shards(database, "event"), own_shard(database, "context"),
        is_of_recording(database, recording), kind_condition(database, kind),
        touch_condition(database, window), touch_condition(database, piece),
        sql_integer(database, window.from_ns), to, sql_integer(database, piece.from_ns),
        sql_integer(database, MIN(piece.to_ns, window.to_ns)));
}

static void add_each_change(struct clickhouse *database, const char *changes, struct sweep *sweep)
{
    struct rows *row = rows_query(
        &database->client, "ii",
        "change_ns, sum(bytes) from %s as changes group by change_ns order by change_ns", changes);
    while (rows_next(row))
        sweep_add(sweep, rows_int(row, 0), rows_int(row, 1));
}

/* Of the changes at one time, only the last leads to a level that ever held. */
static void add_turning_points(struct clickhouse *database, const char *changes,
                               struct sweep *sweep)
{
    struct rows *row = rows_query(
        &database->client, "iiiiii",
        "times[1], levels[1], times[indexOf(levels, arrayReduce('max', levels))],"
        " arrayReduce('max', levels), times[-1], levels[-1]"
        " from (select slice, arrayFilter((t, is_last) -> is_last, sorted, lasts) as times,"
        " arrayFilter((level, is_last) -> is_last, sums, lasts) as levels"
        " from (select slice, arraySort(groupArray(change_ns)) as sorted,"
        " arrayCumSum(arraySort((b, t) -> t, groupArray(bytes), groupArray(change_ns))) as sums,"
        " arrayMap((t, next) -> t != next, sorted, arrayPushBack(arrayPopFront(sorted), %s)) as "
        "lasts"
        " from %s as changes group by slice) as runs) as held order by slice",
        sql_integer(database, FOREVER), changes);
    while (rows_next(row))
        for (size_t column = 0; column < 6; column += 2)
            sweep_add(
                sweep, rows_int(row, column),
                saturating_add(rows_int(row, column + 1), column ? -rows_int(row, column - 1) : 0));
}

/* With NULL for the edges, it adds every change. */
static void sweep_level(struct clickhouse *database, const struct kind *kind,
                        const struct recording *recording, struct window window,
                        const time_list *edges, struct sweep *sweep)
{
    struct time_cells cells = {0};
    if (edges)
        cells = time_cells_send(database, edges, recording, window);
    window_list pieces = pieces_of_time(recording, window);
    for (size_t i = 0; i < pieces.count; i++) {
        const char *changes = changes_in(database, kind, recording, window, pieces.items[i]);
        if (edges)
            add_turning_points(database,
                               time_cells_add_slice(database, cells, changes, "change_ns, bytes",
                                                    "change_ns", "slice"),
                               sweep);
        else
            add_each_change(database, changes, sweep);
    }
    free(pieces.items);
}

void clickhouse_find_peaks(const struct profile *profile, struct slices *blocks)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct sweep sweep = {0};
    if (stored_kind_name(database, blocks->recording, blocks->kind))
        sweep_level(database, blocks->kind, blocks->recording, windows_hull(blocks->windows),
                    blocks->is_exact ? NULL : &blocks->edges, &sweep);
    slices_take_sweep(blocks, &sweep);
}

int64_t search_for_peak(const struct profile *profile, const struct kind *kind,
                        const struct recording *recording, window_list windows)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    int64_t highest_ns = kind->sampling == REEL_SAMPLING_MAPPING
                             ? commit_of(database, recording)->mapped_peak_ns
                             : recording->peak_ns;
    if (highest_ns == NO_TIME || windows_hold(windows, highest_ns))
        return highest_ns;
    time_list edges = {0};
    for (size_t i = 0; i < windows.count; i++) {
        array_push(&edges, windows.items[i].from_ns);
        array_push(&edges, windows.items[i].to_ns);
    }
    struct sweep sweep = {0};
    sweep_level(database, kind_source(kind), recording, windows_hull(windows), &edges, &sweep);
    int64_t peak_ns = sweep_peak(&sweep, windows.items, windows.count).time_ns;
    sweep_deinit(&sweep);
    free(edges.items);
    return peak_ns;
}
