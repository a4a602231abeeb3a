/* MiniDebugInfo: a small debug file, compressed by xz into the section .gnu_debugdata of a stripped
 * binary. It usually has just the function symbols that .dynsym lacks. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_MINI_DEBUG_INFO_H
#define STACKREEL_ANALYZER_SYMBOLS_MINI_DEBUG_INFO_H

#include "common/binary/elf_file.h"

#define MINI_DEBUG_INFO_SECTION ".gnu_debugdata"

/* `binary` has the section. */
struct elf_file *mini_debug_info_open(const struct elf_file *binary, struct reel_error *error);

#endif
