#include "analyzer/symbols/dwarf_index.h"

#include <dwarf.h>
#include <errno.h>

#include "analyzer/symbols/split_dwarf.h"
#include "analyzer/symbols/unpack.h"
#include "common/memory.h"
#include "common/text/strings.h"

enum {
    MAX_NESTING = 1024 /* of DIEs, so that a damaged file cannot exhaust the stack */
};

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, attribute, &value), &number) == 0 ? number : 0;
}

/* dwarf_hasattr reads only the abbreviation, so a miss costs far less than in dwarf_attr. */
const char *die_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    if (!dwarf_hasattr(die, attribute) && !dwarf_hasattr(die, DW_AT_abstract_origin) &&
        !dwarf_hasattr(die, DW_AT_specification) && dwarf_tag(die) == DW_TAG_subprogram)
        return NULL;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return dwarf_hasattr(die, attribute) &&
           dwarf_formref_die(dwarf_attr(die, attribute, &value), target) != NULL;
}

Dwarf_Die die_origin(Dwarf_Die die, bool to_declaration)
{
    Dwarf_Die next;
    for (int hop = 0; hop < MAX_DIE_HOPS; hop++) {
        if (!die_reference(&die, DW_AT_abstract_origin, &next) &&
            !(to_declaration && die_reference(&die, DW_AT_specification, &next)))
            break;
        die = next;
    }
    return die;
}

static bool has_ranges(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

uint64_t die_address(Dwarf_Die *die)
{
    Dwarf_Addr base, low, high;
    return has_ranges(die) && dwarf_ranges(die, 0, &base, &low, &high) > 0 ? low : 0;
}

enum language unit_language(Dwarf_Die *unit, enum language otherwise)
{
    enum {
        LANG_C_PLUS_PLUS_17 = 0x2a,
        LANG_C_PLUS_PLUS_20 = 0x2b
    };
    const char *producer;
    switch (dwarf_srclang(unit)) {
    case -1:
        return otherwise;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_C_PLUS_PLUS_17:
    case LANG_C_PLUS_PLUS_20:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        producer = die_text(unit, DW_AT_producer);
        return producer && has_prefix(producer, "GNU ") ? LANGUAGE_GCCGO : LANGUAGE_GO;
    default:
        return LANGUAGE_C;
    }
}

static void find_code(struct dwarf_index *index)
{
    index->code_start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(index->file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        if (header.sh_addr < index->code_start)
            index->code_start = header.sh_addr;
        if (header.sh_addr + header.sh_size > index->code_end)
            index->code_end = header.sh_addr + header.sh_size;
    }
}

/* Linkers move the ranges of discarded and folded functions to 0, or near it. */
static bool add_ranges(const struct dwarf_index *index, struct range_map *map, Dwarf_Die *die,
                       size_t value)
{
    size_t before = map->ranges.count;
    Dwarf_Addr base, low, high;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &low, &high)) > 0;)
        if (low >= index->code_start && low < index->code_end)
            range_map_add(map, low, high, value);
    return map->ranges.count > before;
}

static void index_units(struct dwarf_index *index)
{
    Dwarf_CU *cu = NULL;
    Dwarf_Die die;
    uint8_t type;
    int status;
    while ((status = dwarf_get_units(index->dwarf, cu, &cu, NULL, &type, &die, NULL)) == 0)
        if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
            add_ranges(index, &index->by_address, &die, index->units.count + 1))
            array_push(&index->units,
                       (struct unit){.die = die, .tree = die, .is_split = type == DW_UT_skeleton});
    if (status < 0)
        index->problem = must_format("the DWARF in %s is damaged", index->file->path);
    range_map_seal(&index->by_address);
}

static Dwarf *open_dwarf(struct elf_file *file, struct reel_error *error)
{
    if (!unpack_dwarf(file, error))
        return NULL;
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!dwarf)
        reel_error_set(error, EINVAL, "cannot read the DWARF in %s: %s", file->path,
                       dwarf_errmsg(-1));
    return dwarf;
}

struct dwarf_index *dwarf_index_create(const struct module_files *files, struct reel_error *error)
{
    struct elf_file *file = module_files_dwarf(files);
    Dwarf *dwarf = open_dwarf(file, error);
    if (!dwarf)
        return NULL;
    struct dwarf_index *index = must_alloc(1, sizeof *index);
    index->file = file;
    index->dwarf = dwarf;
    index->split = split_dwarf_create(files, dwarf);
    find_code(index);
    index->line_sections = (struct line_sections){
        .line = elf_file_contents(file, ".debug_line"),
        .line_str = elf_file_contents(file, ".debug_line_str"),
        .str = elf_file_contents(file, ".debug_str"),
        .code_start = index->code_start,
    };
    if (files->shared && (index->shared = open_dwarf(files->shared_dwarf, error)))
        dwarf_setalt(dwarf, index->shared);
    index_units(index);
    if (files->shared && !index->shared && !index->problem)
        index->problem = must_copy_text(error->message);
    return index;
}

