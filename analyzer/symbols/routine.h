/* What DWARF says of a function of the source, however many copies of its code there are. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_ROUTINE_H
#define STACKREEL_ANALYZER_SYMBOLS_ROUTINE_H

#include "analyzer/symbols/dwarf_index.h"
#include "analyzer/symbols/symtab.h"

struct routine {
    const char *name; /* interned; NULL if DWARF gives none */
    enum language language;
    bool is_thunk;
    uint32_t line, column;
};

struct routines {
    struct reel_table by_die; /* owns them */
    struct interner *strings;
    struct symtab *symtab;
};

/* `die` is a function, an inlined call or a declaration, seen in a unit of `language`. */
const struct routine *routine_of(struct routines *routines, Dwarf_Die *die, enum language language);

/* The name that the linker would know it by, as far as DWARF tells; NULL if none. */
const char *die_symbol_name(Dwarf_Die *die);

#endif
