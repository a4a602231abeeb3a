#include "analyzer/store/clickhouse/rows.h"

#include <stdarg.h>

enum {
    ROW_MARK = 1, /* no exception begins with it */
    LONGEST_ROW = 1 << 30,
};

struct rows {
    struct client *client;
    struct response *response;
    char *text;
    const char *types;
    struct binary_row row;
    REEL_ARRAY(char) texts[ROW_MAX_COLUMNS];
};

struct rows *rows_query(struct client *client, const char *types, const char *format, ...)
{
    struct text_stream text;
    va_list arguments;
    va_start(arguments, format);
    fprintf(text_stream_open(&text), "select toUInt8(%d) as row_mark, ", ROW_MARK);
    vfprintf(text.stream, format, arguments);
    fputs(" format RowBinary", text.stream);
    va_end(arguments);
    struct rows *rows = must_alloc(1, sizeof *rows);
    *rows = (struct rows){client, .text = text_stream_close(&text), .types = types};
    rows->response = response_open(client, &(struct statement){.text = rows->text});
    return rows;
}

void rows_abandon(struct rows *rows)
{
    response_close(rows->response);
    for (size_t i = 0; i < ROW_MAX_COLUMNS; i++)
        free(rows->texts[i].items);
    free(rows->text);
    free(rows);
}

bool rows_next(struct rows *rows)
{
    while (!rows->client->store.failed) {
        struct cursor bytes = response_bytes(rows->response);
        size_t size = cursor_left(&bytes);
        bool is_row = cursor_byte(&bytes) == ROW_MARK;
        if (is_row && binary_row_parse(&bytes, rows->types, &rows->row)) {
            response_take(rows->response, size - cursor_left(&bytes));
            return true;
        }
        if ((is_row || !size) && size < LONGEST_ROW && response_wait(rows->response))
            continue;
        if (size)
            response_reject(rows->response);
        break;
    }
    rows_abandon(rows);
    return false;
}

bool rows_is_null(const struct rows *rows, size_t column)
{
    return rows->row.columns[column].is_null;
}

int64_t rows_int(const struct rows *rows, size_t column)
{
    struct cursor bytes = rows->row.columns[column].value;
    return (int64_t)cursor_fixed(&bytes, cursor_left(&bytes));
}

double rows_real(const struct rows *rows, size_t column)
{
    int64_t bits = rows_int(rows, column);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

struct cursor rows_bytes(const struct rows *rows, size_t column)
{
    struct cursor bytes = rows->row.columns[column].value;
    return cursor_bytes(&bytes);
}

const char *rows_text(struct rows *rows, size_t column)
{
    if (rows_is_null(rows, column))
        return NULL;
    struct cursor bytes = rows->row.columns[column].value;
    size_t capacity = cursor_left(&bytes) + 1;
    array_reserve(&rows->texts[column], capacity);
    cursor_text(&bytes, rows->texts[column].items, capacity);
    return rows->texts[column].items;
}

bool rows_next_item(struct rows *rows, size_t first, size_t last)
{
    bool has_more = true;
    for (size_t column = first; column <= last; column++)
        has_more &= binary_column_next(&rows->row.columns[column]);
    return has_more;
}

int64_t rows_first_int(struct rows *rows)
{
    int64_t first = 0;
    for (bool is_first = true; rows_next(rows); is_first = false)
        first = is_first ? rows_int(rows, 0) : first;
    return first;
}
