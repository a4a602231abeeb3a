/* A selection as SQL, with its times. The texts hold until the next call. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_SELECTED_EVENTS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_SELECTED_EVENTS_H

#include "analyzer/store/clickhouse/conditions.h"

/* The events that a selection takes from several recordings. */
struct selected_events {
    const char *source;  /* FROM, up to the end of a WHERE that more conditions may follow */
    const char *from_ns; /* this and the next are the event's window; not for a computed level */
    const char *to_ns;
    const char *is_cut; /* whether it is a duration that exceeds the window; NULL if none can */
};

/* Of the logs or of the imports, since they differ in what a kind's events are; or, unless it is
 * NULL, of one recording. `context_columns` are NULL or more columns for `source` to have, as
 * "pid, tid". False if there are no events. */
bool select_events(const struct profile *profile, const struct selection *selection, bool of_logs,
                   const struct recording *recording, const char *context_columns,
                   struct selected_events *events);

/* Columns from which read_cut_event makes an event, and if it `is_duration`, cuts it to its window.
 * That is false if nothing is left. */
#define CUT_EVENT_TYPES "iiifiii"
const char *cut_event_columns(struct clickhouse *database, const struct selected_events *events);
bool read_cut_event(const struct rows *row, size_t first_column, bool is_duration,
                    struct event_row *event);

#endif
