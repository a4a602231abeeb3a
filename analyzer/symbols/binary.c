#include "analyzer/symbols/binary.h"

#include <dwarf.h>
#include <inttypes.h>

#include "analyzer/symbols/machine_code.h"
#include "analyzer/symbols/unpack.h"
#include "common/memory.h"
#include "common/text/strings.h"

const char *debug_info_name(enum debug_info debug_info)
{
    static const char *const names[] = {"missing",   "rebuilt", "none",     "symbols",
                                        "gopclntab", "dwarf",   "kallsyms", "runtime"};
    return names[debug_info];
}

static enum debug_info rate(const struct binary *binary)
{
    if (binary->index && binary->index->units.count)
        return DEBUG_INFO_DWARF;
    if (binary->go_symbols)
        return DEBUG_INFO_GO;
    if (binary->symtab.is_full)
        return DEBUG_INFO_SYMBOLS;
    if (binary->files.binary || binary->files.debug)
        return DEBUG_INFO_NONE;
    return binary->files.saw_other_build ? DEBUG_INFO_REBUILT : DEBUG_INFO_MISSING;
}

/* Of what was found, but could not be read. */
static const char *find_problem(const struct binary *binary)
{
    const struct module_files *files = &binary->files;
    struct reel_error error;
    if (!check_sections(files->binary, &error) || !check_sections(files->debug, &error) ||
        !check_sections(files->mini, &error))
        return intern_string(binary->strings, error.message);
    if (rate(binary) == DEBUG_INFO_GO && !go_symbols_have_inlines(binary->go_symbols))
        return "the inlined calls in its Go table were not found: its version of Go may be too new";
    if (binary->toolchain == TOOLCHAIN_GO && files->binary && rate(binary) < DEBUG_INFO_GO)
        return "its Go table cannot be read: that needs a 64-bit program by Go 1.18 or later";
    return NULL;
}

struct binary *binary_open(const struct search_paths *paths, const struct reel_module *recorded,
                           struct interner *strings)
{
    struct binary *binary = must_alloc(1, sizeof *binary);
    struct module *module = &binary->module;
    struct module_files *files = &binary->files;
    binary->strings = strings;
    binary->no_file = intern_string(strings, "");
    binary->routines = (struct routines){.strings = strings, .symtab = &binary->symtab};
    binary->recorded = *recorded;
    binary->recorded.path = intern_string(strings, binary_path_of(recorded));
    module->path = intern_string(strings, path_within_root(binary->recorded.path));
    module->name = intern_string(strings, last_component(module->path));
    module->is_main = recorded->flags & REEL_MODULE_MAIN;
    module->origin = module_origin(recorded);
    if (module->origin != ORIGIN_NATIVE) {
        binary->recorded = (struct reel_module){
            .flags = recorded->flags & REEL_MODULE_WITHOUT_BINARY, .path = binary->recorded.path};
        module->build_id = binary->no_file;
        module->debug_info =
            module->origin == ORIGIN_KERNEL ? DEBUG_INFO_KALLSYMS : DEBUG_INFO_RUNTIME;
        return binary;
    }

    find_module_binary(paths, recorded, files);
    find_module_debug_files(paths, &binary->recorded, files);
    module->problem = files->problem;
    const struct elf_file *file = files->binary ? files->binary : files->debug;
    const struct build_id *id = file ? &file->build_id : &recorded->build_id;
    module->build_id = intern_and_free(strings, build_id_text(id));
    binary->toolchain = file ? toolchain_of(file) : TOOLCHAIN_OTHER;
    binary->routines.is_gccgo = binary->toolchain == TOOLCHAIN_GCCGO;
    symtab_init(&binary->symtab, files);
    struct reel_error error;
    if (module_files_dwarf(files) && !(binary->index = dwarf_index_create(files, &error)))
        module->problem = intern_string(strings, error.message);
    if (binary->toolchain == TOOLCHAIN_GO && files->binary)
        binary->go_symbols = go_symbols_create(files->binary, strings);
    module->debug_info = rate(binary);
    module->problem = module->problem ?: find_problem(binary);
    elf_file_release_descriptor(files->binary);
    elf_file_release_descriptor(files->debug);
    elf_file_release_descriptor(files->shared);
    return binary;
}

