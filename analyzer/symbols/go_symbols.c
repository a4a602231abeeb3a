#include "analyzer/symbols/go_symbols.h"

#include "common/memory.h"

enum {
    MAX_INLINE_DEPTH = 1000
};

struct go_symbols {
    struct go_table table;
    struct interner *strings;
    int wrapper_id; /* -1 if unknown */
};

/* The id that marks wrappers changes with the version, but this function always has it. */
static int find_wrapper_id(const struct go_table *table)
{
    struct go_function function;
    for (size_t i = 0; i < table->count; i++)
        if (go_table_function(table, i, &function) &&
            strcmp(function.name, "runtime.deferreturn") == 0)
            return function.id ? function.id : -1;
    return -1;
}

struct go_symbols *go_symbols_create(const struct elf_file *file, struct interner *strings)
{
    struct go_symbols symbols = {.strings = strings};
    if (!go_binary_find_whole_table(file, &symbols.table))
        return NULL;
    symbols.wrapper_id = find_wrapper_id(&symbols.table);
    return must_copy(&symbols, sizeof symbols);
}

bool go_symbols_have_inlines(const struct go_symbols *symbols)
{
    return cursor_left(&symbols->table.inline_trees) > 0;
}

bool go_symbolize(const struct go_symbols *symbols, const struct module *module, uint64_t address,
                  source_frames *frames)
{
    const struct go_table *table = &symbols->table;
    struct go_function function;
    if (!go_table_find(table, address, &function))
        return false;
    for (int depth = 0;; depth++) {
        struct go_inlined_call call;
        bool in_call = go_table_inlined_call(table, &function, address, &call);
        bool is_inlined = in_call && *call.name && depth < MAX_INLINE_DEPTH;
        struct source_frame frame = {
            .function = intern_string(symbols->strings, is_inlined ? call.name : function.name),
            .file = intern_string(symbols->strings, go_table_file(table, &function, address)),
            .module = module,
            .line = go_table_line(table, &function, address),
            .language = LANGUAGE_GO,
            .flags =
                (is_inlined ? call.id : function.id) == symbols->wrapper_id ? FRAME_WRAPPER : 0,
        };
        if (in_call)
            frame.flags |= is_inlined ? FRAME_INLINED : FRAME_NO_INLINE_DATA;
        array_push(frames, frame);
        if (!is_inlined)
            return true;
        address = call.caller_address;
    }
}
