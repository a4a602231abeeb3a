#include "analyzer/symbols/routine.h"

#include <dwarf.h>

#include "common/memory.h"
#include "common/search.h"
#include "common/text/strings.h"

static const char *linkage_name(Dwarf_Die *die)
{
    return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

const char *die_symbol_name(Dwarf_Die *die)
{
    return linkage_name(die) ?: die_text(die, DW_AT_name);
}

struct children {
    size_t count;
    Dwarf_Die items[];
};

/* They are kept, as getting to the next one may mean reading all that it holds. */
static const struct children *children_of(struct routines *routines, Dwarf_Die *parent)
{
    uint64_t hash = reel_hash_word((uintptr_t)parent->addr);
    struct children *children = (struct children *)reel_table_find(&routines->children, hash);
    if (children)
        return children;
    REEL_ARRAY(Dwarf_Die) found = {0};
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        array_push(&found, child);
    children = must_alloc(1, sizeof *children + found.count * sizeof child);
    for (; children->count < found.count; children->count++)
        children->items[children->count] = found.items[children->count];
    free(found.items);
    table_add(&routines->children, hash, children);
    return children;
}

/* Replaces `parent` by the child that is, or holds, `target`. DIEs have no link to their parent. */
static bool step_towards(struct routines *routines, Dwarf_Die *parent, const Dwarf_Die *target)
{
    const struct children *children = children_of(routines, parent);
    size_t end = partition_point(i, children->count, children->items[i].addr <= target->addr);
    if (end == 0)
        return false;
    *parent = children->items[end - 1];
    return parent->addr < target->addr;
}

/* Moves `holder` in to the last function on the way to `target`, if there is one. */
static bool enter_last_function(struct routines *routines, Dwarf_Die *holder,
                                const Dwarf_Die *target)
{
    bool found = false;
    for (Dwarf_Die at = *holder; step_towards(routines, &at, target);) {
        if (dwarf_tag(&at) == DW_TAG_subprogram || dwarf_tag(&at) == DW_TAG_inlined_subroutine) {
            *holder = at;
            found = true;
        }
    }
    return found;
}

/* Returns `prefix` with the name of `holder` after it, and frees the old one. */
static char *add_qualifier(char *prefix, Dwarf_Die *holder)
{
    int tag = dwarf_tag(holder);
    if (tag == DW_TAG_lexical_block)
        return prefix;
    Dwarf_Die type;
    const char *name =
        die_text(die_reference(holder, DW_AT_signature, &type) ? &type : holder, DW_AT_name);
    if (!name || has_prefix(name, "<lambda"))
        name = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}";
    char *longer = must_format("%s%s::", prefix, name);
    free(prefix);
    return longer;
}

/* NULL if the symbol is not mangled, or in a form that the demangler does not know. */
static char *demangled(const char *symbol, enum language *language)
{
    char *name = symbol && symbol_is_mangled(symbol) ? symbol_source_name(symbol, language) : NULL;
    if (!name || !symbol_is_mangled(name))
        return name;
    free(name);
    return NULL;
}

