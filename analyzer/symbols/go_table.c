#include "analyzer/symbols/go_table.h"

#include "common/memory.h"

static const uint32_t magic_1_18 = 0xfffffff0, magic_1_20 = 0xfffffff1;

enum {
    INLINE_INDEX_TABLE = 2, /* among a function's PC-value tables */
    INLINE_TREE_DATA = 3,   /* among its other data */
    MAX_INLINE_DEPTH = 1000,
};

struct go_table {
    const struct elf_file *file;
    struct interner *strings;
    bool is_1_20;
    uint8_t pc_step;
    int wrapper_id; /* the "function id" that marks wrappers, which changes with the version */
    size_t function_count;
    uint64_t text;
    uint64_t data_base; /* of inline trees */
    struct cursor names, unit_files, file_names, pc_values, functions;
};

struct go_function {
    uint64_t entry;
    uint32_t name, file_table, line_table, first_file, inline_table;
    uint8_t id;
    struct cursor inline_tree;
};

static struct cursor from(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static uint64_t number_at(struct cursor cursor, uint64_t offset, size_t size)
{
    cursor = from(cursor, offset);
    return cursor_fixed(&cursor, size);
}

static uint32_t word_at(struct cursor cursor, uint64_t index)
{
    return (uint32_t)number_at(cursor, 4 * index, 4);
}

static const char *text_at(struct cursor cursor, uint64_t offset)
{
    cursor = from(cursor, offset);
    return cursor_c_string(&cursor);
}

static struct go_function read_function(const struct go_table *table, size_t index)
{
    struct cursor record = from(table->functions, word_at(table->functions, 2 * index + 1));
    struct go_function function = {
        .entry = table->text + word_at(record, 0),
        .name = word_at(record, 1),
        .file_table = word_at(record, 5),
        .line_table = word_at(record, 6),
        .first_file = word_at(record, 8),
        .inline_tree = cursor_over("", 0),
    };
    uint64_t table_count = word_at(record, 7);
    record = from(record, table->is_1_20 ? 40 : 36);
    function.id = (uint8_t)number_at(record, 0, 1);
    if (table_count > INLINE_INDEX_TABLE && number_at(record, 3, 1) > INLINE_TREE_DATA) {
        uint32_t tree = word_at(record, 1 + table_count + INLINE_TREE_DATA);
        function.inline_table = word_at(record, 1 + INLINE_INDEX_TABLE);
        if (table->data_base && tree != UINT32_MAX)
            function.inline_tree = elf_file_bytes_at(table->file, table->data_base + tree);
    }
    return function;
}

/* A PC-value table is pairs of a change in the value and the length of code that it holds for. */
static int64_t value_at(const struct go_table *table, uint32_t offset, uint64_t distance)
{
    struct cursor in = from(table->pc_values, offset);
    int32_t value = -1;
    for (uint64_t reached = 0; offset && cursor_left(&in) && (*in.at || reached == 0);) {
        value = (int32_t)((uint32_t)value + (uint32_t)cursor_zigzag(&in));
        reached += cursor_varint(&in) * table->pc_step;
        if (distance < reached)
            return value;
    }
    return -1;
}

static bool find_function(const struct go_table *table, uint64_t address,
                          struct go_function *function)
{
    uint64_t offset = address - table->text;
    if (offset < word_at(table->functions, 0) ||
        offset >= word_at(table->functions, 2 * table->function_count))
        return false;
    size_t index = 0;
    for (size_t count = table->function_count; count > 1; count -= count / 2)
        if (word_at(table->functions, 2 * (index + count / 2)) <= offset)
            index += count / 2;
    *function = read_function(table, index);
    return *text_at(table->names, function->name) != '\0';
}

static struct source_frame frame_at(const struct go_table *table,
                                    const struct go_function *function, uint64_t distance,
                                    uint32_t name, uint8_t id)
{
    int64_t file = value_at(table, function->file_table, distance);
    int64_t line = value_at(table, function->line_table, distance);
    const char *path =
        file < 0 ? ""
                 : text_at(table->file_names,
                           word_at(table->unit_files, function->first_file + (uint64_t)file));
    return (struct source_frame){
        .function = intern_string(table->strings, text_at(table->names, name)),
        .file = intern_string(table->strings, path),
        .line = line < 0 ? 0 : (uint32_t)line,
        .language = LANGUAGE_GO,
        .flags = id == table->wrapper_id ? FRAME_WRAPPER : 0,
    };
}

bool go_table_symbolize(const struct go_table *table, const struct module *module, uint64_t address,
                        source_frames *frames)
{
    struct go_function function;
    if (!find_function(table, address, &function))
        return false;
    uint64_t distance = address - function.entry, call_size = table->is_1_20 ? 16 : 20;
    int64_t index;
    for (int depth = 0; (index = value_at(table, function.inline_table, distance)) >= 0; depth++) {
        struct cursor call = from(function.inline_tree, (uint64_t)index * call_size);
        uint32_t name = word_at(call, table->is_1_20 ? 1 : 3);
        if (cursor_left(&call) < call_size || !*text_at(table->names, name) ||
            depth == MAX_INLINE_DEPTH)
            break;
        uint8_t id = (uint8_t)number_at(call, table->is_1_20 ? 0 : 2, 1);
        struct source_frame frame = frame_at(table, &function, distance, name, id);
        frame.module = module;
        frame.flags |= FRAME_INLINED;
        array_push(frames, frame);
        distance = word_at(call, table->is_1_20 ? 2 : 4); /* an instruction of the caller's line */
    }
    struct source_frame frame = frame_at(table, &function, distance, function.name, function.id);
    frame.module = module;
    frame.flags |= index >= 0 ? FRAME_NO_INLINE_DATA : 0;
    array_push(frames, frame);
    return true;
}

static bool is_header(struct cursor at)
{
    uint32_t magic = word_at(at, 0), sizes = word_at(at, 1);
    return (magic == magic_1_18 || magic == magic_1_20) &&
           (sizes == 0x08010000 || sizes == 0x08040000); /* PC step 1 or 4; 8-byte pointers */
}

/* An external linker merges the table into a larger section. Returns its address, or 0. */
static uint64_t find_header(const struct elf_file *file)
{
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    for (size_t i = 0; i < REEL_COUNT_OF(homes); i++) {
        GElf_Shdr header;
        if (!gelf_getshdr(elf_file_section(file, homes[i]), &header))
            continue;
        struct cursor contents = elf_file_contents(file, homes[i]);
        for (size_t offset = 0; offset < cursor_left(&contents); offset += 8)
            if (is_header(from(contents, offset)))
                return header.sh_addr + offset;
    }
    return 0;
}

/* The runtime's module record is known by its first two fields: the addresses of the header and of
 * the names. It has a section of its own from Go 1.26 on. */
static struct cursor find_module_record(const struct elf_file *file, uint64_t header,
                                        uint64_t names)
{
    static const char *const homes[] = {".go.module", ".noptrdata"};
    const uint64_t start[] = {header, names};
    for (size_t i = 0; i < REEL_COUNT_OF(homes); i++) {
        struct cursor data = elf_file_contents(file, homes[i]);
        const uint8_t *record = memmem(data.at, cursor_left(&data), start, sizeof start);
        if (record)
            return from(data, (uint64_t)(record - data.at));
    }
    return cursor_over("", 0);
}

static int find_wrapper_id(const struct go_table *table)
{
    for (size_t i = 0; i < table->function_count; i++) {
        struct go_function function = read_function(table, i);
        if (strcmp(text_at(table->names, function.name), "runtime.deferreturn") == 0)
            return function.id ? function.id : -1;
    }
    return -1;
}

struct go_table *go_table_create(const struct elf_file *file, struct interner *strings)
{
    uint64_t address = find_header(file);
    struct cursor header = elf_file_bytes_at(file, address);
    struct go_table table = {
        .file = file,
        .strings = strings,
        .is_1_20 = word_at(header, 0) == magic_1_20,
        .pc_step = (uint8_t)number_at(header, 6, 1),
        .function_count = number_at(header, 8, 8),
        .text = number_at(header, 24, 8),
        .names = from(header, number_at(header, 32, 8)),
        .unit_files = from(header, number_at(header, 40, 8)),
        .file_names = from(header, number_at(header, 48, 8)),
        .pc_values = from(header, number_at(header, 56, 8)),
        .functions = from(header, number_at(header, 64, 8)),
    };
    struct cursor module = find_module_record(file, address, address + number_at(header, 32, 8));
    table.text = table.text ?: number_at(module, 176, 8); /* Go 1.26 has it only there */
    table.data_base = number_at(module, table.is_1_20 ? 320 : 304, 8);
    if (!address || !table.text || table.function_count >= cursor_left(&table.functions) / 8)
        return NULL;
    table.wrapper_id = find_wrapper_id(&table);
    return must_copy(&table, sizeof table);
}
