/* A filter as SQL, for a SELECT from all_shards(). The filter has been checked. A text may name an
 * external table, and then holds until the same function is called again. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_CONDITIONS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_CONDITIONS_H

#include "analyzer/store/clickhouse/clickhouse.h"

/* On a row of `context`: --pid, --thread, --label, --state and --idle. */
const char *context_condition(const struct profile *profile, const struct filter *filter);

/* On a row of `context`: its events are of this kind, whatever name their recording gave it. */
const char *kind_condition(struct clickhouse *database, const struct kind *kind);

/* On a row of `context`: it may have events that touch the window, or its end. */
const char *touch_condition(struct clickhouse *database, struct window window);

/* On a row of `event` or `stretch`: --span and --slower-than. From span_choice.c. */
const char *span_condition(const struct profile *profile, const struct filter *filter);

/* A subquery of one shard's spans, from the stretches that meet a condition: recording_id, span_id,
 * span_name, span_ns and is_open. With all_shards() as the table it has those of all. */
const char *spans_among(struct clickhouse *database, const char *table, const char *condition);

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
