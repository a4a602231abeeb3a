/* A .dwp file, which holds the .dwo files of a whole program. Its bytes are not trusted. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_DWARF_PACKAGE_H
#define STACKREEL_ANALYZER_SYMBOLS_DWARF_PACKAGE_H

#include "analyzer/symbols/elf_writer.h"

/* Those that describe code. */
enum dwo_section {
    DWO_INFO,
    DWO_TYPES,
    DWO_ABBREV,
    DWO_LINE,
    DWO_RNGLISTS,
    DWO_STR_OFFSETS,
    DWO_STR,
    DWO_SECTION_COUNT,
};

const char *dwo_section_name(enum dwo_section section);

/* The contents of one .dwo file. */
struct dwo {
    byte_array sections[DWO_SECTION_COUNT];
};

void dwo_deinit(struct dwo *dwo);

struct dwarf_package {
    struct cursor sections[DWO_SECTION_COUNT];
    struct cursor compile_units, type_units; /* .debug_cu_index and .debug_tu_index */
};

/* `id` is the one in the unit's skeleton. This needs only `compile_units`. */
bool dwarf_package_holds(const struct dwarf_package *package, uint64_t id);

/* Fills a zeroed `dwo`. False if the package is damaged, or does not hold the unit. */
bool dwarf_package_extract(const struct dwarf_package *package, uint64_t id, struct dwo *dwo);

#endif
