/* The `event` table: appending to it, and reading back the rows around a time. */
#ifndef STACKREEL_ANALYZER_STORE_EVENTS_H
#define STACKREEL_ANALYZER_STORE_EVENTS_H

#include "analyzer/store/sql.h"
#include "analyzer/store/tally.h"

#define FOREVER INT64_MAX

struct window {
    int64_t from_ns;
    int64_t to_ns; /* exclusive */
};

#define ALL_TIME ((struct window){NO_TIME, FOREVER})

struct event_row {
    uint32_t context;
    uint32_t stack;
    int64_t time_ns;
    int64_t raw_value;
    int64_t end_ns; /* see schema/tables.sql; else NO_TIME */
    int64_t value;
    double count;
    int64_t samples;
};

static inline struct amount event_amount(const struct event_row *event)
{
    double value = (double)event->value, samples = event->samples > 1 ? (double)event->samples : 1;
    return (struct amount){event->samples, event->count, event->value, value * value / samples};
}

/* Cuts a wait down to its part inside a window; false if it has none. Only the part in which it
 * began counts as a wait, and the parts' values add up to exactly the whole. */
bool wait_clip(struct event_row *wait, struct window window);

struct event_writer {
    struct sql_batch rows;
    int64_t recording_id;
    int64_t written;
    int64_t span_size;
    struct window span; /* both ends inclusive */
};

void event_writer_begin(struct event_writer *writer, struct sql *sql);
/* `last_ns` is the last time at which the event matters. */
void event_writer_add(struct event_writer *writer, const struct event_row *event, int64_t last_ns);
/* Makes all rows readable. Also needed before `recording_id` changes. */
void event_writer_flush(struct event_writer *writer);
void event_writer_end(struct event_writer *writer);

struct event_scan {
    const bool *wanted; /* by context id */
    size_t context_count;
    void (*visit)(void *argument, struct event_row *event);
    void *argument;
};

/* Visits the wanted events of a recording that touch a window, and some that do not. */
void events_near(struct sql *sql, int64_t recording_id, struct window window,
                 const struct event_scan *scan);

/* Visits exactly the wanted allocations that were made by that time and not yet freed. */
void events_live_at(struct sql *sql, int64_t recording_id, int64_t time_ns,
                    const struct event_scan *scan);

#endif