/* The name after those of the modules, types and functions that hold it. */
static char *qualified_name(struct routines *routines, Dwarf_Die *die, int nesting)
{
    enum language language = LANGUAGE_CXX;
    char *qualified = demangled(die_symbol_name(die), &language);
    const char *name = die_text(die, DW_AT_name);
    if (qualified || !name)
        return qualified;
    Dwarf_Die declaration = die_origin(*die, true), holder;
    char *prefix = must_copy_text("");
    if (nesting < MAX_DIE_HOPS && dwarf_diecu(&declaration, &holder, NULL, NULL)) {
        /* That function's name has those of all the others. Naming each would be exponential. */
        if (enter_last_function(routines, &holder, &declaration)) {
            char *function = qualified_name(routines, &holder, nesting + 1);
            free(prefix);
            prefix = must_format("%s::", function ? function : "");
            free(function);
        }
        while (step_towards(routines, &holder, &declaration))
            prefix = add_qualifier(prefix, &holder);
    }
    qualified = must_format("%s%.*s", prefix, (int)symbol_stem_size(name, language), name);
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

static bool has_modules(struct unit *unit, enum language language)
{
    enum {
        LANG_C17 = 0x2c
    };
    static const int flat[] = {-1,           DW_LANG_C89, DW_LANG_C,
                               DW_LANG_C99,  DW_LANG_C11, LANG_C17,
                               DW_LANG_ObjC, DW_LANG_Go,  DW_LANG_Mips_Assembler};
    if (language != LANGUAGE_C)
        return language == LANGUAGE_CXX || language == LANGUAGE_RUST;
    for (size_t i = 0; i < REEL_COUNT_OF(flat); i++)
        if (dwarf_srclang(&unit->tree) == flat[i])
            return false;
    return true;
}

/* Whether `longer` is the name with a module before it, whatever the language puts between. */
static bool qualifies(const char *longer, const char *name)
{
    const char *start = longer + strspn(longer, "_");
    return *start && memmem(start + 1, strlen(start + 1), name, strcspn(name, "<"));
}

static char *flat_name(struct routines *routines, Dwarf_Die *die, enum language *language)
{
    const char *symbol = linkage_name(die), *name = die_text(die, DW_AT_name);
    if (*language == LANGUAGE_GO || (*language == LANGUAGE_GCCGO && !is_encoded(routines, name)))
        return must_copy_text(name);
    /* A language with modules may pass itself off as C, as Zig and gccgo's runtime do. */
    if (*language == LANGUAGE_C && symbol && strchr(symbol, '.') && qualifies(symbol, name))
        return symbol_source_name(symbol,
                                  routines->is_gccgo ? &(enum language){LANGUAGE_GCCGO} : language);
    const char *public_name = symtab_public_name(routines->symtab, name);
    if (!public_name && symbol && *name == '_')
        public_name = symtab_public_name(routines->symtab, symbol);
    return symbol_source_name(public_name ? public_name : name, language);
}

static void set_name(struct routines *routines, struct routine *routine, char *name)
{
    routine->name = name && *name ? intern_string(routines->strings, name) : NULL;
    free(name);
}

/* GCC gives no linkage name to what is local to a file, so that is named by what holds it. So is
 * what cannot be demangled. */
static void name_by_dwarf(struct routines *routines, struct routine *routine, Dwarf_Die *origin,
                          struct unit *unit)
{
    const char *symbol = linkage_name(origin), *name = die_text(origin, DW_AT_name);
    char *shown = demangled(symbol, &routine->language);
    if (!shown && !name && symbol) {
        shown = symbol_source_name(symbol, &routine->language);
    } else if (!shown && name && has_modules(unit, routine->language)) {
        shown = qualified_name(routines, origin, 0);
        routine->is_bare = strcmp(shown, name) == 0;
        shorten_lambdas(shown);
    } else if (!shown && name) {
        shown = flat_name(routines, origin, &routine->language);
    }
    set_name(routines, routine, shown);
}

/* Interned; NULL unless the symbol's name has a module that the routine's lacks. A mangled one may
 * spell the rest otherwise, as it does a closure. */
static const char *fuller_name(struct routines *routines, const struct routine *routine,
                               const struct symbol *symbol, bool is_alone)
{
    enum language language = routine->language;
    const char *name =
        intern_and_free(routines->strings, symbol_source_name(symbol->name, &language));
    if (language == LANGUAGE_C)
        return qualifies(name, routine->name) ? name : NULL;
    return strstr(name, "::") && (is_alone || qualifies(name, routine->name)) ? name : NULL;
}

/* DWARF that is meant for line tables alone leaves out the modules, which the symbol of the code at
 * `address` has. If the symbols of several folded functions fit, none is taken. */
static void name_by_symbol(struct routines *routines, struct routine *routine, uint64_t address)
{
    const struct symbol *first = symtab_find(routines->symtab, address);
    bool is_alone = first && !symtab_next_alias(routines->symtab, first);
    const char *found = NULL;
    routine->is_bare = false;
    for (const struct symbol *alias = first; alias;
         alias = symtab_next_alias(routines->symtab, alias)) {
        const char *name = fuller_name(routines, routine, alias, is_alone);
        if (name && found && name != found)
            return;
        found = name ? name : found;
    }
    routine->name = found ? found : routine->name;
}

/* Where a function that was inlined has code of its own too; else 0. */
static uint64_t address_of_copy(struct unit *unit, Dwarf_Die *origin)
{
    struct unit *owner = unit_of_die(unit, origin);
    struct function *copy = unit_copy_of(unit, origin);
    if (!copy && owner)
        copy = unit_copy_of(owner, origin);
    return copy ? die_address(&copy->die) : 0;
}

static uint32_t inherited_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number);
    return (uint32_t)number;
}

