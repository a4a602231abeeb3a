#include "analyzer/symbols/tail_calls.h"

#include <dwarf.h>

#include "analyzer/base/memory.h"
#include "analyzer/symbols/machine_code.h"

enum {
    MAX_CHAIN = 32,    /* tail calls in a row */
    MAX_VISITS = 1024, /* functions in one search */
};

/* What a call site calls. */
struct target {
    struct binary *binary;         /* where it is defined; NULL if not known */
    struct function *function;     /* NULL if it has no DWARF */
    const char *symbol;            /* may be NULL */
    const struct routine *routine; /* may be NULL */
    bool is_exact;                 /* DWARF gave its address, and not only its name */
};

struct step {
    struct function *function;
    struct code_address jump;
    bool in_loop;
};

struct search {
    const struct tail_query *query;
    struct function *callee;
    const struct symbol *callee_symbol;
    struct step path[MAX_CHAIN];
    size_t depth, visits;
    size_t path_count, jump_count;
    bool ambiguous;
    source_frames found, other;
};

static const struct call_site *call_at(struct function *function, uint64_t address)
{
    function_index_calls(function);
    size_t low = 0, high = function->calls.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (function->calls.items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < function->calls.count ? &function->calls.items[low] : NULL;
}

static bool origin_of(const struct call_site *call, Dwarf_Die *origin)
{
    Dwarf_Die die = call->die;
    return (die_reference(&die, DW_AT_call_origin, origin) ||
            die_reference(&die, DW_AT_abstract_origin, origin)) &&
           dwarf_tag(origin) == DW_TAG_subprogram;
}

static struct function *caller_at(struct code_address call, Dwarf_Die *origin)
{
    struct function *function = binary_function_at(call.binary, call.address);
    const struct call_site *site = function ? call_at(function, call.address) : NULL;
    return site && site->address == call.address && !site->is_tail && origin_of(site, origin)
               ? function
               : NULL;
}

bool call_has_known_target(struct code_address call)
{
    Dwarf_Die origin;
    return caller_at(call, &origin) != NULL;
}

/* How well a symbol fits a call by name; 0 if it is another function that has that name. */
static int fitness(struct binary *binary, const struct symbol *symbol, const struct target *target,
                   bool is_local)
{
    bool is_clone = symbol->name[symbol_stem_size(symbol->name, LANGUAGE_C)] == '.';
    struct function *function = binary_function_at(binary, symbol->address);
    if (is_local && function &&
        routine_of(&binary->routines, &function->die, function->unit->language) == target->routine)
        return is_clone ? 3 : 6;
    if (symbol->is_global)
        return symbol->is_obsolete ? 4 : 5;
    return is_local ? 2 - is_clone : 0; /* linkers make hidden symbols local */
}

/* Several equally good functions leave the target in its binary, but without DWARF. */
static bool find_by_name(struct binary *binary, bool is_local, struct target *target)
{
    int best = 0;
    struct symbol_search search = {0};
    for (const struct symbol *symbol;
         (symbol = symtab_next_named(&binary->symtab, target->symbol, &search));) {
        int fit = fitness(binary, symbol, target, is_local);
        struct function *function =
            symbol->is_ifunc ? NULL : binary_function_at(binary, symbol->address);
        if (fit > best)
            target->function = function;
        else if (fit == best && function != target->function)
            target->function = NULL;
        best = fit > best ? fit : best;
    }
    if (best)
        target->binary = binary;
    return best > 0;
}

static void locate(const struct search *search, struct binary *home, struct target *target)
{
    struct binary *callee_binary = search->query->callee.binary;
    if (target->symbol && !find_by_name(home, true, target) && callee_binary)
        find_by_name(callee_binary, false, target);
}

static struct target target_of(const struct search *search, struct binary *home,
                               const struct function *caller, Dwarf_Die *origin)
{
    struct target target = {
        .symbol = die_symbol_name(origin),
        .routine = routine_of(&home->routines, origin, caller->unit->language),
    };
    Dwarf_Addr base, low, high;
    if (dwarf_ranges(origin, 0, &base, &low, &high) > 0 &&
        (target.function = binary_function_at(home, low))) {
        target.binary = home;
        target.is_exact = true;
    } else {
        locate(search, home, &target);
    }
    return target;
}

static bool same_stem(const char *a, const char *b)
{
    size_t size = symbol_stem_size(a, LANGUAGE_C);
    return size == symbol_stem_size(b, LANGUAGE_C) && memcmp(a, b, size) == 0;
}

static bool callee_is_called(const struct search *search, const char *name)
{
    struct symtab *symtab = &search->query->callee.binary->symtab;
    for (const struct symbol *alias = search->callee_symbol; alias;
         alias = symtab_next_alias(symtab, alias)) {
        const char *public_name = symtab->is_glibc ? symtab_public_name(symtab, alias->name) : NULL;
        if (same_stem(alias->name, name) || (public_name && same_stem(public_name, name)))
            return true;
    }
    return false;
}

static bool is_goal(const struct search *search, const struct target *target)
{
    const struct tail_query *query = search->query;
    if (!query->callee.binary) {
        enum language language = LANGUAGE_C;
        char *name = symbol_source_name(target->symbol ? target->symbol : "", &language);
        bool is_entry = query->is_entry(query->context, name) ||
                        (target->routine && target->routine->name &&
                         query->is_entry(query->context, target->routine->name));
        free(name);
        return is_entry;
    }
    if (target->function && target->function == search->callee)
        return true;
    if (target->is_exact && target->binary == query->callee.binary)
        return false;
    return (search->callee && target->routine == search->callee->scopes.items[0].routine) ||
           (target->symbol && callee_is_called(search, target->symbol));
}

/* Paths that differ only in their lines are one, and those lines are then unknown. */
static void accept_path(struct search *search)
{
    source_frames *frames = search->path_count++ ? &search->other : &search->found;
    frames->count = 0;
    for (size_t i = search->depth; i-- > 0;)
        binary_symbolize(search->path[i].jump.binary, search->path[i].jump.address, frames);
    search->ambiguous |= frames->count != search->found.count;
    for (size_t i = 0; i < frames->count && !search->ambiguous; i++) {
        struct source_frame *first = &search->found.items[i], *frame = &frames->items[i];
        search->ambiguous = first->function != frame->function || first->module != frame->module;
        if (first->line != frame->line || first->file != frame->file)
            first->line = 0;
    }
}

static void visit(struct search *search, struct binary *binary, struct function *function);

/* Code without DWARF could jump anywhere, except that a function which another library exports is
 * taken not to jump back out of it. */
static void follow(struct search *search, uint64_t address, const struct target *target)
{
    search->path[search->depth - 1].jump.address = address;
    search->jump_count++;
    if (is_goal(search, target))
        accept_path(search);
    else if (target->function)
        visit(search, target->binary, target->function);
    else if (!target->symbol || (target->binary && !target->binary->symtab.is_glibc))
        search->ambiguous = true;
}

static const char *import_at(const struct binary *binary, const struct jump *jump)
{
    if (jump->through_slot)
        return symtab_import(&binary->symtab, jump->target);
    const struct symbol *stub = symtab_find(&binary->symtab, jump->target);
    return stub && stub->is_stub && stub->address == jump->target ? stub->name : NULL;
}

/* clang writes no call site for a function that it knows as a builtin, such as malloc. The jump is
 * then found in the code, by its 32-bit displacement to the very start of a PLT stub. */
static void follow_undescribed(struct search *search, struct binary *binary,
                               struct function *function)
{
    const struct elf_file *file = binary->files.binary;
    Dwarf_Addr base, low, high;
    for (ptrdiff_t at = 0;
         file && (at = dwarf_ranges(&function->die, at, &base, &low, &high)) > 0;) {
        struct cursor segment = elf_file_bytes_at(file, low);
        struct cursor code = cursor_take(&segment, high - low);
        for (uint64_t address = low; cursor_left(&code); address++, code.at++) {
            struct jump jump;
            struct target target = {0};
            if (!decode_jump(file, code, address, &jump) ||
                !(target.symbol = import_at(binary, &jump)))
                continue;
            const struct call_site *call = call_at(function, address);
            if (call && call->address < jump.end)
                continue;
            locate(search, binary, &target);
            follow(search, jump.end - 1, &target);
        }
    }
}

static void follow_described(struct search *search, struct binary *binary,
                             struct function *function)
{
    for (size_t i = 0; i < function->calls.count && !search->ambiguous; i++) {
        const struct call_site *call = &function->calls.items[i];
        if (!call->is_tail)
            continue;
        Dwarf_Die origin;
        struct target target = {0};
        if (origin_of(call, &origin))
            target = target_of(search, binary, function, &origin);
        follow(search, call->address, &target);
    }
}

static bool lists_all_tail_calls(struct function *function)
{
    static const unsigned promises[] = {DW_AT_call_all_calls, DW_AT_call_all_tail_calls,
                                        DW_AT_GNU_all_call_sites, DW_AT_GNU_all_tail_call_sites};
    for (size_t i = 0; i < REEL_COUNT_OF(promises); i++)
        if (dwarf_hasattr(&function->die, promises[i]))
            return true;
    return false;
}

static void visit(struct search *search, struct binary *binary, struct function *function)
{
    for (size_t i = 0; i < search->depth; i++) {
        if (search->path[i].function == function) {
            search->path[i].in_loop = true;
            return;
        }
    }
    if (search->depth == MAX_CHAIN || ++search->visits > MAX_VISITS ||
        !lists_all_tail_calls(function))
        search->ambiguous = true;
    if (search->ambiguous)
        return;
    size_t paths_before = search->path_count;
    search->path[search->depth++] = (struct step){function, {binary, 0}, false};
    function_index_calls(function);
    follow_described(search, binary, function);
    follow_undescribed(search, binary, function);
    /* Nothing tells how often a loop of tail calls went round. */
    if (search->path[--search->depth].in_loop && search->path_count > paths_before)
        search->ambiguous = true;
}

static enum tail_result run(struct search *search)
{
    const struct tail_query *query = search->query;
    Dwarf_Die origin;
    const struct function *caller = caller_at(query->call, &origin);
    if (!caller)
        return TAIL_NONE;
    struct target target = target_of(search, query->call.binary, caller, &origin);
    if (is_goal(search, &target) || !(target.symbol || target.binary))
        return TAIL_NONE;
    for (size_t i = 0; !target.binary && i < query->other_count; i++)
        find_by_name(query->others[i], false, &target);
    if (!target.function)
        return target.binary ? TAIL_NONE : TAIL_ELSEWHERE;
    visit(search, target.binary, target.function);
    if (search->path_count && !search->ambiguous)
        return TAIL_RESTORED;
    /* A function with no tail call cannot have left by one: the stack was switched, or it is the
     * function with which the program took the stack itself. */
    bool may_have_left =
        query->callee.binary ? search->jump_count > 0 : search->jump_count > 0 && search->ambiguous;
    return may_have_left ? TAIL_LOST : TAIL_NONE;
}

enum tail_result tail_calls_restore(const struct tail_query *query, source_frames *frames)
{
    struct search search = {.query = query};
    if (query->callee.binary) {
        search.callee = binary_function_at(query->callee.binary, query->callee.address);
        search.callee_symbol = symtab_find(&query->callee.binary->symtab, query->callee.address);
        if (!search.callee && !search.callee_symbol)
            return TAIL_NONE;
    }
    enum tail_result result = run(&search);
    for (size_t i = 0; result == TAIL_RESTORED && i < search.found.count; i++) {
        search.found.items[i].flags |= FRAME_RESTORED;
        array_push(frames, search.found.items[i]);
    }
    free(search.found.items);
    free(search.other.items);
    return result;
}