void binary_close(struct binary *binary)
{
    routines_deinit(&binary->routines);
    reel_table_deinit(&binary->region_uses);
    reel_table_deinit(&binary->jumps);
    reel_table_deinit_items(&binary->folds);
    reel_table_deinit_items(&binary->definitions);
    free(binary->go_symbols);
    dwarf_index_destroy(binary->index);
    symtab_deinit(&binary->symtab);
    module_files_deinit(&binary->files);
    free(binary);
}

static struct dwarf_place find_place(struct binary *binary, uint64_t address)
{
    if (!binary->index)
        return (struct dwarf_place){0};
    struct dwarf_place place = dwarf_index_find(binary->index, address);
    if (!binary->module.problem)
        binary->module.problem = binary->index->problem;
    return place;
}

struct function *binary_function_at(struct binary *binary, uint64_t address)
{
    return find_place(binary, address).function;
}

uint64_t binary_origin_of(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = symtab_find(&binary->symtab, address);
    bool may_be_stub = binary->files.binary && (!symbol || symbol_is_erratum_stub(symbol->name));
    return (may_be_stub ? erratum_stub_origin(binary->files.binary, address) : 0) ?: address;
}

const char *binary_offset_name(struct binary *binary, uint64_t address)
{
    return intern_and_free(binary->strings,
                           must_format("%s+0x%" PRIx64, binary->module.name, address));
}

static enum language symbol_language(const struct binary *binary, const char *name)
{
    if (binary->toolchain == TOOLCHAIN_OTHER ||
        (!strchr(name, '.') && !strstr(name, "_0") && binary->toolchain == TOOLCHAIN_GCCGO))
        return LANGUAGE_C;
    return binary->toolchain == TOOLCHAIN_GO ? LANGUAGE_GO : LANGUAGE_GCCGO;
}

static void name_by_symbol(struct binary *binary, const struct symbol *symbol, uint64_t address,
                           struct source_frame *frame)
{
    if (!symbol && binary->files.binary && is_signal_trampoline(binary->files.binary, address)) {
        frame->function = intern_string(binary->strings, "__restore_rt");
        return;
    }
    if (!symbol && binary->files.binary && is_in_veneer(binary->files.binary, address)) {
        frame->function = intern_string(binary->strings, "[veneer]");
        return;
    }
    if (!symbol) {
        frame->function = binary_offset_name(binary, address);
        frame->flags |= FRAME_UNNAMED;
        return;
    }
    const char *public_name = symtab_public_name(&binary->symtab, symbol->name);
    enum language language = symbol_language(binary, symbol->name);
    char *name = symbol_source_name(public_name ? public_name : symbol->name, &language);
    frame->function =
        intern_and_free(binary->strings, must_format("%s%s", name, symbol->is_stub ? "@plt" : ""));
    frame->language = (uint8_t)language;
    frame->flags |= symbol_is_thunk(symbol->name) ? FRAME_THUNK : 0;
    free(name);
}

static struct scope *open_scope(struct binary *binary, struct function *function, size_t index)
{
    struct scope *scope = &function->scopes.items[index];
    if (scope->routine)
        return scope;
    scope->routine = routine_of(&binary->routines, &scope->die, function->unit);
    scope->home = scope->routine->file ?: scope_file(function, index, binary->strings);
    scope->flags = scope->routine->is_thunk ? FRAME_THUNK : 0;
    scope->flags |= scope->routine->is_region ? FRAME_REGION : 0;
    if (index == 0) {
        Dwarf_Attribute value;
        bool marked = false;
        dwarf_formflag(dwarf_attr(&scope->die, DW_AT_trampoline, &value), &marked);
        scope->flags |= marked ? FRAME_WRAPPER : 0;
        return scope;
    }
    scope->call_file = (uint32_t)die_number(&scope->die, DW_AT_call_file);
    scope->call_line = (uint32_t)die_number(&scope->die, DW_AT_call_line);
    scope->flags |= FRAME_INLINED;
    /* GCC may split a function and inline the piece again. That "call" stands at the function's own
     * name, or nowhere, where no real recursion can. */
    const struct routine *routine = scope->routine;
    if (routine == open_scope(binary, function, scope->parent)->routine &&
        (!dwarf_hasattr(&scope->die, DW_AT_call_line) ||
         (scope->call_line == routine->line && routine->column &&
          die_number(&scope->die, DW_AT_call_column) == routine->column)))
        scope->flags |= FRAME_PART;
    return scope;
}

