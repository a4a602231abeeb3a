#include "analyzer/store/sqlite/events.h"

#include "common/memory.h"

#define EVENTS_OF_SPANS                                                                            \
    " from event_span s cross join event"                                                          \
    " on event_id between s.first_event and s.last_event"                                          \
    " where s.recording_id = ?1 and s.last_ns >= ?2 and s.first_ns <= ?3"

#define UNENDED_EVENTS EVENTS_OF_SPANS " and time_ns <= ?3 and (end_ns > ?2) is not false"

enum {
    SPAN_EVENTS = 4096
};

void add_stretch_column(struct database *database)
{
    if (!database->lacks_stretch_column)
        return;
    database->lacks_stretch_column = false;
    sql_batch_end(&database->events);
    sql_script(&database->sql, "alter table event add column stretch_id integer");
    sql_batch_begin(&database->events, &database->sql, "event (" EVENT_COLUMNS ", stretch_id)", 9);
}

void database_add_event(struct store *store, const struct event_row *event, int64_t last_ns)
{
    struct database *database = database_of(store);
    if (event->stretch)
        add_stretch_column(database);
    sql_batch_add(&database->events, sql_int(event->context), sql_int(event->stack),
                  sql_time(event->time_ns), sql_int(event->raw_value), sql_time(event->end_ns),
                  sql_int_unless(event->value, event->raw_value),
                  event->count == 1 ? sql_null : sql_real(event->count),
                  sql_int_unless(event->samples, 1), sql_int_unless(event->stretch, 0));
    if (database->span_size == 0)
        database->span = (struct window){event->time_ns, last_ns};
    database->span.from_ns = MIN(database->span.from_ns, event->time_ns);
    database->span.to_ns = MAX(database->span.to_ns, last_ns);
    database->event_count++;
    if (++database->span_size == SPAN_EVENTS)
        flush_events(database);
}

void flush_events(struct database *database)
{
    if (database->span_size == 0)
        return;
    sql_batch_flush(&database->events);
    sql_run(&database->sql, "insert into event_span values (?, ?, ?, ?, ?)",
            sql_int(database->recording_id),
            sql_int(database->event_count - database->span_size + 1),
            sql_int(database->event_count), sql_int(database->span.from_ns),
            sql_int(database->span.to_ns));
    database->span_size = 0;
}

void load_contexts(struct database *database)
{
    struct sql *sql = &database->sql;
    sqlite3_stmt *row = sql_query(
        sql,
        "select context_id, kind, thread, label_set_id, carried, c.pid, end_ns, tid, activity_id,"
        " c.recording_id from context c left join process using (process_id) where context_id > ?",
        sql_int(database->contexts.count));
    while (sql_next(sql, row)) {
        struct stored_context context = {
            .kind = intern_string(&database->names, row_text(row, 1)),
            .thread =
                row_is_null(row, 2) ? NULL : intern_string(&database->names, row_text(row, 2)),
            .label_set = (uint32_t)row_int(row, 3),
            .activity = (uint32_t)row_int(row, 8),
            .carried = row_int(row, 4),
            .recording_id = row_int(row, 9),
            .pid = row_int(row, 5),
            .tid = row_int(row, 7),
            .process_end_ns = row_int_or(row, 6, FOREVER),
        };
        array_push(&database->contexts, context);
        sql_expect(sql, row_int(row, 0) == (int64_t)database->contexts.count);
    }
}

struct event_scan scan_near(struct database *database, int64_t recording_id, struct window window)
{
    sqlite3_stmt *row =
        sql_query(&database->sql, "select " EVENT_COLUMNS ", stretch_id" EVENTS_OF_SPANS,
                  sql_int(recording_id), sql_int(window.from_ns), sql_int(window.to_ns));
    return (struct event_scan){database, row, NULL};
}

void sweep_blocks(struct database *database, int64_t recording_id, const char *kind_name,
                  struct window window, struct sweep *sweep)
{
    struct event_scan scan = scan_near(database, recording_id, window);
    while (scan_next(&scan)) {
        if (scan.context->kind != kind_name)
            continue;
        struct event_row block = scan_event(&scan);
        struct window life = block_life(&block, scan.context->process_end_ns);
        if (MAX(life.from_ns, window.from_ns) >= MIN(life.to_ns, window.to_ns))
            continue;
        sweep_add(sweep, life.from_ns, block.value);
        if (life.to_ns < window.to_ns)
            sweep_add(sweep, life.to_ns, -block.value);
    }
}

struct event_scan scan_unended(struct database *database, int64_t recording_id, int64_t first_ns,
                               int64_t last_ns)
{
    sqlite3_stmt *row =
        sql_query(&database->sql,
                  database->lacks_stretch_column
                      ? "select " EVENT_COLUMNS ", null, event_id" UNENDED_EVENTS
                      : "select " EVENT_COLUMNS ", stretch_id, event_id" UNENDED_EVENTS,
                  sql_int(recording_id), sql_int(first_ns), sql_int(last_ns));
    return (struct event_scan){database, row, NULL};
}
