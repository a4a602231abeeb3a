/* Whether a file is the build that a profile was taken from, where no build id says so. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_BUILD_MATCH_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_BUILD_MATCH_H

#include "analyzer/input/import/snapshot.h"
#include "common/binary/elf_file.h"

/* From worst to best. */
enum build_match {
    BUILD_DIFFERS,
    BUILD_UNKNOWN,
    BUILD_MATCHES,
};

/* Goes by whether the mapping's return addresses follow calls: in the file's code or, for a debug
 * file, among the call sites of its DWARF. */
enum build_match match_build(struct elf_file *file, const struct snapshot *snapshot,
                             uint32_t mapping, uint64_t bias);

#endif
