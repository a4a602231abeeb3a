/* Has libdw read a split unit whose bytes are in memory. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_SPLIT_LINK_H
#define STACKREEL_ANALYZER_SYMBOLS_SPLIT_LINK_H

#include <elfutils/libdw.h>

#include "analyzer/symbols/dwarf_package.h"

struct split_link {
    Dwarf_Die root; /* of the split unit */
    Dwarf *dwarf;
    struct elf_file *stand_in;
    byte_array info, abbreviations;
};

/* The id that a skeleton and its split unit share. */
uint64_t split_unit_id(Dwarf_Die *skeleton);

/* `file` holds the skeleton, and `dwo` is copied. The error is ESTALE if it has no unit with the
 * skeleton's id. `source` is for messages. */
bool split_link_init(struct split_link *link, const struct elf_file *file, Dwarf_Die *skeleton,
                     const struct dwo *dwo, const char *source, struct reel_error *error);
void split_link_deinit(struct split_link *link);

#endif
