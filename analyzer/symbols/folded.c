#include "analyzer/symbols/folded.h"

#include <dwarf.h>

#include "common/memory.h"
#include "common/text/strings.h"

enum {
    MAX_NESTING = 64,  /* of namespaces */
    LONGEST_JUMP = 16, /* in bytes, with its landing pad */
};

struct member {
    const char *symbol;
    const char *name; /* interned */
    enum language language;
};

typedef REEL_ARRAY(struct member) members;

/* The functions that share the code at one address. Overloads and forms of a constructor are
 * members of one name. */
struct fold {
    size_t name_count, count;
    bool has_jumps; /* some members are jumps to it */
    struct member members[];
};

/* A function that DWARF defines, whether or not it has code. */
struct definition {
    uint64_t address; /* 0 without code */
};

static uint64_t stem_hash(const char *symbol)
{
    return reel_hash_bytes(symbol, symbol_stem_size(symbol, LANGUAGE_C), 0);
}

static void find_definitions(struct binary *binary, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_namespace || tag == DW_TAG_module) && nesting < MAX_NESTING)
            find_definitions(binary, &child, nesting + 1);
        if (tag != DW_TAG_subprogram || dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        /* A copy adds nothing to its origin, unless that is in a file that is not searched. */
        if (!binary->index->shared && dwarf_hasattr(&child, DW_AT_abstract_origin))
            continue;
        const char *symbol = die_symbol_name(&child);
        uint64_t address = die_address(&child);
        bool has_code = address >= binary->index->code_start && address < binary->index->code_end;
        struct definition definition = {has_code ? address : 0};
        if (symbol)
            table_add(&binary->definitions, stem_hash(symbol),
                      must_copy(&definition, sizeof definition));
    }
}

/* A second name for a function has a symbol too, but no definition of its own. */
static bool is_defined(struct binary *binary, const struct symbol *symbol)
{
    Dwarf_CU *cu = NULL;
    Dwarf_Die root;
    if (!binary->definitions.count)
        while (dwarf_get_units(binary->index->dwarf, cu, &cu, NULL, NULL, &root, NULL) == 0)
            find_definitions(binary, &root, 0);
    struct reel_probe probe = reel_table_probe(&binary->definitions, stem_hash(symbol->name));
    for (uintptr_t item; (item = reel_table_next(&binary->definitions, &probe));) {
        const struct definition *definition = (const struct definition *)item;
        if (!definition->address || definition->address == symbol->address)
            return true;
    }
    return false;
}

/* Without DWARF, second names are known by custom: reserved, or a variation of the first. */
static bool seems_second_name(const struct symbol *alias, const struct symbol *first)
{
    return alias != first && (*alias->name == '_' || *first->name == '_' ||
                              strstr(alias->name, first->name) || strstr(first->name, alias->name));
}

static bool is_member(struct binary *binary, const struct symbol *alias, const struct symbol *first)
{
    if (alias->is_unsized || alias->is_stub || alias->is_ifunc || alias->size != first->size)
        return false;
    if (symbol_is_mangled(alias->name) && symbol_is_mangled(first->name))
        return true;
    if (alias->is_weak)
        return false;
    const struct function *function = binary_function_at(binary, alias->address);
    if (function && !function->unit->is_split)
        return is_defined(binary, alias);
    return binary->symtab.is_full && !seems_second_name(alias, first);
}

/* By target, the functions that are nothing but a jump. */
static void find_jumps(struct binary *binary)
{
    table_add(&binary->jumps, reel_hash_word(0), 1); /* so that one search is enough */
    for (size_t i = 0; binary->index && binary->files.binary && i < binary->symtab.symbols.count;
         i++) {
        const struct symbol *symbol = &binary->symtab.symbols.items[i];
        uint64_t target;
        if (symbol->size <= LONGEST_JUMP && !symbol->is_stub && !symbol_is_thunk(symbol->name) &&
            decode_only_jump(binary->files.binary, symbol->address, symbol->size, &target) &&
            target)
            table_add(&binary->jumps, reel_hash_word(target), symbol);
    }
}

/* Where a function needs an address of its own, GCC folds it into a jump. Unlike a tail call in the
 * source, that is no function in DWARF. */
static bool is_folded_into_jump(struct binary *binary, const struct symbol *jump, uint64_t target)
{
    struct dwarf_place place = dwarf_index_find(binary->index, jump->address);
    struct function *kept = place.function ? NULL : binary_function_at(binary, target);
    const char *producer = kept ? die_text(&kept->unit->tree, DW_AT_producer) : NULL;
    if (!producer || !has_prefix(producer, "GNU "))
        return false;
    /* is_defined finds nothing in split DWARF, nor the symbol of a local C++ function. */
    if (place.unit == kept->unit && (kept->unit->is_split || symbol_is_mangled(jump->name)))
        return true;
    return is_defined(binary, jump);
}

static void add_member(struct binary *binary, members *list, const struct symbol *symbol)
{
    struct member member = {symbol->name, .language = binary->toolchain == TOOLCHAIN_GCCGO
                                                          ? LANGUAGE_GCCGO
                                                          : LANGUAGE_C};
    member.name =
        intern_and_free(binary->strings, symbol_source_name(symbol->name, &member.language));
    const struct member *last = list->count ? &list->items[list->count - 1] : NULL;
    if (last && symbol_is_mangled(member.name) && symbols_are_variants(member.symbol, last->symbol))
        member.name = last->name;
    array_push(list, member);
}

