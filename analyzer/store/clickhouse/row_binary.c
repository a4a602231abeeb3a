#include "analyzer/store/clickhouse/row_binary.h"

#include <assert.h>

static size_t width_of(char type)
{
    return type == 'b' ? 1 : type == 'w' ? 4 : 8;
}

static struct cursor take_items(struct cursor *bytes, char type, size_t count)
{
    const uint8_t *start = bytes->at;
    if (type != 's')
        cursor_take(bytes, count * width_of(type));
    for (size_t i = 0; type == 's' && i < count && !bytes->failed; i++)
        cursor_bytes(bytes);
    return cursor_over(start, (size_t)(bytes->at - start));
}

bool binary_row_parse(struct cursor *bytes, const char *types, struct binary_row *row)
{
    struct binary_column *column = row->columns;
    for (; *types && !bytes->failed; types++) {
        if (*types == ' ')
            continue;
        assert(column < row->columns + ROW_MAX_COLUMNS);
        bool is_array = *types == '[';
        column->is_null = *types == '?' && cursor_byte(bytes);
        types += *types == '?' || is_array;
        column->type = *types;
        size_t count = is_array ? cursor_bounded(bytes, cursor_left(bytes)) : 0;
        column->items = take_items(bytes, *types, count);
        column->value = take_items(bytes, *types, !is_array && !column->is_null);
        column++;
    }
    return !bytes->failed;
}

bool binary_column_next(struct binary_column *column)
{
    bool has_more = cursor_left(&column->items) > 0;
    column->value = take_items(&column->items, column->type, has_more);
    return has_more;
}
