/* Applies a filter to the rows of `event`, in a scan or in SQL. The filter has been checked. Its
 * times are left to the caller, since what a window selects depends on the kind. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_EVENT_FILTER_H
#define STACKREEL_ANALYZER_STORE_SQLITE_EVENT_FILTER_H

#include "analyzer/store/sqlite/events.h"

static inline bool leaves_events_out(const struct profile *profile, const struct filter *filter)
{
    return !filter_is_empty(filter) || profile->summary.is_partial;
}

struct event_filter {
    bool *contexts;                 /* indexed as the database's */
    const struct id_set *stretches; /* NULL for any */
};

/* Also loads the contexts. `filter` may be NULL. */
void event_filter_init(struct event_filter *events, const struct profile *profile,
                       const struct filter *filter);
void event_filter_deinit(struct event_filter *events);

static inline bool event_filter_accepts(const struct event_filter *events,
                                        const struct event_scan *scan)
{
    return events->contexts[scan->context - scan->database->contexts.items] &&
           (!events->stretches || id_set_has(events->stretches, scan_stretch(scan)));
}

/* Returns the same test as an SQL condition on `event e`, and makes these temporary tables:
 *
 *     chosen_context (context_id)                   by all options but those below
 *     chosen_stretch (stretch_id)                   by --span and --slower-than, with nested ones
 *     chosen_span (span_id)                         the same, but only spans of that name
 *     chosen_pid (pid)                              by --pid
 *     chosen_loop (thread)                          the names of event loops, by --thread
 *     chosen_window (recording_id, from_ns, to_ns)  by --phase, --from and --to; see filter_windows
 *
 * All but the first and the last are empty without their options. Due before `pragma query_only`.
 * It sets `temp_store` to memory, which drops any temporary relation of a database that was just
 * written.
 */
const char *event_filter_sql(const struct profile *profile, const struct filter *filter);

/* Makes or replaces chosen_window alone. */
void create_window_table(struct sql *sql, const struct summary *summary,
                         const struct filter *filter);

#endif