static struct fold *make_fold(struct binary *binary, const struct symbol *first)
{
    members list = {0};
    bool is_alone = !symtab_next_alias(&binary->symtab, first);
    for (const struct symbol *alias = first; alias;
         alias = symtab_next_alias(&binary->symtab, alias))
        if (is_alone || is_member(binary, alias, first))
            add_member(binary, &list, alias);
    size_t alias_count = list.count;
    struct reel_probe probe = reel_table_probe(&binary->jumps, reel_hash_word(first->address));
    for (uintptr_t jump; first->address && (jump = reel_table_next(&binary->jumps, &probe));)
        if (is_folded_into_jump(binary, (const struct symbol *)jump, first->address))
            add_member(binary, &list, (const struct symbol *)jump);

    struct fold *fold = must_alloc(1, sizeof *fold + list.count * sizeof *fold->members);
    struct interner names = {0};
    for (size_t i = 0; i < list.count; i++) {
        fold->members[i] = list.items[i];
        intern_text(&names, list.items[i].name, NULL);
    }
    fold->count = list.count;
    fold->name_count = names.entries.count;
    fold->has_jumps = list.count > alias_count;
    interner_deinit(&names);
    free(list.items);
    return fold;
}

/* NULL unless functions of several names share the code. glibc's aliases are all second names. */
static const struct fold *fold_at(struct code_address code)
{
    struct binary *binary = code.binary;
    const struct symbol *first = symtab_find(&binary->symtab, code.address);
    if (!first || binary->symtab.is_glibc || binary->toolchain == TOOLCHAIN_GO)
        return NULL;
    if (!binary->jumps.count)
        find_jumps(binary);
    uint64_t hash = reel_hash_word(first->address);
    if (!symtab_next_alias(&binary->symtab, first) && !reel_table_find(&binary->jumps, hash))
        return NULL;
    struct fold *fold = (struct fold *)reel_table_find(&binary->folds, hash);
    if (!fold) {
        fold = make_fold(binary, first);
        table_add(&binary->folds, hash, fold);
    }
    return fold->name_count > 1 ? fold : NULL;
}

/* GCC turns the calls of a function that it folded into a jump, wherever it sees them, into calls
 * of the one that it kept, in DWARF too. */
static bool may_be_redirected(const struct fold *fold, struct code_address code,
                              const struct call_target *target)
{
    struct function *kept = fold->has_jumps ? binary_function_at(code.binary, code.address) : NULL;
    return kept && target->routine == routine_of(&code.binary->routines, &kept->die, kept->unit);
}

static const struct member *member_called(const struct fold *fold, const struct call_target *target)
{
    for (const struct member *member = fold->members; member < fold->members + fold->count;
         member++)
        if ((target->symbol && symbols_have_same_stem(member->symbol, target->symbol)) ||
            (target->routine && target->routine->name == member->name))
            return member;
    return NULL;
}

static bool is_described(struct code_address code, const struct member *member,
                         const struct source_frame *frame)
{
    struct function *function = binary_function_at(code.binary, code.address);
    const char *symbol = function ? die_symbol_name(&function->die) : NULL;
    return member->name == frame->function ||
           (symbol && symbols_have_same_stem(symbol, member->symbol));
}

/* The lines and inlined calls that DWARF gives are another function's, so they go. */
static void replace(struct binary *binary, const struct member *member,
                    const struct routine *routine, source_frames *frames)
{
    struct source_frame frame = frames->items[frames->count - 1];
    bool is_known = routine && routine->name;
    frame.function = is_known ? routine->name : member->name;
    frame.language = (uint8_t)(is_known ? routine->language : member->language);
    frame.file = is_known && routine->file ? routine->file : binary->no_file;
    frame.home = is_known ? routine->file : NULL;
    frame.is_unique = is_known && routine->is_unique;
    frame.line = 0;
    frame.flags |= frames->count > 1 ? FRAME_NO_INLINE_DATA : 0;
    frames->count = 0;
    array_push(frames, frame);
}

static void mark_uncertain(struct binary *binary, const struct fold *fold,
                           struct source_frame *frame)
{
    const struct member *other = fold->members;
    while (other->name == frame->function)
        other++;
    frame->flags |= FRAME_UNCERTAIN;
    frame->plain_name = frame->function;
    frame->function = intern_and_free(
        binary->strings, fold->name_count == 2 && !symbol_is_mangled(other->name)
                             ? must_format("%s [or %s]", frame->function, other->name)
                             : must_format("%s [or another of %zu identical functions]",
                                           frame->function, fold->name_count));
}

bool name_folded_function(struct code_address code, struct code_address entry,
                          source_frames *frames)
{
    const struct fold *fold = fold_at(code);
    if (!fold)
        return true;
    struct call_target target = {0};
    if (entry.binary)
        target = target_in_source(entry.binary, entry.address);
    if (may_be_redirected(fold, code, &target))
        target = (struct call_target){0};
    struct source_frame *described = &frames->items[frames->count - 1];
    const struct member *member = member_called(fold, &target);
    if ((member && is_described(code, member, described)) ||
        (target.routine && target.routine->name == described->function))
        return true;
    if (member)
        replace(code.binary, member, target.routine, frames);
    else
        mark_uncertain(code.binary, fold, described);
    return false;
}
