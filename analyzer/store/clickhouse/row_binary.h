/* ClickHouse's format RowBinary: the columns of each row in turn, numbers in little-endian, and a
 * varint before a string's bytes or an array's items. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_ROW_BINARY_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_ROW_BINARY_H

#include "common/cursor.h"
#include "common/memory.h"
#include "common/varint.h"

/* Rows to send. A zeroed one is empty; free(items) ends it. */
typedef REEL_ARRAY(uint8_t) row_buffer;

/* An integer of 1, 2, 4 or 8 bytes. */
static inline void row_put_fixed(row_buffer *rows, uint64_t value, size_t size)
{
    array_reserve(rows, rows->count + sizeof value);
    memcpy(rows->items + rows->count, &value, sizeof value);
    rows->count += size;
}

static inline void row_put_real(row_buffer *rows, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    row_put_fixed(rows, bits, sizeof bits);
}

/* Begins an array. */
static inline void row_put_count(row_buffer *rows, size_t count)
{
    array_reserve(rows, rows->count + VARINT_ROOM);
    rows->count = (size_t)(put_varint(rows->items + rows->count, count) - rows->items);
}

static inline void row_put_bytes(row_buffer *rows, const void *data, size_t size)
{
    array_reserve(rows, rows->count + VARINT_ROOM + size);
    rows->count = (size_t)(put_bytes(rows->items + rows->count, data, size) - rows->items);
}

static inline void row_put_text(row_buffer *rows, const char *text)
{
    row_put_bytes(rows, text, strlen(text));
}

/* Begins a Nullable. Returns whether its value is due. */
static inline bool row_put_presence(row_buffer *rows, bool is_present)
{
    row_put_fixed(rows, !is_present, 1);
    return is_present;
}

enum {
    ROW_MAX_COLUMNS = 64,
};

/* A row that was received. It borrows the bytes. */
struct binary_row {
    struct binary_column {
        char type;
        bool is_null;
        struct cursor value; /* in an array, the current item */
        struct cursor items; /* those after it */
    } columns[ROW_MAX_COLUMNS];
};

/* `types` has a letter for each column: b for UInt8, w for UInt32, i for Int64 or UInt64, f for
 * Float64 and s for String. Before it, ? makes it Nullable and [ an Array. Spaces mean nothing.
 * False if the bytes end within the row. */
bool binary_row_parse(struct cursor *bytes, const char *types, struct binary_row *row);

/* False if the array has no more. */
bool binary_column_next(struct binary_column *column);

#endif
