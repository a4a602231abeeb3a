/* A binary's function symbols and PLT stubs, by address and by name. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_SYMTAB_H
#define STACKREEL_ANALYZER_SYMBOLS_SYMTAB_H

#include "analyzer/symbols/finder.h"
#include "analyzer/symbols/range_map.h"
#include "common/table.h"

struct symbol {
    uint64_t address, size;
    const char *name; /* of a stub, that of the function it leads to */
    bool is_global;
    bool is_weak;
    bool is_obsolete; /* a version kept for old programs */
    bool is_ifunc;
    bool is_stub;
    bool is_unsized; /* `size` reaches to the end of its section */
};

struct symtab {
    REEL_ARRAY(struct symbol) symbols; /* by address; among aliases the best known comes first */
    struct range_map by_address;
    struct reel_table by_stem; /* built on first use */
    struct reel_table imports; /* from the address of a GOT slot to a name */
    bool is_full;              /* it has local symbols too */
    bool is_glibc;
};

void symtab_init(struct symtab *symtab, const struct module_files *files);
void symtab_deinit(struct symtab *symtab);

/* The first of the aliases around `address`, or NULL. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address);
const struct symbol *symtab_next_alias(const struct symtab *symtab, const struct symbol *symbol);

/* Visits the symbols called `name`, and their clones. Start with a zeroed search. */
struct symbol_search {
    struct reel_probe probe;
    bool started;
};

const struct symbol *symtab_next_named(struct symtab *symtab, const char *name,
                                       struct symbol_search *search);

/* The function that a GOT slot is bound to, or NULL. */
const char *symtab_import(const struct symtab *symtab, uint64_t slot);

/* The symbol by which programs call what glibc itself names `name`, or else NULL: "malloc" for
 * "__GI___libc_malloc", and "strlen" for "__strlen_avx2". */
const char *symtab_public_name(struct symtab *symtab, const char *name);

#endif
