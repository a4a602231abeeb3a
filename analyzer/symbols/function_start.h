/* Where functions start in a binary that has no symbols. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_FUNCTION_START_H
#define STACKREEL_ANALYZER_SYMBOLS_FUNCTION_START_H

#include "common/binary/elf_file.h"

/* The start of the function around `address` by .eh_frame_hdr, or else `address`. */
uint64_t function_start(const struct elf_file *file, uint64_t address);

#endif
