#include "analyzer/store/clickhouse/selected_events.h"

#include "analyzer/store/reading.h"

/* What a selection takes of each recording: a window, or for a computed level a moment. */
struct parts {
    size_t count;
    struct window first, hull;
    bool are_alike;
};

/* A duration has a piece in each phase, so the context's phase leaves one window to a recording. */
static bool find_window(const struct selection *selection, const struct recording *recording,
                        window_list windows, struct window *window)
{
    *window = windows_hull(windows);
    if (selection->kind->shape == KIND_DURATION && recording->is_log && recording->complete_from_ns)
        window->from_ns = MAX(window->from_ns, recording->complete_from_ns);
    return window->from_ns < window->to_ns;
}

/* As a window that is from the moment, and to its `leaks_from_ns`. */
static bool find_moment(const struct profile *profile, const struct kind *kind,
                        const struct recording *recording, window_list windows,
                        struct window *window)
{
    struct moment moment;
    if (!moment_of_level(kind, recording, windows, &moment))
        moment.time_ns = search_for_peak(profile, kind, recording, windows);
    *window = (struct window){moment.time_ns, moment.leaks_from_ns};
    return moment.time_ns != NO_TIME;
}

static void add_part(const struct profile *profile, const struct selection *selection,
                     const struct recording *recording, row_buffer *rows, struct parts *parts)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    bool is_level = level_is_computed(selection->kind, recording);
    window_list windows = filter_windows(&selection->filter, recording);
    struct window window;
    bool has_part = windows.count && stored_kind_name(database, recording, selection->kind) &&
                    (is_level ? find_moment(profile, selection->kind, recording, windows, &window)
                              : find_window(selection, recording, windows, &window));
    free(windows.items);
    if (!has_part)
        return;
    struct window touched = {window.from_ns, is_level ? window.from_ns : window.to_ns};
    if (!parts->count++)
        *parts = (struct parts){1, window, touched, true};
    parts->are_alike &= memcmp(&window, &parts->first, sizeof window) == 0;
    parts->hull = (struct window){MIN(parts->hull.from_ns, touched.from_ns),
                                  MAX(parts->hull.to_ns, touched.to_ns)};
    const struct chosen_commit *commit = commit_of(database, recording);
    for (size_t i = 0; i < commit->batches.count; i++) {
        row_put_fixed(rows, commit->batches.items[i], 8);
        row_put_fixed(rows, (uint64_t)window.from_ns, 8);
        row_put_fixed(rows, (uint64_t)window.to_ns, 8);
    }
}

static struct parts send_parts(const struct profile *profile, const struct selection *selection,
                               bool of_logs, const struct recording *only)
{
    row_buffer *rows = client_table(&clickhouse_of(profile->store)->client, "selected_batch",
                                    "batch_id UInt64, from_ns Int64, to_ns Int64");
    struct parts parts = {0};
    const struct recording *recordings = only ?: profile->summary.recordings.items;
    for (size_t i = 0; i < (only ? 1 : profile->summary.recordings.count); i++)
        if (recordings[i].is_log == of_logs)
            add_part(profile, selection, &recordings[i], rows, &parts);
    return parts;
}

/* These follow block_life, wait_clip and window_holds. A constant that limits nothing is left out,
 * so that the server does not read the times. */
static const char *time_condition(struct clickhouse *database, const struct kind *kind,
                                  bool of_logs, const struct parts *parts,
                                  struct selected_events *events)
{
    const char *from = events->from_ns, *to = events->to_ns;
    if (of_logs && is_level_of_blocks(kind))
        return sql_format(database,
                          "time_ns <= %1$s and end_ns > %1$s"
                          " and (process_end_ns > %1$s or process_end_ns >= %2$s)",
                          from, to);
    if (parts->are_alike && parts->first.from_ns == NO_TIME && parts->first.to_ns == FOREVER)
        return "1";
    if (!of_logs || kind->shape != KIND_DURATION)
        return sql_format(database, "time_ns >= %s and time_ns < %s", from, to);
    events->is_cut = sql_format(database, "(time_ns < %s or raw_value > %s - time_ns)", from, to);
    return sql_format(
        database, "time_ns < %2$s and (time_ns >= %1$s or raw_value > %1$s - time_ns)", from, to);
}

static const char *join_contexts(struct clickhouse *database, const char *contexts,
                                 const char *columns, bool with_windows)
{
    if (!columns && !with_windows)
        return "";
    return sql_format(database,
                      "any left join (select context_id%s%s%s from %s %s where %s) as shared"
                      " using context_id",
                      columns ? ", " : "", columns ?: "", with_windows ? ", from_ns, to_ns" : "",
                      own_shard(database, "context"),
                      with_windows ? "any left join selected_batch using batch_id" : "", contexts);
}

bool select_events(const struct profile *profile, const struct selection *selection, bool of_logs,
                   const struct recording *recording, const char *context_columns,
                   struct selected_events *events)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    const struct filter *filter = &selection->filter;
    const struct kind *kind = selection->kind;
    struct parts parts = send_parts(profile, selection, of_logs, recording);
    if (!parts.count)
        return false;
    bool is_level = of_logs && is_level_of_blocks(kind);
    const char *phase =
        filter->phase && !is_level
            ? sql_format(database, " and phase = %s", sql_literal(database, filter->phase))
            : "";
    const char *contexts = sql_format(
        database, "batch_id in (select batch_id from selected_batch) and %s and %s and %s%s%s",
        kind_condition(database, is_level ? kind_source(kind) : kind),
        context_condition(profile, filter), touch_condition(database, parts.hull),
        is_level ? "" : " and not carried", phase);
    *events = (struct selected_events){
        .from_ns = parts.are_alike ? sql_integer(database, parts.first.from_ns) : "from_ns",
        .to_ns = parts.are_alike ? sql_integer(database, parts.first.to_ns) : "to_ns"};
    const char *times = time_condition(database, kind, of_logs, &parts, events);
    events->source = sql_format(
        database,
        "from %s %s prewhere context_id in (select context_id from %s where %s)%s%s where %s",
        all_shards(database, "event"),
        join_contexts(database, contexts, context_columns, !parts.are_alike),
        own_shard(database, "context"), contexts, filter->span ? " and " : "",
        filter->span ? span_condition(profile, filter) : "", times);
    return true;
}

const char *cut_event_columns(struct clickhouse *database, const struct selected_events *events)
{
    return sql_format(
        database, "time_ns, raw_value, value, count, samples, %s as window_from, %s as window_to",
        events->from_ns, events->to_ns);
}

bool read_cut_event(const struct rows *row, size_t first_column, bool is_duration,
                    struct event_row *event)
{
    *event = (struct event_row){.time_ns = rows_int(row, first_column),
                                .raw_value = rows_int(row, first_column + 1),
                                .value = rows_int(row, first_column + 2),
                                .count = rows_real(row, first_column + 3),
                                .samples = rows_int(row, first_column + 4)};
    struct window window = {rows_int(row, first_column + 5), rows_int(row, first_column + 6)};
    return !is_duration || wait_clip(event, window);
}
