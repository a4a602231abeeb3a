#include "analyzer/store/clickhouse/write/batch.h"

#include <stddef.h>

static const char *const table_names[] = {"total", "stretch", "stall",     "process",
                                          "title", "usage",   "checkpoint"};

uint32_t batch_context(struct batch *batch, const struct interned *columns)
{
    bool is_new;
    uint32_t number = intern(&batch->contexts, columns->data, columns->size, &is_new);
    if (is_new)
        array_push(&batch->context_times, (struct window){FOREVER, NO_TIME});
    return number;
}

void batch_add_event(struct batch *batch, const struct batch_event *event, int64_t last_ns)
{
    struct window *times = &batch->context_times.items[event->context];
    *times = (struct window){MIN(times->from_ns, event->time_ns), MAX(times->to_ns, last_ns)};
    array_push(&batch->events, *event);
}

row_buffer *batch_add_row(struct batch *batch, enum batch_table table)
{
    struct batch_rows *rows = &batch->tables[table];
    array_push(&rows->starts, rows->bytes.count);
    return &rows->bytes;
}

void batch_add_total(struct batch *batch, const char *kind, bool is_idle, uint64_t stack_id,
                     const struct amount *amount)
{
    row_buffer *row = batch_add_row(batch, TABLE_TOTAL);
    row_put_text(row, kind);
    row_put_fixed(row, is_idle, 1);
    row_put_fixed(row, stack_id, 8);
    row_put_fixed(row, (uint64_t)amount->samples, 8);
    row_put_real(row, amount->count);
    row_put_fixed(row, (uint64_t)amount->value, 8);
    row_put_real(row, amount->squares);
}

size_t batch_bytes(const struct batch *batch)
{
    size_t bytes = batch->events.count * sizeof *batch->events.items;
    for (size_t i = 0; i < BATCH_TABLE_COUNT; i++)
        bytes += batch->tables[i].bytes.count;
    return bytes;
}

/* One try at sending a batch. */
struct attempt {
    struct batch *batch;
    const struct commit *commit;
    uint64_t id, first_context_id;
    uint32_t *ranks; /* of the contexts: those of one kind are adjacent, so that their events are */
    uint32_t *places; /* of the events: the server need not sort what is in order */
};

struct ranked_context {
    struct interned columns;
    uint32_t number;
};

static int by_columns(const void *left, const void *right)
{
    const struct interned *a = left, *b = right;
    return memcmp(a->data, b->data, MIN(a->size, b->size)) ?: REEL_COMPARE(a->size, b->size);
}

static void find_order(struct attempt *attempt)
{
    const struct batch *batch = attempt->batch;
    size_t count = batch->contexts.entries.count;
    struct ranked_context *sorted = must_alloc(count + 1, sizeof *sorted);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct ranked_context){batch->contexts.entries.items[i], i};
    qsort(sorted, count, sizeof *sorted, by_columns);
    attempt->ranks = must_alloc(count + 1, sizeof *attempt->ranks);
    for (uint32_t i = 0; i < count; i++)
        attempt->ranks[sorted[i].number] = i;
    free(sorted);

    uint32_t *next = must_alloc(count + 1, sizeof *next);
    attempt->places = must_alloc(batch->events.count + 1, sizeof *attempt->places);
    for (size_t i = 0; i < batch->events.count; i++)
        next[(attempt->places[i] = attempt->ranks[batch->events.items[i].context]) + 1]++;
    for (size_t i = 1; i < count; i++)
        next[i] += next[i - 1];
    for (size_t i = 0; i < batch->events.count; i++)
        attempt->places[i] = next[attempt->places[i]]++;
    free(next);
}

static void append(row_buffer *out, const void *data, size_t size)
{
    array_reserve(out, out->count + size);
    memcpy(out->items + out->count, data, size);
    out->count += size;
}

static void put_ids(row_buffer *out, const struct attempt *attempt)
{
    row_put_fixed(out, attempt->commit->recording_id, 8);
    row_put_fixed(out, attempt->commit->day, 2);
    row_put_fixed(out, attempt->id, 8);
}

static void encode_contexts(row_buffer *out, const struct attempt *attempt)
{
    const struct batch *batch = attempt->batch;
    for (size_t i = 0; i < batch->contexts.entries.count; i++) {
        put_ids(out, attempt);
        row_put_fixed(out, attempt->first_context_id + attempt->ranks[i], 8);
        row_put_fixed(out, (uint64_t)batch->context_times.items[i].from_ns, 8);
        row_put_fixed(out, (uint64_t)batch->context_times.items[i].to_ns, 8);
        append(out, batch->contexts.entries.items[i].data, batch->contexts.entries.items[i].size);
    }
}

static void encode_rows(row_buffer *out, const struct attempt *attempt,
                        const struct batch_rows *rows)
{
    for (size_t i = 0; i < rows->starts.count; i++) {
        size_t end = i + 1 < rows->starts.count ? rows->starts.items[i + 1] : rows->bytes.count;
        put_ids(out, attempt);
        append(out, rows->bytes.items + rows->starts.items[i], end - rows->starts.items[i]);
    }
}

/* Returns the room for its values, which lasts until the next column. */
static uint8_t *begin_column(row_buffer *out, const char *name, const char *type, size_t bytes)
{
    row_put_text(out, name);
    row_put_text(out, type);
    array_reserve(out, out->count + bytes);
    out->count += bytes;
    return out->items + out->count - bytes;
}

