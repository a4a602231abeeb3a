/* An index over libdw: units, then a unit's functions, then a function's inlined calls and call
 * sites, each built when an address first needs it. It does not use .debug_aranges, which clang and
 * Go leave out, nor dwarf_getscopes, which rescans per address and misses inlines under LTO. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_DWARF_INDEX_H
#define STACKREEL_ANALYZER_SYMBOLS_DWARF_INDEX_H

#include <elfutils/libdw.h>

#include "analyzer/symbols/finder.h"
#include "analyzer/symbols/line_table.h"
#include "analyzer/symbols/names.h"

struct routine;

enum {
    MAX_DIE_HOPS = 16 /* along references, which may form a loop in a damaged file */
};

/* A function's own body, or a call inlined into it. */
struct scope {
    Dwarf_Die die;
    uint32_t parent;
    uint32_t call_file, call_line; /* these and the rest are filled on first use */
    uint16_t flags;                /* of its frames */
    const struct routine *routine;
    const char *home; /* the routine's, or else the file of its lines */
};

struct call_site {
    uint64_t address;
    Dwarf_Die die;
    bool is_tail;
    bool is_at_start; /* of the instruction, rather than at its last byte */
};

struct function {
    struct unit *unit;
    Dwarf_Die die;
    REEL_ARRAY(struct scope) scopes; /* the body first, and a scope before those in it */
    struct range_map inlined;
    REEL_ARRAY(struct call_site) calls; /* by address; filled by function_index_calls */
    bool calls_indexed;
};

struct unit {
    struct dwarf_index *index; /* set when it is opened */
    Dwarf_Die die;             /* in the binary or its debug file */
    Dwarf_Die tree;            /* the same, or the root in the .dwo file */
    enum language language;
    bool is_split, is_open, has_tree, has_nested_functions_indexed;
    struct line_table lines;
    REEL_ARRAY(struct function *) functions;
    struct range_map by_address;
    struct reel_table by_origin; /* its functions, by the DIE that they copy; built on first use */
};

struct dwarf_index {
    const struct elf_file *file;
    uint64_t code_start, code_end; /* around all executable sections */
    Dwarf *dwarf, *shared;
    struct split_dwarf *split;
    struct line_sections line_sections;
    REEL_ARRAY(struct unit) units;
    struct range_map by_address;
    struct reel_table units_by_cu;            /* those that other units have referred to */
    REEL_ARRAY(struct unit *) codeless_units; /* of those, the ones that are not in `units` */
    char *problem;                            /* the first thing found lacking during lookups */
};

struct dwarf_index *dwarf_index_create(const struct module_files *files, struct reel_error *error);
void dwarf_index_destroy(struct dwarf_index *index);

/* Either may be NULL; a function comes with its scopes. */
struct dwarf_place {
    struct unit *unit;
    struct function *function;
};

struct dwarf_place dwarf_index_find(struct dwarf_index *index, uint64_t address);

/* The index of the innermost scope around `address`. */
size_t function_scope_at(const struct function *function, uint64_t address);

/* The file of a scope's own lines, interned; NULL if none is found. */
const char *scope_file(struct function *function, size_t scope, struct interner *strings);

void function_index_calls(struct function *function);

/* The opened unit of a DIE that `referrer` refers to; NULL if several units share the DIE. */
struct unit *unit_of_die(struct unit *referrer, Dwarf_Die *die);

/* A function in `unit` whose abstract origin is `origin`, or NULL. */
struct function *unit_copy_of(struct unit *unit, const Dwarf_Die *origin);

/* `otherwise` if the unit does not say. */
enum language unit_language(Dwarf_Die *unit, enum language otherwise);

/* 0, NULL or false where the attribute is lacking. die_text follows abstract origins. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
const char *die_text(Dwarf_Die *die, unsigned attribute);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);

/* Follows abstract origins to their end, and with `to_declaration` specifications too. */
Dwarf_Die die_origin(Dwarf_Die die, bool to_declaration);

/* Where the first of its ranges starts; 0 if it has no code. */
uint64_t die_address(Dwarf_Die *die);

#endif
