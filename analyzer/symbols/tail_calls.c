#include "analyzer/symbols/tail_calls.h"

#include <dwarf.h>

#include "analyzer/symbols/folded.h"
#include "analyzer/symbols/outlined.h"
#include "common/memory.h"

enum {
    MAX_CHAIN = 32,    /* tail calls in a row */
    MAX_VISITS = 1024, /* functions in one search */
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
    struct code_address last_jump;
};

bool call_has_known_target(struct code_address call)
{
    if (call.binary->toolchain == TOOLCHAIN_GO) /* whose only tail calls are those of wrappers */
        return false;
    struct call_target target = target_of_call(call.binary, call.address);
    return target_is_known(&target);
}

static bool callee_is_called(const struct search *search, const char *name)
{
    struct symtab *symtab = &search->query->callee.binary->symtab;
    const char *public_target = symtab->is_glibc ? symtab_public_name(symtab, name) : NULL;
    for (const struct symbol *alias = search->callee_symbol; alias;
         alias = symtab_next_alias(symtab, alias)) {
        const char *public_name = symtab->is_glibc ? symtab_public_name(symtab, alias->name) : NULL;
        if (symbols_have_same_stem(alias->name, name) ||
            (public_name &&
             symbols_have_same_stem(public_name, public_target ? public_target : name)))
            return true;
    }
    return false;
}

static bool is_goal(const struct search *search, const struct call_target *target)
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
    if (target->is_exact && target->function && target->binary == query->callee.binary)
        return false;
    return (search->callee && target->routine == search->callee->scopes.items[0].routine) ||
           (target->symbol && callee_is_called(search, target->symbol));
}

/* Appends the frames of the path from `step` on, which `call` leads to. */
static void symbolize_path(struct search *search, size_t step, struct code_address call,
                           source_frames *frames)
{
    if (step == search->depth) {
        search->last_jump = call;
        return;
    }
    struct code_address jump = search->path[step].jump;
    source_frames own = {0};
    symbolize_in_parent(jump.binary, jump.address, &own);
    bool is_own = name_folded_function(jump, call, &own);
    symbolize_path(search, step + 1, is_own ? jump : (struct code_address){0}, frames);
    for (size_t i = 0; i < own.count; i++)
        array_push(frames, own.items[i]);
    free(own.items);
}

/* Paths that differ only in their lines are one, and those lines are then unknown. */
static void accept_path(struct search *search)
{
    source_frames *frames = search->path_count++ ? &search->other : &search->found;
    frames->count = 0;
    const struct tail_query *query = search->query;
    symbolize_path(search, 0, query->is_call_borrowed ? (struct code_address){0} : query->call,
                   frames);
    search->ambiguous |= frames->count != search->found.count;
    for (size_t i = 0; i < frames->count && !search->ambiguous; i++) {
        struct source_frame *first = &search->found.items[i], *frame = &frames->items[i];
        search->ambiguous = first->function != frame->function || first->module != frame->module;
        if (first->line != frame->line || first->file != frame->file)
            first->line = 0;
    }
}

static void visit(struct search *search, struct binary *binary, struct function *function);
static bool enter(struct search *search, const struct call_target *target);

/* Code without DWARF could jump anywhere, except that a function which another library exports is
 * taken not to jump back out of it. */
static void follow(struct search *search, uint64_t address, struct call_target target)
{
    search->path[search->depth - 1].jump.address = address;
    search->jump_count++;
    target_find_export(&target, search->query->callee.binary);
    if (is_goal(search, &target))
        accept_path(search);
    else if (!enter(search, &target))
        search->ambiguous |= target.binary ? !target.binary->symtab.is_glibc : !target.symbol;
}

static void follow_from(struct search *search, struct binary *binary, const struct jump *jump,
                        struct call_target next)
{
    search->path[search->depth++] = (struct step){NULL, {binary, 0}, false};
    follow(search, jump->end - 1, next);
    search->depth--;
}

