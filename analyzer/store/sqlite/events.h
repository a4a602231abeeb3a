/* The `event` table: appending to it, and reading back the rows around a time. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_EVENTS_H
#define STACKREEL_ANALYZER_STORE_SQLITE_EVENTS_H

#include "analyzer/store/sqlite/sql.h"
#include "common/interner.h"

struct event_writer {
    struct sql_batch rows;
    int64_t recording_id;
    int64_t written;
    int64_t span_size;
    struct window span; /* both ends inclusive */
};

void event_writer_begin(struct event_writer *writer, struct sql *sql);
void event_writer_add(struct event_writer *writer, const struct event_row *event, int64_t last_ns);
/* Makes all rows readable. Also needed before `recording_id` changes. */
void event_writer_flush(struct event_writer *writer);

struct stored_context {
    uint32_t kind, thread; /* as context_table_name numbers them; 0 for none */
    uint32_t label_set;
    bool carried;
    int64_t pid;
    int64_t process_end_ns; /* FOREVER if it outlived the recording */
};

/* The `context` table in memory. A zeroed one is empty. */
struct context_table {
    REEL_ARRAY(struct stored_context) rows; /* by id, less 1 */
    struct interner names;
};

/* Reads the rows that it does not have yet. */
void context_table_update(struct context_table *table, struct sql *sql);
uint32_t context_table_name(struct context_table *table, const char *name);
void context_table_deinit(struct context_table *table);

/* A loop over scan_next runs to its end. Each row's context is known before its event is read, so
 * skipping one is cheap. */
struct event_scan {
    struct sql *sql;
    const struct context_table *contexts;
    sqlite3_stmt *row;
    const struct stored_context *context;
};

/* A recording's events that touch a window, and some that do not. */
struct event_scan scan_near(struct sql *sql, const struct context_table *contexts,
                            int64_t recording_id, struct window window);

/* Those that had begun by a time and have no earlier end: all that block_life may find live. */
struct event_scan scan_unended(struct sql *sql, const struct context_table *contexts,
                               int64_t recording_id, int64_t time_ns);

static inline bool scan_next(struct event_scan *scan)
{
    while (sql_next(scan->sql, scan->row)) {
        uint64_t index = (uint64_t)row_int(scan->row, 0) - 1;
        if (sql_expect(scan->sql, index < scan->contexts->rows.count)) {
            scan->context = &scan->contexts->rows.items[index];
            return true;
        }
    }
    return false;
}

static inline struct event_row scan_event(const struct event_scan *scan)
{
    sqlite3_stmt *row = scan->row;
    struct event_row event = {
        .stack = (uint32_t)row_int(row, 1),
        .time_ns = row_int(row, 2),
        .raw_value = row_int(row, 3),
        .end_ns = row_int_or(row, 4, NO_TIME),
        .count = row_is_null(row, 6) ? 1 : row_real(row, 6),
        .samples = row_int_or(row, 7, 1),
    };
    if (event.time_ns == 0 && row_is_null(row, 2))
        event.time_ns = NO_TIME;
    event.value = row_int_or(row, 5, event.raw_value);
    return event;
}

/* Only in a scan of unended events. */
static inline int64_t scan_event_id(const struct event_scan *scan)
{
    return row_int(scan->row, 8);
}

#endif
