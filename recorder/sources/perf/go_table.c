#include "recorder/sources/perf/go_table.h"

#define MAGIC_1_18 0xfffffff0u
#define MAGIC_1_20 0xfffffff1u

enum {
    NAME_OFFSET = 4, /* within a function's record */
    FRAME_SIZES_OFFSET = 16,
    FLAGS_OFFSET_1_18 = 37,
    FLAGS_OFFSET_1_20 = 41,
    FLAG_TOP_FRAME = 1,
    FLAG_SP_WRITE = 2,
    MAX_FRAME_SIZE = 1 << 30,
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

static uint32_t number_at(struct cursor bytes, uint64_t offset, size_t size)
{
    cursor_take(&bytes, offset);
    return (uint32_t)cursor_fixed(&bytes, size);
}

bool go_table_init(struct go_table *table, const void *data, size_t size, uint64_t text)
{
    struct cursor all = cursor_over(data, size), header = all;
    uint64_t magic = cursor_fixed(&header, 4);
    bool fits_processor = cursor_fixed(&header, 4) == 0x08010000; /* 8-byte words, 1-byte steps */
    uint64_t count = cursor_fixed(&header, 8);
    cursor_take(&header, 8);
    table->text = cursor_fixed(&header, 8);
    if (!table->text)
        table->text = text;
    table->names = from(all, cursor_fixed(&header, 8));
    cursor_take(&header, 16);
    table->values = from(all, cursor_fixed(&header, 8));
    table->functions = from(all, cursor_fixed(&header, 8));
    table->flags_offset = magic == MAGIC_1_18 ? FLAGS_OFFSET_1_18 : FLAGS_OFFSET_1_20;

    bool ok = (magic == MAGIC_1_18 || magic == MAGIC_1_20) && fits_processor && !header.failed &&
              !table->names.failed && !table->values.failed && count > 0 &&
              count < cursor_left(&table->functions) / 8;
    table->count = ok ? count : 0;
    return ok;
}

static uint64_t start_of(const struct go_table *table, size_t index)
{
    return table->text + number_at(table->functions, 8 * index, 4);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
    struct cursor record = from(table->functions, number_at(table->functions, 8 * index + 4, 4));
    struct cursor name = from(table->names, number_at(record, NAME_OFFSET, 4));
    uint32_t flags = number_at(record, table->flags_offset, 1);
    *function = (struct go_function){.index = index,
                                     .start = start_of(table, index),
                                     .end = start_of(table, index + 1),
                                     .name = (const char *)name.at,
                                     .is_outermost = flags & FLAG_TOP_FRAME,
                                     .switches_stack = flags & FLAG_SP_WRITE,
                                     .frame_sizes = number_at(record, FRAME_SIZES_OFFSET, 4)};
    return cursor_left(&record) > table->flags_offset && memchr(name.at, 0, cursor_left(&name));
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (start_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && go_table_function(table, low - 1, function) && address < function->end;
}

/* A closure is named PARENT.funcN, and linked a little after its parent. */
bool go_table_parent(const struct go_table *table, const struct go_function *closure,
                     struct go_function *parent)
{
    const char *suffix = strrchr(closure->name, '.');
    if (!suffix || strncmp(suffix, ".func", 5) != 0)
        return false;
    size_t size = (size_t)(suffix - closure->name);
    for (size_t distance = 1; distance < table->count; distance++) {
        size_t index = (closure->index + table->count - distance) % table->count;
        if (go_table_function(table, index, parent) &&
            strncmp(parent->name, closure->name, size) == 0 && parent->name[size] == '\0')
            return true;
    }
    return false;
}

int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address)
{
    if (!function->frame_sizes)
        return -1;
    struct cursor changes = from(table->values, function->frame_sizes);
    uint64_t size = UINT64_MAX, end = function->start;
    for (;;) {
        int64_t change = cursor_zigzag(&changes);
        if (change == 0 && end != function->start)
            return -1;
        size += (uint64_t)change;
        end += cursor_varint(&changes);
        if (changes.failed)
            return -1;
        if (address < end)
            return size < MAX_FRAME_SIZE ? (int32_t)size : -1;
    }
}