/* A file's number counts in the unit of the DIE that gives it. */
static const char *declaring_file(struct routines *routines, Dwarf_Die *origin, struct unit *unit)
{
    Dwarf_Die die = dwarf_hasattr(origin, DW_AT_decl_file) ? *origin : die_origin(*origin, true);
    if (!dwarf_hasattr(&die, DW_AT_decl_file) || !(unit = unit_of_die(unit, &die)))
        return NULL;
    const char *path =
        line_table_path(&unit->lines, die_number(&die, DW_AT_decl_file), routines->strings);
    return *path ? path : NULL;
}

/* Rust's and Go's full names are unique, whether or not they are exported. So is the name that
 * glibc's variants of a function share. */
static bool is_unique(struct routines *routines, const struct routine *routine, Dwarf_Die *origin)
{
    const char *name = die_text(origin, DW_AT_name);
    if (name && routines->symtab->is_glibc && symtab_public_name(routines->symtab, name))
        return true;
    return routine->language == LANGUAGE_GO || routine->language == LANGUAGE_GCCGO ||
           (routine->language == LANGUAGE_RUST && !routine->is_bare) ||
           dwarf_hasattr_integrate(origin, DW_AT_external);
}

static void describe(struct routines *routines, struct routine *routine, Dwarf_Die *origin,
                     struct unit *unit)
{
    Dwarf_Die root;
    routine->language = dwarf_diecu(origin, &root, NULL, NULL)
                            ? unit_language(&root, unit->language)
                            : unit->language;
    name_by_dwarf(routines, routine, origin, unit);
    uint64_t copy = routine->is_bare && routine->name ? address_of_copy(unit, origin) : 0;
    if (copy)
        name_by_symbol(routines, routine, copy);
    const char *symbol = die_symbol_name(origin);
    bool is_go = routine->language == LANGUAGE_GO || routine->language == LANGUAGE_GCCGO;
    routine->is_thunk = symbol && symbol_is_thunk(symbol);
    routine->is_region = symbol && !is_go && symbol_is_region(symbol);
    routine->line = inherited_number(origin, DW_AT_decl_line);
    routine->column = inherited_number(origin, DW_AT_decl_column);
    routine->file = is_go ? NULL : declaring_file(routines, origin, unit);
    routine->is_unique = is_unique(routines, routine, origin);
}

void routines_deinit(struct routines *routines)
{
    reel_table_deinit_items(&routines->by_die);
    reel_table_deinit_items(&routines->children);
}

const struct routine *routine_of(struct routines *routines, Dwarf_Die *die, struct unit *unit)
{
    Dwarf_Die origin = die_origin(*die, false);
    uint64_t hash = reel_hash_word((uintptr_t)origin.addr);
    struct routine *routine = (struct routine *)reel_table_find(&routines->by_die, hash);
    if (!routine) {
        routine = must_alloc(1, sizeof *routine);
        table_add(&routines->by_die, hash, routine);
        describe(routines, routine, &origin, unit);
    }
    /* With LTO, the function's own code may be in a unit that nothing has led to so far. */
    if (routine->is_bare && routine->name && dwarf_tag(die) == DW_TAG_subprogram &&
        die_address(die))
        name_by_symbol(routines, routine, die_address(die));
    return routine;
}
