#include "analyzer/store/sqlite/events.h"

#include "common/memory.h"

#define EVENT_COLUMNS "context_id, stack_id, time_ns, raw_value, end_ns, value, count, samples"
#define EVENTS_OF_SPANS                                                                            \
    " from event_span s cross join event"                                                          \
    " on event_id between s.first_event and s.last_event"                                          \
    " where s.recording_id = ?1 and s.last_ns >= ?2 and s.first_ns <= ?3"

enum {
    SPAN_EVENTS = 4096
};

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

uint32_t context_table_name(struct context_table *table, const char *name)
{
    return intern_text(&table->names, name, NULL) + 1;
}

void context_table_update(struct context_table *table, struct sql *sql)
{
    sqlite3_stmt *row =
        sql_query(sql,
                  "select context_id, kind, thread, label_set_id, carried, c.pid, end_ns"
                  " from context c left join process using (process_id) where context_id > ?",
                  sql_int(table->rows.count));
    while (sql_next(sql, row)) {
        struct stored_context context = {
            .kind = context_table_name(table, row_text(row, 1)),
            .thread = row_is_null(row, 2) ? 0 : context_table_name(table, row_text(row, 2)),
            .label_set = (uint32_t)row_int(row, 3),
            .carried = row_int(row, 4),
            .pid = row_int(row, 5),
            .process_end_ns = row_int_or(row, 6, FOREVER),
        };
        array_push(&table->rows, context);
        sql_expect(sql, row_int(row, 0) == (int64_t)table->rows.count);
    }
}

void context_table_deinit(struct context_table *table)
{
    free(table->rows.items);
    interner_deinit(&table->names);
}

struct event_scan scan_near(struct sql *sql, const struct context_table *contexts,
                            int64_t recording_id, struct window window)
{
    sqlite3_stmt *row =
        sql_query(sql, "select " EVENT_COLUMNS EVENTS_OF_SPANS, sql_int(recording_id),
                  sql_int(window.from_ns), sql_int(window.to_ns));
    return (struct event_scan){sql, contexts, row, NULL};
}

struct event_scan scan_unended(struct sql *sql, const struct context_table *contexts,
                               int64_t recording_id, int64_t time_ns)
{
    sqlite3_stmt *row = sql_query(sql,
                                  "select " EVENT_COLUMNS ", event_id" EVENTS_OF_SPANS
                                  " and time_ns <= ?2 and (end_ns > ?2) is not false",
                                  sql_int(recording_id), sql_int(time_ns), sql_int(time_ns));
    return (struct event_scan){sql, contexts, row, NULL};
}
