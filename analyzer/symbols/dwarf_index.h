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

/* A function's own body, or a call inlined into it. */
struct scope {
    Dwarf_Die die;
    uint32_t parent;
    uint32_t call_file, call_line; /* these and the rest are filled on first use */
    uint16_t flags;                /* of its frames */
    const struct routine *routine;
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
    Dwarf_Die die;  /* in the binary or its debug file */
    Dwarf_Die tree; /* the same, or the root in the .dwo file */
    enum language language;
    bool is_split, is_open, has_tree, has_nested_functions_indexed;
    struct line_table lines;
    REEL_ARRAY(struct function *) functions;
    struct range_map by_address;
};

struct dwarf_index {
    const struct elf_file *file;
    uint64_t code_start, code_end; /* around all executable sections */
    Dwarf *dwarf, *shared;
    struct line_sections line_sections;
    REEL_ARRAY(struct unit) units;
    struct range_map by_address;
    char *problem; /* the first thing found lacking during lookups */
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
void function_index_calls(struct function *function);

/* `otherwise` if the unit does not say. */
enum language unit_language(Dwarf_Die *unit, enum language otherwise);

/* 0, NULL or false where the attribute is lacking. die_text follows abstract origins. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
const char *die_text(Dwarf_Die *die, unsigned attribute);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);

#endif
