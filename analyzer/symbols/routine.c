#include "analyzer/symbols/routine.h"

#include <dwarf.h>

#include "common/memory.h"
#include "common/text/strings.h"

enum {
    MAX_HOPS = 16 /* along references, which may form a loop in a damaged file */
};

static Dwarf_Die follow(Dwarf_Die die, bool to_declaration)
{
    Dwarf_Die next;
    for (int hop = 0; hop < MAX_HOPS; hop++) {
        if (!die_reference(&die, DW_AT_abstract_origin, &next) &&
            !(to_declaration && die_reference(&die, DW_AT_specification, &next)))
            break;
        die = next;
    }
    return die;
}

static const char *linkage_name(Dwarf_Die *die)
{
    return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

const char *die_symbol_name(Dwarf_Die *die)
{
    return linkage_name(die) ?: die_text(die, DW_AT_name);
}

/* Replaces `parent` by the child that is, or holds, `target`. DIEs have no link to their parent. */
static bool step_towards(Dwarf_Die *parent, const Dwarf_Die *target)
{
    Dwarf_Die next;
    if (dwarf_child(parent, parent) != 0)
        return false;
    while (dwarf_siblingof(parent, &next) == 0 && next.addr <= target->addr)
        *parent = next;
    return parent->addr < target->addr;
}

static char *cxx_name(Dwarf_Die *die, int nesting);

/* Returns `prefix` with the name of `holder` after it, and frees the old one. */
static char *add_qualifier(char *prefix, Dwarf_Die *holder, int nesting)
{
    int tag = dwarf_tag(holder);
    if (tag == DW_TAG_lexical_block)
        return prefix;
    char *longer;
    if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
        char *function = cxx_name(holder, nesting + 1);
        longer = must_format("%s::", function ? function : "");
        free(function);
    } else {
        Dwarf_Die type;
        const char *name =
            die_text(die_reference(holder, DW_AT_signature, &type) ? &type : holder, DW_AT_name);
        if (!name || has_prefix(name, "<lambda"))
            name = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}";
        longer = must_format("%s%s::", prefix, name);
    }
    free(prefix);
    return longer;
}

/* GCC gives no linkage name to what is local to a file, so that is named by what holds it. */
static char *cxx_name(Dwarf_Die *die, int nesting)
{
    enum language language = LANGUAGE_CXX;
    const char *name = die_symbol_name(die);
    if (name && symbol_is_mangled(name))
        return symbol_source_name(name, &language);
    if (!(name = die_text(die, DW_AT_name)))
        return NULL;
    Dwarf_Die declaration = follow(*die, true), holder;
    char *prefix = must_copy_text("");
    if (nesting < MAX_HOPS && dwarf_diecu(&declaration, &holder, NULL, NULL))
        while (step_towards(&holder, &declaration))
            prefix = add_qualifier(prefix, &holder, nesting);
    char *qualified = must_format("%s%.*s", prefix, (int)symbol_stem_size(name, language), name);
    free(prefix);
    return qualified;
}

/* gccgo decodes the names in DWARF, but for those that go:linkname gave. */
static bool is_encoded(struct routines *routines, const char *name)
{
    return has_prefix(name, "g.") ||
           (strchr(name, '_') &&
            symtab_next_named(routines->symtab, name, &(struct symbol_search){0}));
}

static char *source_name(struct routines *routines, Dwarf_Die *die, enum language *language)
{
    const char *symbol = linkage_name(die), *name = die_text(die, DW_AT_name);
    if (symbol && (symbol_is_mangled(symbol) || !name))
        return symbol_source_name(symbol, language);
    if (!name)
        return NULL;
    if (*language == LANGUAGE_CXX)
        return cxx_name(die, 0);
    if (*language == LANGUAGE_GO || (*language == LANGUAGE_GCCGO && !is_encoded(routines, name)))
        return must_copy_text(name);
    const char *public_name = symtab_public_name(routines->symtab, name);
    if (!public_name && symbol && *name == '_')
        public_name = symtab_public_name(routines->symtab, symbol);
    return symbol_source_name(public_name ? public_name : name, language);
}

static uint32_t inherited_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number);
    return (uint32_t)number;
}

const struct routine *routine_of(struct routines *routines, Dwarf_Die *die, enum language language)
{
    Dwarf_Die origin = follow(*die, false), unit;
    uint64_t hash = reel_hash_word((uintptr_t)origin.addr);
    struct routine *routine = (struct routine *)reel_table_find(&routines->by_die, hash);
    if (routine)
        return routine;
    routine = must_alloc(1, sizeof *routine);
    table_add(&routines->by_die, hash, routine);
    routine->language =
        dwarf_diecu(&origin, &unit, NULL, NULL) ? unit_language(&unit, language) : language;
    char *name = source_name(routines, &origin, &routine->language);
    routine->name = name && *name ? intern_string(routines->strings, name) : NULL;
    free(name);
    const char *symbol = die_symbol_name(&origin);
    routine->is_thunk = symbol && symbol_is_thunk(symbol);
    routine->line = inherited_number(&origin, DW_AT_decl_line);
    routine->column = inherited_number(&origin, DW_AT_decl_column);
    return routine;
}