static void unit_deinit(struct unit *unit)
{
    for (size_t i = 0; i < unit->functions.count; i++) {
        struct function *function = unit->functions.items[i];
        free(function->scopes.items);
        free(function->calls.items);
        range_map_deinit(&function->inlined);
        free(function);
    }
    free(unit->functions.items);
    range_map_deinit(&unit->by_address);
    reel_table_deinit(&unit->by_origin);
    line_table_deinit(&unit->lines);
}

void dwarf_index_destroy(struct dwarf_index *index)
{
    if (!index)
        return;
    for (size_t i = 0; i < index->units.count; i++)
        unit_deinit(&index->units.items[i]);
    free(index->units.items);
    for (size_t i = 0; i < index->codeless_units.count; i++) {
        unit_deinit(index->codeless_units.items[i]);
        free(index->codeless_units.items[i]);
    }
    free(index->codeless_units.items);
    reel_table_deinit(&index->units_by_cu);
    range_map_deinit(&index->by_address);
    split_dwarf_destroy(index->split);
    dwarf_end(index->dwarf);
    dwarf_end(index->shared);
    free(index->problem);
    free(index);
}

static void add_function(const struct dwarf_index *index, struct unit *unit, Dwarf_Die *die)
{
    if (!has_ranges(die) || !add_ranges(index, &unit->by_address, die, unit->functions.count + 1))
        return;
    struct function *function = must_alloc(1, sizeof *function);
    function->unit = unit;
    function->die = *die;
    array_push(&unit->functions, function);
}

/* Few functions stand inside others, so bodies are searched in a second pass, after a miss. */
static void index_functions(const struct dwarf_index *index, struct unit *unit, Dwarf_Die *parent,
                            bool in_body, unsigned nesting)
{
    bool second_pass = unit->has_nested_functions_indexed;
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram;
        if (is_function && in_body == second_pass)
            add_function(index, unit, &child);
        bool is_type =
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
        bool may_hold_functions =
            tag == DW_TAG_namespace || tag == DW_TAG_module ||
            ((is_type || tag == DW_TAG_enumeration_type) && unit->language != LANGUAGE_C) ||
            (second_pass &&
             (is_function || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine));
        if (may_hold_functions && nesting < MAX_NESTING)
            index_functions(index, unit, &child, in_body || is_function, nesting + 1);
    }
}

static void open_unit(struct dwarf_index *index, struct unit *unit)
{
    unit->index = index;
    unit->is_open = true;
    struct reel_error error;
    unit->has_tree =
        !unit->is_split || split_unit_open(index->split, &unit->die, &unit->tree, &error);
    if (!unit->has_tree && !index->problem)
        index->problem = must_copy_text(error.message);
    unit->language = unit_language(unit->has_tree ? &unit->tree : &unit->die, LANGUAGE_C);
    const char *folder = die_text(&unit->die, DW_AT_comp_dir);
    if (dwarf_hasattr(&unit->die, DW_AT_stmt_list) &&
        !line_table_read(&unit->lines, &index->line_sections,
                         die_number(&unit->die, DW_AT_stmt_list), folder ? folder : "") &&
        !index->problem)
        index->problem = must_format("a line table in %s is damaged", index->file->path);
    if (unit->has_tree && has_ranges(&unit->die))
        index_functions(index, unit, &unit->tree, false, 0);
    range_map_seal(&unit->by_address);
}

static struct unit *unit_with_root(struct dwarf_index *index, const Dwarf_Die *root)
{
    for (size_t i = 0; i < index->units.count; i++)
        if (index->units.items[i].die.cu == root->cu)
            return &index->units.items[i];
    struct unit *unit = must_copy(&(struct unit){.die = *root, .tree = *root}, sizeof *unit);
    array_push(&index->codeless_units, unit);
    return unit;
}

struct unit *unit_of_die(struct unit *referrer, Dwarf_Die *die)
{
    if (die->cu == referrer->tree.cu)
        return referrer;
    struct dwarf_index *index = referrer->index;
    uint64_t hash = reel_hash_word((uintptr_t)die->cu);
    struct unit *unit = (struct unit *)reel_table_find(&index->units_by_cu, hash);
    if (unit)
        return unit;
    Dwarf_Die root;
    if (dwarf_cu_getdwarf(die->cu) != index->dwarf || !dwarf_diecu(die, &root, NULL, NULL) ||
        dwarf_tag(&root) != DW_TAG_compile_unit)
        return NULL;
    unit = unit_with_root(index, &root);
    table_add(&index->units_by_cu, hash, unit);
    if (!unit->is_open)
        open_unit(index, unit);
    return unit;
}

