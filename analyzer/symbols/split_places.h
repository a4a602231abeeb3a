/* Where the files of split DWARF may be, in the order of docs/symbols.md. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_SPLIT_PLACES_H
#define STACKREEL_ANALYZER_SYMBOLS_SPLIT_PLACES_H

#include "analyzer/symbols/finder.h"

typedef REEL_ARRAY(char *) path_list;

void path_list_deinit(path_list *paths);

path_list places_of_package(const struct module_files *files);

/* `name` and `compiled_in`, which may be NULL, are from the skeleton. */
path_list places_of_split_file(const struct module_files *files, const char *name,
                               const char *compiled_in, const char *bundled_name);

#endif
