/* The .dwo files of -gsplit-dwarf. A skeleton is the part of a unit that stays in the binary. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_SPLIT_DWARF_H
#define STACKREEL_ANALYZER_SYMBOLS_SPLIT_DWARF_H

#include <elfutils/libdw.h>

#include "common/binary/elf_file.h"

const char *split_unit_name(Dwarf_Die *skeleton);

/* `file` holds the skeleton. libdw checks that the .dwo file is of the same build. */
bool split_unit_open(const struct elf_file *file, Dwarf_Die *skeleton, Dwarf_Die *root);

/* Where the .dwo file is, from malloc; NULL if nowhere. `moved` is set if libdw would not look
 * there. */
char *split_unit_path(const struct elf_file *file, Dwarf_Die *skeleton, bool *moved);

/* Its name in a bundle, where it stands beside the file with the skeleton; from malloc. */
char *split_unit_bundled_name(Dwarf_Die *skeleton);

#endif
