/* Prepares a file's DWARF for libdw. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_UNPACK_H
#define STACKREEL_ANALYZER_SYMBOLS_UNPACK_H

#include "common/binary/elf_file.h"

/* Decompresses the sections that describe code, and hides the rest. Left to itself, libdw would
 * inflate every section with the slower zlib, could not read zstd, and would load a dwz file
 * without checking its build id. Call once. */
bool unpack_dwarf(struct elf_file *file, struct reel_error *error);

/* The file to give libdw for a shared one, which may be NULL. If it is another, close it first. */
struct elf_file *shared_file_for_libdw(struct elf_file *shared);

/* False if a section that was wanted of the file could not be read. The file may be NULL. */
bool check_sections(const struct elf_file *file, struct reel_error *error);

#endif
