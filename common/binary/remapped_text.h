/* Some programs copy their code into huge pages, and map those over it. A memory map then shows
 * anonymous memory there, and only the file's other mappings tell whose code it is. */
#ifndef STACKREEL_COMMON_BINARY_REMAPPED_TEXT_H
#define STACKREEL_COMMON_BINARY_REMAPPED_TEXT_H

#include "common/binary/elf_file.h"

/* A part of a file, from `offset` on, at run-time addresses. */
struct file_range {
    uint64_t start, end, offset;
};

/* `code` is executable memory. If the file, loaded with `bias`, has code there, this narrows `code`
 * to that part and sets its offset. */
bool remapped_text_at_bias(const struct elf_file *file, uint64_t bias, struct file_range *code);

/* The same, with the bias that follows from another mapping, which still names the file. */
bool remapped_text_beside(const struct elf_file *file, const struct file_range *neighbour,
                          bool is_executable, struct file_range *code);

#endif
