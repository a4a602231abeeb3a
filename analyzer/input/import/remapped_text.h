/* Gives code that was moved to huge pages back to the file that it came from. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_REMAPPED_TEXT_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_REMAPPED_TEXT_H

#include "analyzer/input/import/snapshot.h"
#include "analyzer/model.h"

/* Changes or adds a mapping wherever an address is in no file's mapping, though the mappings of a
 * file beside it show that its code is there. */
void restore_remapped_text(struct snapshot *snapshot, const struct search_paths *paths);

#endif
