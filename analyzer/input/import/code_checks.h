/* Text profiles carry no build id, and Go's no memory map either. What they lack is worked out from
 * how their addresses fit a binary's code. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_CODE_CHECKS_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_CODE_CHECKS_H

#include "analyzer/input/import/snapshot.h"
#include "common/binary/elf_file.h"

bool is_code(const struct elf_file *file, uint64_t address);

/* Finds where the file was loaded, from the functions that Go's comments name. */
bool find_bias(const struct elf_file *file, const struct snapshot *snapshot, uint64_t *bias);

/* A debug file's code segment, which has an address and a size but no true offset; else NULL. */
const GElf_Phdr *find_absent_code(const struct elf_file *file);

/* False unless a mapping and those that it was split from have just the segment's pages. */
bool find_bias_by_size(const GElf_Phdr *segment, const struct snapshot *snapshot,
                       const struct snapshot_mapping *mapping, uint64_t *bias);

/* A function that a comment places where the file has none starting; NULL if all fit. */
const char *find_misplaced(const struct elf_file *file, const struct snapshot *snapshot,
                           uint64_t bias);

#endif