struct function *unit_copy_of(struct unit *unit, const Dwarf_Die *origin)
{
    for (size_t i = unit->by_origin.count; i < unit->functions.count; i++) {
        struct function *function = unit->functions.items[i];
        Dwarf_Die copied = die_origin(function->die, false);
        table_add(&unit->by_origin, reel_hash_word((uintptr_t)copied.addr), function);
    }
    return (struct function *)reel_table_find(&unit->by_origin,
                                              reel_hash_word((uintptr_t)origin->addr));
}

static void index_scopes(const struct dwarf_index *index, struct function *function,
                         Dwarf_Die *parent, uint32_t parent_scope, unsigned nesting)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        uint32_t scope = parent_scope;
        if (tag == DW_TAG_inlined_subroutine) {
            scope = (uint32_t)function->scopes.count;
            array_push(&function->scopes, (struct scope){.die = child, .parent = parent_scope});
            add_ranges(index, &function->inlined, &child, scope);
        } else if (tag != DW_TAG_lexical_block && tag != DW_TAG_try_block &&
                   tag != DW_TAG_catch_block) {
            continue;
        }
        if (nesting < MAX_NESTING)
            index_scopes(index, function, &child, scope, nesting + 1);
    }
}

static struct function *find_function(struct dwarf_index *index, struct unit *unit,
                                      uint64_t address)
{
    if (!unit->is_open)
        open_unit(index, unit);
    const struct range *range = range_map_find(&unit->by_address, address);
    if (!range && unit->has_tree && !unit->has_nested_functions_indexed) {
        unit->has_nested_functions_indexed = true;
        index_functions(index, unit, &unit->tree, false, 0);
        range_map_seal(&unit->by_address);
        range = range_map_find(&unit->by_address, address);
    }
    if (!range)
        return NULL;
    struct function *function = unit->functions.items[range->value - 1];
    if (!function->scopes.count) {
        array_push(&function->scopes, (struct scope){.die = function->die});
        index_scopes(index, function, &function->die, 0, 0);
        range_map_seal(&function->inlined);
    }
    return function;
}

struct dwarf_place dwarf_index_find(struct dwarf_index *index, uint64_t address)
{
    struct dwarf_place place = {0};
    for (const struct range *range = range_map_find(&index->by_address, address);
         range && !place.function; range = range_map_next(&index->by_address, range, address)) {
        struct unit *unit = &index->units.items[range->value - 1];
        place.function = find_function(index, unit, address);
        if (place.function || !place.unit)
            place.unit = unit;
    }
    return place;
}

size_t function_scope_at(const struct function *function, uint64_t address)
{
    size_t innermost = 0;
    for (const struct range *range = range_map_find(&function->inlined, address); range;
         range = range_map_next(&function->inlined, range, address))
        innermost = range->value > innermost ? range->value : innermost;
    return innermost;
}

const char *scope_file(struct function *function, size_t scope, struct interner *strings)
{
    struct line_table *lines = &function->unit->lines;
    struct scope *own = &function->scopes.items[scope], *next = own + 1;
    if (scope + 1 < function->scopes.count && next->parent == scope &&
        dwarf_hasattr(&next->die, DW_AT_call_file))
        return line_table_path(lines, die_number(&next->die, DW_AT_call_file), strings);
    /* An inlined call may start within the prologue, which has the caller's line. */
    Dwarf_Addr base, low, high;
    if (dwarf_ranges(&own->die, 0, &base, &low, &high) <= 0)
        return NULL;
    const struct line_row *row = line_table_find(lines, scope == 0 ? low : high - 1);
    return row && row->line ? line_table_path(lines, row->file, strings) : NULL;
}

/* GCC gives the address after a call. For a tail call, clang gives that of the jump itself. */
static void add_call(struct function *function, Dwarf_Die *die)
{
    struct call_site call = {.die = *die};
    Dwarf_Attribute value;
    if (dwarf_formaddr(dwarf_attr(die, DW_AT_call_return_pc, &value), &call.address) == 0 ||
        dwarf_lowpc(die, &call.address) == 0)
        call.address--;
    else
        call.is_at_start =
            dwarf_formaddr(dwarf_attr(die, DW_AT_call_pc, &value), &call.address) == 0;
    call.is_tail =
        dwarf_hasattr(die, DW_AT_call_tail_call) || dwarf_hasattr(die, DW_AT_GNU_tail_call);
    array_push(&function->calls, call);
}

static void index_calls(struct function *function, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            add_call(function, &child);
        else if (tag != DW_TAG_subprogram && nesting < MAX_NESTING)
            index_calls(function, &child, nesting + 1);
    }
}

static int compare_calls(const void *left, const void *right)
{
    const struct call_site *a = left, *b = right;
    return REEL_COMPARE(a->address, b->address);
}

void function_index_calls(struct function *function)
{
    if (function->calls_indexed)
        return;
    function->calls_indexed = true;
    index_calls(function, &function->die, 0);
    reel_array_sort(&function->calls, compare_calls);
}
