/* Tells Go's two compilers from the rest, in stripped binaries too. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_TOOLCHAIN_H
#define STACKREEL_ANALYZER_SYMBOLS_TOOLCHAIN_H

#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/inspect.h"

enum toolchain toolchain_of(const struct elf_file *file);

/* 19 for go1.19.8; 0 if unknown. */
unsigned go_minor_version(const struct elf_file *file);

#endif