/* Appends the inlined frames, and leaves `frame` as that of the function itself. */
static void expand_scopes(struct binary *binary, struct function *function, uint64_t address,
                          struct source_frame *frame, source_frames *frames)
{
    for (size_t index = function_scope_at(function, address);;) {
        const struct scope *scope = open_scope(binary, function, index);
        frame->function = scope->routine->name;
        frame->home = scope->home;
        frame->is_unique = scope->routine->is_unique;
        frame->language = (uint8_t)scope->routine->language;
        frame->flags = scope->flags;
        if (index == 0)
            return;
        if (!frame->function) {
            frame->function = binary_offset_name(binary, address);
            frame->flags |= FRAME_UNNAMED;
        }
        array_push(frames, *frame);
        frame->file = line_table_path(&function->unit->lines, scope->call_file, binary->strings);
        frame->line = scope->call_line;
        index = scope->parent;
    }
}

/* A method's wrapper has no source. So a line of source there is an inlined method's. */
static bool holds_inlined_method(const struct source_frame *frame)
{
    const char *receiver = strstr(frame->function, ").");
    return frame->language == LANGUAGE_GO && receiver && !strchr(receiver + 2, '.') &&
           has_suffix(frame->file, ".go");
}

void binary_symbolize(struct binary *binary, uint64_t address, source_frames *frames)
{
    struct source_frame frame = {.file = binary->no_file, .module = &binary->module};
    binary->module.was_consulted = true;
    struct dwarf_place place = find_place(binary, address);
    /* Older Go compilers say what they inlined into a wrapper only in the runtime's table. */
    bool is_described =
        place.function && !(open_scope(binary, place.function, 0)->flags & FRAME_WRAPPER);
    if (binary->go_symbols && !is_described &&
        go_symbolize(binary->go_symbols, &binary->module, address, frames))
        return;
    const struct line_row *row = place.unit ? line_table_find(&place.unit->lines, address) : NULL;
    if (row) {
        frame.file = line_table_path(&place.unit->lines, row->file, binary->strings);
        frame.line = row->line;
    }
    if (place.function)
        expand_scopes(binary, place.function, address, &frame, frames);
    else
        frame.flags = FRAME_NO_INLINE_DATA;
    const struct symbol *symbol = symtab_find(&binary->symtab, address);
    if (!frame.function)
        name_by_symbol(binary, symbol, address, &frame);
    /* With line tables alone, clang describes only the functions that have inlined calls. */
    if (!place.function && row && symbol && !symbol->is_global && !binary->symtab.is_glibc &&
        (row = line_table_find(&place.unit->lines, symbol->address)))
        frame.home = line_table_path(&place.unit->lines, row->file, binary->strings);
    if (symbol && frame.language != LANGUAGE_GO && symbol_is_part(symbol->name))
        frame.flags |= FRAME_PART;
    if ((frame.flags & FRAME_WRAPPER) && holds_inlined_method(&frame))
        frame.flags = FRAME_NO_INLINE_DATA;
    /* GCC copies a small function into its thunk, and does not describe what was inlined in it. */
    if ((frame.flags & FRAME_THUNK) && place.function && place.function->scopes.count == 1)
        frame.flags |= FRAME_NO_INLINE_DATA;
    array_push(frames, frame);
}
