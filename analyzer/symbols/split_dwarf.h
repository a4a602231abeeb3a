/* Finds the units of -gsplit-dwarf, in a .dwp package or in .dwo files. A skeleton is the part of a
 * unit that stays in the binary. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_SPLIT_DWARF_H
#define STACKREEL_ANALYZER_SYMBOLS_SPLIT_DWARF_H

#include <elfutils/libdw.h>

#include "analyzer/symbols/finder.h"

struct split_dwarf;

/* `dwarf` is that of `files`. Nothing is sought until a unit is asked for. */
struct split_dwarf *split_dwarf_create(const struct module_files *files, Dwarf *dwarf);
void split_dwarf_destroy(struct split_dwarf *split);

/* Only a unit of the skeleton's own build is taken. `root` lasts as long as `split`. */
bool split_unit_open(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *root,
                     struct reel_error *error);

/* The path of the package, if that holds the unit; else NULL. */
const char *split_unit_package(struct split_dwarf *split, Dwarf_Die *skeleton);

/* The path of the unit's .dwo file, from malloc. */
char *split_unit_path(struct split_dwarf *split, Dwarf_Die *skeleton, struct reel_error *error);

/* That file's name in a bundle, where it stands beside the file with the skeleton; from malloc. */
char *split_unit_bundled_name(Dwarf_Die *skeleton);

#endif
