#include "common/binary/go_table.h"

#include "common/search.h"

#define MAGIC_1_18 0xfffffff0u
#define MAGIC_1_20 0xfffffff1u

/* A function's record starts with these 32-bit words. Its tail has a byte each for the id, the
 * flags, nothing and the number of data offsets; then come a word for each further table of values,
 * and one for each data offset. */
enum {
    WORD_NAME = 1,
    WORD_FRAME_SIZES = 4,
    WORD_FILES,
    WORD_LINES,
    WORD_TABLE_COUNT,
    WORD_FIRST_FILE,
};

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_SP_WRITE = 2,
    INLINE_INDEX_TABLE = 2, /* among the further tables */
    INLINE_TREE_DATA = 3,   /* among the data offsets */
    MAX_FRAME_SIZE = 1 << 30,
};

static inline uint32_t word_at(struct cursor bytes, uint64_t index)
{
    return (uint32_t)cursor_fixed_at(bytes, 4 * index, 4);
}

static struct cursor record_tail(const struct go_table *table, struct cursor record)
{
    return cursor_from(record, table->is_1_20 ? 40 : 36);
}

bool go_table_init(struct go_table *table, struct cursor bytes)
{
    struct cursor header = bytes;
    uint64_t magic = cursor_fixed(&header, 4), sizes = cursor_fixed(&header, 4);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        (sizes != 0x08010000 && sizes != 0x08040000)) /* 8-byte pointers; PC steps of 1 or 4 */
        return false;
    struct go_table read = {.is_1_20 = magic == MAGIC_1_20, .pc_step = (uint8_t)(sizes >> 16)};
    read.count = cursor_fixed(&header, 8);
    cursor_take(&header, 8); /* the number of files */
    read.text = cursor_fixed(&header, 8);
    read.names = cursor_from(bytes, cursor_fixed(&header, 8));
    read.unit_files = cursor_from(bytes, cursor_fixed(&header, 8));
    read.file_names = cursor_from(bytes, cursor_fixed(&header, 8));
    read.values = cursor_from(bytes, cursor_fixed(&header, 8));
    read.functions = cursor_from(bytes, cursor_fixed(&header, 8));
    read.inline_trees = cursor_over("", 0);
    if (header.failed || read.names.failed || read.values.failed || read.count == 0 ||
        read.count >= cursor_left(&read.functions) / 8)
        return false;
    *table = read;
    return true;
}

/* The functions' list starts with two words for each: its start, and where its record is. */
static uint64_t start_of(const struct go_table *table, size_t index)
{
    return table->text + word_at(table->functions, 2 * index);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
    struct cursor record = cursor_from(table->functions, word_at(table->functions, 2 * index + 1));
    struct cursor tail = record_tail(table, record);
    uint8_t id = cursor_byte(&tail), flags = cursor_byte(&tail);
    *function =
        (struct go_function){.index = index,
                             .start = start_of(table, index),
                             .end = start_of(table, index + 1),
                             .name = cursor_c_string_at(table->names, word_at(record, WORD_NAME)),
                             .id = id,
                             .is_outermost = flags & FLAG_TOP_FRAME,
                             .switches_stack = flags & FLAG_SP_WRITE,
                             .record = record};
    return !tail.failed && *function->name;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    size_t after = partition_point(i, table->count, start_of(table, i) <= address);
    return after > 0 && go_table_function(table, after - 1, function) && address < function->end;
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

/* A table of values is pairs of a change in the value and the length of code that it holds for. The
 * value starts at -1, which is also the result for an address that the table does not cover. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t offset, uint64_t address)
{
    struct cursor pairs = cursor_from(table->values, offset);
    uint32_t value = UINT32_MAX;
    for (uint64_t reached = 0; offset;) {
        int64_t change = cursor_zigzag(&pairs);
        if (change == 0 && reached > 0)
            break;
        value += (uint32_t)change;
        reached += cursor_varint(&pairs) * table->pc_step;
        if (pairs.failed)
            break;
        if (address - function->start < reached)
            return (int32_t)value;
    }
    return -1;
}

int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address)
{
    int32_t size = value_at(table, function, word_at(function->record, WORD_FRAME_SIZES), address);
    return size >= 0 && size < MAX_FRAME_SIZE ? size : -1;
}

const char *go_table_file(const struct go_table *table, const struct go_function *function,
                          uint64_t address)
{
    int32_t file = value_at(table, function, word_at(function->record, WORD_FILES), address);
    uint64_t number = word_at(function->record, WORD_FIRST_FILE) + (uint64_t)file;
    return file < 0 ? ""
                    : cursor_c_string_at(table->file_names, word_at(table->unit_files, number));
}

uint32_t go_table_line(const struct go_table *table, const struct go_function *function,
                       uint64_t address)
{
    int32_t line = value_at(table, function, word_at(function->record, WORD_LINES), address);
    return line < 0 ? 0 : (uint32_t)line;
}

bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
                           uint64_t address, struct go_inlined_call *call)
{
    struct cursor tail = record_tail(table, function->record);
    uint64_t table_count = word_at(function->record, WORD_TABLE_COUNT);
    uint64_t data_count = cursor_fixed(&tail, 4) >> 24;
    if (table_count <= INLINE_INDEX_TABLE || data_count <= INLINE_TREE_DATA)
        return false;
    int32_t index = value_at(table, function, word_at(tail, INLINE_INDEX_TABLE), address);
    if (index < 0)
        return false;
    size_t size = table->is_1_20 ? 16 : 20;
    uint64_t tree = word_at(tail, table_count + INLINE_TREE_DATA);
    struct cursor rest = cursor_from(table->inline_trees, tree + (uint64_t)index * size);
    struct cursor entry = cursor_take(&rest, size);
    uint32_t name = word_at(entry, table->is_1_20 ? 1 : 3);
    *call = (struct go_inlined_call){
        .name = entry.failed ? "" : cursor_c_string_at(table->names, name),
        .id = (uint8_t)(word_at(entry, 0) >> (table->is_1_20 ? 0 : 16)),
        .caller_address = function->start + word_at(entry, table->is_1_20 ? 2 : 4),
    };
    return true;
}