static inline void put_constant(row_buffer *out, const char *name, const char *type, uint64_t value,
                                size_t size, size_t count)
{
    uint8_t *values = begin_column(out, name, type, size * count);
    for (size_t i = 0; i < count; i++)
        memcpy(values + size * i, &value, size);
}

#define EVENT_COLUMN(name, type)                                                                   \
    {                                                                                              \
#name, type, offsetof(struct batch_event, name)                                            \
    }

static const struct {
    const char *name, *type;
    size_t offset;
} event_columns[] = {
    EVENT_COLUMN(stack_id, "UInt64"),      EVENT_COLUMN(time_ns, "Int64"),
    EVENT_COLUMN(raw_value, "Int64"),      EVENT_COLUMN(end_ns, "Int64"),
    EVENT_COLUMN(process_end_ns, "Int64"), EVENT_COLUMN(value, "Int64"),
    EVENT_COLUMN(count, "Float64"),        EVENT_COLUMN(samples, "Int64"),
    EVENT_COLUMN(stretch_id, "UInt64"),
};

enum {
    ID_COLUMNS = 5,
    COPIED_AT_ONCE = 2048, /* events, which stay in the cache for all their columns */
};

/* In the format Native, column after column, which the server reads without parsing. */
static void encode_events(row_buffer *out, const struct attempt *attempt)
{
    const struct batch_event *events = attempt->batch->events.items;
    const uint32_t *places = attempt->places;
    size_t count = attempt->batch->events.count, starts[REEL_COUNT_OF(event_columns)];
    if (!count)
        return;
    row_put_count(out, ID_COLUMNS + REEL_COUNT_OF(event_columns));
    row_put_count(out, count);
    put_constant(out, "recording_id", "UInt64", attempt->commit->recording_id, 8, count);
    put_constant(out, "day", "Date", attempt->commit->day, 2, count);
    put_constant(out, "batch_id", "UInt64", attempt->id, 8, count);
    uint8_t *values = begin_column(out, "context_id", "UInt64", 8 * count);
    for (size_t i = 0; i < count; i++)
        memcpy(values + 8 * (size_t)places[i],
               &(uint64_t){attempt->first_context_id + attempt->ranks[events[i].context]}, 8);
    values = begin_column(out, "serial", "UInt32", 4 * count);
    for (uint32_t i = 0; i < count; i++)
        memcpy(values + 4 * (size_t)places[i], &i, 4);
    for (size_t column = 0; column < REEL_COUNT_OF(event_columns); column++) {
        begin_column(out, event_columns[column].name, event_columns[column].type, 8 * count);
        starts[column] = out->count - 8 * count;
    }
    for (size_t first = 0; first < count; first += COPIED_AT_ONCE)
        for (size_t column = 0; column < REEL_COUNT_OF(event_columns); column++) {
            values = out->items + starts[column];
            for (size_t i = first; i < MIN(count, first + COPIED_AT_ONCE); i++)
                memcpy(values + 8 * (size_t)places[i],
                       (const char *)&events[i] + event_columns[column].offset, 8);
        }
}

static void try_to_send(struct attempt *attempt, struct sender *sender)
{
    struct batch *batch = attempt->batch;
    row_buffer *out = &batch->encoded;
    attempt->id = batch->next_id++;
    attempt->first_context_id = batch->next_context_id;
    batch->next_context_id += batch->contexts.entries.count;
    out->count = 0;
    encode_contexts(out, attempt);
    sender_insert(sender, "context", "RowBinary", out);
    for (size_t i = 0; i < BATCH_TABLE_COUNT && !sender->client.store.failed; i++) {
        out->count = 0;
        encode_rows(out, attempt, &batch->tables[i]);
        sender_insert(sender, table_names[i], "RowBinary", out);
    }
    out->count = 0;
    if (!sender->client.store.failed)
        encode_events(out, attempt);
    sender_insert(sender, "event", "Native", out);
}

uint64_t batch_send(struct batch *batch, struct sender *sender, const struct commit *commit)
{
    if (!batch_bytes(batch))
        return 0;
    if (!batch->next_id) {
        batch->next_id = random_id();
        batch->next_context_id = random_id();
    }
    struct attempt attempt = {batch, .commit = commit};
    find_order(&attempt);
    do
        try_to_send(&attempt, sender);
    while (sender_retries(sender));
    free(attempt.ranks);
    free(attempt.places);
    batch_clear(batch);
    return attempt.id;
}

void batch_clear(struct batch *batch)
{
    interner_deinit(&batch->contexts);
    batch->contexts = (struct interner){0};
    batch->context_times.count = batch->events.count = 0;
    for (size_t i = 0; i < BATCH_TABLE_COUNT; i++)
        batch->tables[i].bytes.count = batch->tables[i].starts.count = 0;
    batch->generation++;
}

void batch_move_rows(struct batch *from, struct batch *to)
{
    struct batch full = *from;
    *from = *to;
    *to = full;
    to->next_id = from->next_id;
    to->next_context_id = from->next_context_id;
    to->encoded = from->encoded;
    from->next_id = full.next_id;
    from->next_context_id = full.next_context_id;
    from->encoded = full.encoded;
    from->generation = full.generation + 1;
}

void batch_deinit(struct batch *batch)
{
    interner_deinit(&batch->contexts);
    free(batch->context_times.items);
    free(batch->events.items);
    for (size_t i = 0; i < BATCH_TABLE_COUNT; i++) {
        free(batch->tables[i].bytes.items);
        free(batch->tables[i].starts.items);
    }
    free(batch->encoded.items);
}
