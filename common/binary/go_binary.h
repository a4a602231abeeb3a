/* Recognizes the programs of Go's two compilers, stripped or not, and finds gc Go's table. */
#ifndef STACKREEL_COMMON_BINARY_GO_BINARY_H
#define STACKREEL_COMMON_BINARY_GO_BINARY_H

#include "common/binary/elf_file.h"
#include "common/binary/go_table.h"

enum toolchain {
    TOOLCHAIN_OTHER,
    TOOLCHAIN_GO,
    TOOLCHAIN_GCCGO,
};

/* Whether the toolchain is TOOLCHAIN_GO. This reads only the names of the sections. */
bool is_go_binary(const struct elf_file *file);
enum toolchain toolchain_of(const struct elf_file *file);

/* False unless it is also known where the code starts. The table lasts as long as the file. */
bool go_binary_find_table(const struct elf_file *file, struct go_table *table);

/* The rest need a file that is opened with ELF_MAP. This is 19 for go1.19.8, and 0 if unknown. */
unsigned go_minor_version(const struct elf_file *file);

/* As go_binary_find_table, and also finds the inline trees if it can. */
bool go_binary_find_whole_table(const struct elf_file *file, struct go_table *table);

#endif
