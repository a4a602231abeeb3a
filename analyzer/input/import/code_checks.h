/* Text profiles carry no build id, and Go's no memory map either. What they lack is worked out from
 * how their addresses fit a binary's code. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_CODE_CHECKS_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_CODE_CHECKS_H

#include <gelf.h>

#include "analyzer/input/import/snapshot.h"

struct code_file {
    int descriptor;
    Elf *elf;
    const uint8_t *bytes;
    size_t size;
    bool is_x86_64;
    bool has_dwarf;
    Elf_Scn *symbols; /* NULL if it is stripped */
};

bool code_file_open(const char *path, struct code_file *file);
void code_file_close(struct code_file *file);

/* Whether the code at an ELF virtual address returns from a signal handler. */
bool is_signal_return(const struct code_file *file, uint64_t address);

/* False if too few of the mapping's return addresses follow a call: the file is another build. */
bool calls_fit(const struct code_file *file, const struct snapshot *snapshot, uint32_t mapping,
               uint64_t bias);

/* Finds where the file was loaded, from the functions that Go's comments name. */
bool find_bias(const struct code_file *file, const struct snapshot *snapshot, uint64_t *bias);

/* A function that a comment places where the file has none starting; NULL if all fit. */
const char *find_misplaced(const struct code_file *file, const struct snapshot *snapshot,
                           uint64_t bias);

#endif