/* A function that is nothing but a jump to an import needs no DWARF. `operator new[]` is one. */
static bool pass_through(struct search *search, const struct call_target *target)
{
    const struct elf_file *file = target->entry ? target->binary->files.binary : NULL;
    struct jump jump;
    if (!file || search->depth == MAX_CHAIN ||
        !decode_jump(file, elf_file_bytes_at(file, target->entry), target->entry, &jump) ||
        jump.is_conditional)
        return false;
    struct call_target next = target_of_import(target->binary, &jump);
    if (!target_is_known(&next))
        return false;
    follow_from(search, target->binary, &jump, next);
    return true;
}

/* A fragment returns, or its last instruction is the call that was outlined with it. */
static bool pass_fragment(struct search *search, const struct call_target *target)
{
    const struct symbol *symbol = symtab_find(&target->binary->symtab, target->entry);
    const struct elf_file *file = target->binary->files.binary;
    if (!file || !symbol || search->depth == MAX_CHAIN)
        return false;
    struct jump jump;
    if (decode_branch_before(file, symbol->address + symbol->size, false, &jump))
        follow_from(search, target->binary, &jump, target_of_jump(target->binary, &jump));
    return true;
}

/* False if nothing is known of where the function jumps to. */
static bool enter(struct search *search, const struct call_target *target)
{
    if (target->entry && symbol_is_fragment(target->symbol))
        return pass_fragment(search, target);
    if (target->function)
        visit(search, target->binary, target->function);
    return target->function || pass_through(search, target);
}

/* clang writes no call site for a function that it knows as a builtin, such as malloc. The jump is
 * then found in the code, by its displacement to the very start of a PLT stub. */
static void follow_undescribed(struct search *search, struct binary *binary,
                               struct function *function, uint64_t address, uint64_t end)
{
    struct cursor segment = elf_file_bytes_at(binary->files.binary, address);
    struct jump jump;
    unsigned step = instruction_alignment(binary->files.binary);
    for (struct cursor code = cursor_take(&segment, end - address); cursor_left(&code) >= step;
         address += step, code.at += step) {
        if (!decode_jump(binary->files.binary, code, address, &jump))
            continue;
        const struct call_site *site = call_site_from(function, address);
        if (site && site->address < jump.end)
            continue;
        struct call_target target = target_of_import(binary, &jump);
        if (target_is_known(&target))
            follow(search, jump.end - 1, target);
    }
}

static void follow_all(struct search *search, struct binary *binary, struct function *function)
{
    function_index_calls(function);
    for (size_t i = 0; i < function->calls.count && !search->ambiguous; i++) {
        const struct call_site *site = &function->calls.items[i];
        if (site->is_tail)
            follow(search, site->address, target_of_site(binary, function, site));
    }
    Dwarf_Addr base, low, high;
    for (ptrdiff_t at = 0; !search->ambiguous && binary->files.binary &&
                           (at = dwarf_ranges(&function->die, at, &base, &low, &high)) > 0;)
        follow_undescribed(search, binary, function, low, high);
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
    follow_all(search, binary, function);
    /* Nothing tells how often a loop of tail calls went round. */
    if (search->path[--search->depth].in_loop && search->path_count > paths_before)
        search->ambiguous = true;
}

static enum tail_result run(struct search *search)
{
    const struct tail_query *query = search->query;
    struct call_target target = target_of_call(query->call.binary, query->call.address);
    target_find_export(&target, query->callee.binary);
    if (!target_is_known(&target) || is_goal(search, &target))
        return TAIL_NONE;
    for (size_t i = 0; i < query->other_count; i++)
        target_find_export(&target, query->others[i]);
    if (!target.binary)
        return TAIL_ELSEWHERE;
    enter(search, &target);
    if (search->path_count && !search->ambiguous)
        return TAIL_RESTORED;
    if (search->jump_count == 0) /* the stack was switched, or taken by the program itself */
        return target.is_exact ? TAIL_NEVER : TAIL_NONE;
    return query->callee.binary || search->ambiguous ? TAIL_LOST : TAIL_NONE;
}

enum tail_result tail_calls_restore(const struct tail_query *query, source_frames *frames,
                                    struct code_address *last_jump)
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
    if (result == TAIL_RESTORED)
        *last_jump = search.path_count == 1 ? search.last_jump : (struct code_address){0};
    free(search.found.items);
    free(search.other.items);
    return result;
}
