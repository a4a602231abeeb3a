#include "analyzer/store/events.h"

#include <sys/param.h>

#define EVENT_COLUMNS "context_id, stack_id, time_ns, raw_value, end_ns, value, count, samples"
#define EVENTS_OF_SPANS                                                                            \
    "select " EVENT_COLUMNS " from event_span s cross join event"                                  \
    " on event_id between s.first_event and s.last_event"                                          \
    " where s.recording_id = ?1 and s.last_ns >= ?2 and s.first_ns <= ?3"

enum {
    SPAN_EVENTS = 4096
};

static int64_t value_until(const struct event_row *wait, int64_t time_ns)
{
    return (int64_t)((__int128)wait->value * (time_ns - wait->time_ns) / wait->raw_value);
}

bool wait_clip(struct event_row *wait, struct window window)
{
    if (wait->raw_value <= 0)
        return wait->time_ns >= window.from_ns && wait->time_ns < window.to_ns;
    int64_t from = MAX(wait->time_ns, window.from_ns);
    int64_t to = MIN(saturating_add(wait->time_ns, wait->raw_value), window.to_ns);
    if (from >= to)
        return false;
    wait->value = value_until(wait, to) - value_until(wait, from);
    if (from > wait->time_ns) {
        wait->count = 0;
        wait->samples = 0;
    }
    wait->time_ns = from;
    wait->raw_value = to - from;
    return true;
}

void event_writer_begin(struct event_writer *writer, struct sql *sql)
{
    *writer = (struct event_writer){0};
    sql_batch_begin(&writer->rows, sql, "event (" EVENT_COLUMNS ")", 8);
}

void event_writer_add(struct event_writer *writer, const struct event_row *event, int64_t last_ns)
{
    sql_batch_add(&writer->rows, sql_int(event->context), sql_int(event->stack),
                  sql_time(event->time_ns), sql_int(event->raw_value), sql_time(event->end_ns),
                  sql_int_unless(event->value, event->raw_value),
                  event->count == 1 ? sql_null : sql_real(event->count),
                  sql_int_unless(event->samples, 1));
    if (writer->span_size == 0)
        writer->span = (struct window){event->time_ns, last_ns};
    writer->span.from_ns = MIN(writer->span.from_ns, event->time_ns);
    writer->span.to_ns = MAX(writer->span.to_ns, last_ns);
    writer->written++;
    if (++writer->span_size == SPAN_EVENTS)
        event_writer_flush(writer);
}

void event_writer_flush(struct event_writer *writer)
{
    if (writer->span_size == 0)
        return;
    sql_batch_flush(&writer->rows);
    sql_run(writer->rows.sql, "insert into event_span values (?, ?, ?, ?, ?)",
            sql_int(writer->recording_id), sql_int(writer->written - writer->span_size + 1),
            sql_int(writer->written), sql_int(writer->span.from_ns), sql_int(writer->span.to_ns));
    writer->span_size = 0;
}

void event_writer_end(struct event_writer *writer)
{
    event_writer_flush(writer);
    sql_batch_end(&writer->rows);
}

static void visit_rows(struct sql *sql, sqlite3_stmt *row, const struct event_scan *scan)
{
    while (sql_next(sql, row)) {
        uint64_t context = (uint64_t)row_int(row, 0);
        if (!sql_expect(sql, context < scan->context_count) || !scan->wanted[context])
            continue;
        struct event_row event = {
            .context = (uint32_t)context,
            .stack = (uint32_t)row_int(row, 1),
            .time_ns = row_int_or(row, 2, NO_TIME),
            .raw_value = row_int(row, 3),
            .end_ns = row_int_or(row, 4, NO_TIME),
            .count = row_is_null(row, 6) ? 1 : row_real(row, 6),
            .samples = row_int_or(row, 7, 1),
        };
        event.value = row_int_or(row, 5, event.raw_value);
        scan->visit(scan->argument, &event);
    }
}

void events_near(struct sql *sql, int64_t recording_id, struct window window,
                 const struct event_scan *scan)
{
    visit_rows(sql,
               sql_query(sql, EVENTS_OF_SPANS, sql_int(recording_id), sql_int(window.from_ns),
                         sql_int(window.to_ns)),
               scan);
}

void events_live_at(struct sql *sql, int64_t recording_id, int64_t time_ns,
                    const struct event_scan *scan)
{
    visit_rows(sql,
               sql_query(sql, EVENTS_OF_SPANS " and time_ns <= ?2 and (end_ns > ?2) is not false",
                         sql_int(recording_id), sql_int(time_ns), sql_int(time_ns)),
               scan);
}
