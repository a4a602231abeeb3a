/* Rows that are sent together. They get their ids only then, and new ones for each try. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_BATCH_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_BATCH_H

#include "analyzer/store/clickhouse/write/commit.h"

enum batch_table {
    TABLE_TOTAL,
    TABLE_STRETCH,
    TABLE_STALL,
    TABLE_PROCESS,
    TABLE_TITLE,
    TABLE_USAGE,
    TABLE_CHECKPOINT,
    BATCH_TABLE_COUNT,
};

/* A row of `event`. */
struct batch_event {
    uint64_t stack_id, stretch_id;
    int64_t time_ns, raw_value, end_ns, process_end_ns, value, samples;
    double count;
    uint32_t context; /* from batch_context */
};

/* A zeroed one is empty. */
struct batch {
    struct interner contexts;
    REEL_ARRAY(struct window) context_times;
    REEL_ARRAY(struct batch_event) events;
    struct batch_rows {
        row_buffer bytes;
        REEL_ARRAY(size_t) starts;
    } tables[BATCH_TABLE_COUNT];
    uint64_t generation; /* counts the times that it was emptied */
    uint64_t next_id, next_context_id;
    row_buffer encoded;
};

/* `columns` are those of `context` from `kind` on. The number holds for this generation. */
uint32_t batch_context(struct batch *batch, const struct interned *columns);
void batch_add_event(struct batch *batch, const struct batch_event *event, int64_t last_ns);

/* Begins a row. Its columns after `batch_id` are then to be put in the buffer. */
row_buffer *batch_add_row(struct batch *batch, enum batch_table table);

void batch_add_total(struct batch *batch, const char *kind, bool is_idle, uint64_t stack_id,
                     const struct amount *amount);

/* Of the rows' memory. */
size_t batch_bytes(const struct batch *batch);

/* Sends it as part of that commit's recording, and empties it. Returns its id; 0 if it was empty.
 */
uint64_t batch_send(struct batch *batch, struct sender *sender, const struct commit *commit);

/* `to` is empty, and `from` will be. Each keeps its own run of ids. */
void batch_move_rows(struct batch *from, struct batch *to);

void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);

#endif
