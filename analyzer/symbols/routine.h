/* What DWARF says of a function of the source, however many copies of its code there are. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_ROUTINE_H
#define STACKREEL_ANALYZER_SYMBOLS_ROUTINE_H

#include "analyzer/symbols/dwarf_index.h"
#include "analyzer/symbols/symtab.h"

struct routine {
    const char *name; /* interned; NULL if DWARF gives none */
    const char *file; /* that declares it; interned, and NULL if that is not known */
    enum language language;
    bool is_thunk, is_region;
    bool is_unique; /* it is not static, so other files have no namesakes of that sort */
    bool is_bare;   /* its name lacks the module or namespace that it may be in */
    uint32_t line, column;
};

struct routines {
    struct reel_table by_die;   /* owns them */
    struct reel_table children; /* of the DIEs that hold them */
    struct interner *strings;
    struct symtab *symtab;
    bool is_gccgo;
};

void routines_deinit(struct routines *routines);

/* `die` is a function, an inlined call or a declaration, seen in `unit`. */
const struct routine *routine_of(struct routines *routines, Dwarf_Die *die, struct unit *unit);

/* The name that the linker would know it by, as far as DWARF tells; NULL if none. */
const char *die_symbol_name(Dwarf_Die *die);

#endif
