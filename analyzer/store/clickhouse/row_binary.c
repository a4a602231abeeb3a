#include "analyzer/store/clickhouse/row_binary.h"

#include <assert.h>

static size_t width_of(char type)
{
    return type == 'b' ? 1 : type == 'w' ? 4 : 8;
}

static void skip_items(struct cursor *bytes, char type, size_t count)
{
    if (type != 's')
        cursor_take(bytes, count * width_of(type));
    for (size_t i = 0; type == 's' && i < count && !bytes->failed; i++)
        cursor_bytes(bytes);
}

bool binary_row_parse(struct cursor *bytes, const char *types, struct binary_row *row)
{
    struct binary_column *column = row->columns;
    for (; *types && !bytes->failed; types++) {
        if (*types == ' ')
            continue;
        assert(column < row->columns + ROW_MAX_COLUMNS);
        column->is_null = *types == '?' && cursor_byte(bytes);
        column->count =
            *types == '[' ? cursor_bounded(bytes, cursor_left(bytes)) : !column->is_null;
        types += *types == '?' || *types == '[';
        column->type = *types;
        const uint8_t *start = bytes->at;
        skip_items(bytes, column->type, column->count);
        column++->bytes = cursor_over(start, (size_t)(bytes->at - start));
    }
    return !bytes->failed;
}
