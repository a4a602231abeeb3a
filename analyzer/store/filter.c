#include "analyzer/store/filter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/memory.h"
#include "common/text/quantity.h"
#include "common/text/suggest.h"

enum {
    MOST_LISTED = 8
};

bool filter_limits_time(const struct filter *filter)
{
    return filter->phase || filter->from_ns || filter->to_ns;
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter_limits_time(filter) && !filter->pid && !filter->thread && !filter->label_count;
}

static bool has_label(const struct label_set *set, const char *wanted)
{
    for (const struct reel_label *label = set->labels; label < set->labels + set->count; label++) {
        size_t size = strlen(label->key);
        if (strncmp(wanted, label->key, size) == 0 && wanted[size] == '=' &&
            strcmp(wanted + size + 1, label->value) == 0)
            return true;
    }
    return false;
}

bool filter_accepts_labels(const struct filter *filter, const struct label_set *set)
{
    for (size_t i = 0; i < filter->label_count; i++)
        if (!has_label(set, filter->labels[i]))
            return false;
    return true;
}

/* `query` lists the names that exist. */
static void require_name(struct sql *sql, const char *what, const char *name, const char *query)
{
    struct suggestion suggestion = {.typed = name};
    char listed[400] = "";
    size_t count = 0;
    for (sqlite3_stmt *row = sql_query_with(sql, query, NULL, 0); sql_next(sql, row); count++) {
        const char *known = row_text(row, 0);
        if (strcmp(known, name) == 0) {
            sqlite3_finalize(row);
            return;
        }
        suggestion_consider(&suggestion, known);
        if (count <= MOST_LISTED)
            snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s%s",
                     count ? ", " : "", count < MOST_LISTED ? known : "...");
    }
    sql_fail(sql, ENOENT, "%s has no %s '%s' (it has %s)%s", sql->name, what, name,
             count ? listed : "none", suggestion_text(&suggestion));
}

static void check_times(const struct filter *filter, struct sql *sql)
{
    int64_t longest = sql_number(
        sql, "select coalesce(max(duration_ns), -1) from recording where format = 'log'");
    if (longest < 0)
        sql_fail(sql, EINVAL, "%s holds only imported profiles, whose samples have no times",
                 sql->name);
    if (filter->from_ns > longest)
        sql_fail(sql, EINVAL, "%s lasts only %s, so nothing comes after %s", sql->name,
                 time_text(longest), time_text(filter->from_ns));
}

void filter_check(const struct filter *filter, struct sql *sql)
{
    if (filter->phase)
        require_name(sql, "phase", filter->phase, "select distinct name from phase");
    if (filter->thread)
        require_name(sql, "thread named", filter->thread,
                     "select distinct thread from context where thread is not null");
    for (size_t i = 0; i < filter->label_count; i++)
        require_name(sql, "label", filter->labels[i],
                     "select distinct key || '=' || value from label");
    char pid[24];
    snprintf(pid, sizeof pid, "%" PRIu64, filter->pid);
    if (filter->pid)
        require_name(sql, "process", pid, "select distinct pid from process");
    if (filter->from_ns || filter->to_ns)
        check_times(filter, sql);
}

typedef REEL_ARRAY(struct window) window_list;

static void add_window(window_list *list, const struct filter *filter, struct window window)
{
    window.from_ns = MAX(window.from_ns, filter->from_ns ? filter->from_ns : NO_TIME);
    window.to_ns = MIN(window.to_ns, filter->to_ns ? filter->to_ns : FOREVER);
    if (window.from_ns < window.to_ns)
        array_push(list, window);
}

/* The last phase has no end: it takes whatever came as the recording closed. */
static void add_phase_windows(window_list *list, const struct filter *filter, struct sql *sql,
                              int64_t recording_id)
{
    sqlite3_stmt *row =
        sql_query(sql,
                  "select start_ns, end_ns,"
                  " phase_id = (select max(phase_id) from phase where recording_id = ?1)"
                  " from phase where recording_id = ?1 and name = ?2 order by phase_id",
                  sql_int(recording_id), sql_text(filter->phase));
    while (sql_next(sql, row))
        add_window(list, filter,
                   (struct window){row_int(row, 0), row_int(row, 2) ? FOREVER : row_int(row, 1)});
}

void filter_windows(const struct filter *filter, struct sql *sql,
                    void (*visit)(void *argument, const struct recording_windows *recording),
                    void *argument)
{
    window_list list = {0};
    sqlite3_stmt *row = sql_query(sql, "select recording_id, format = 'log', duration_ns,"
                                       " complete_from_ns, start_unix_ns, peak_ns from recording");
    while (sql_next(sql, row)) {
        struct recording_windows recording = {
            .recording_id = row_int(row, 0),
            .has_times = row_int(row, 1),
            .duration_ns = row_int(row, 2),
            .complete_from_ns = row_int(row, 3),
            .start_unix_ns = row_int(row, 4),
            .peak_ns = row_int_or(row, 5, NO_TIME),
        };
        if (filter_limits_time(filter) &&
            (!recording.has_times || filter->from_ns > recording.duration_ns))
            continue;
        list.count = 0;
        if (filter->phase)
            add_phase_windows(&list, filter, sql, recording.recording_id);
        else
            add_window(&list, filter, ALL_TIME);
        recording.windows = list.items;
        recording.window_count = list.count;
        if (list.count > 0)
            visit(argument, &recording);
    }
    free(list.items);
}
