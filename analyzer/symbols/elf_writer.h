/* Makes an ELF file of some sections, which is the only form in which libdw takes DWARF. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_ELF_WRITER_H
#define STACKREEL_ANALYZER_SYMBOLS_ELF_WRITER_H

#include "common/binary/elf_file.h"

typedef REEL_ARRAY(uint8_t) byte_array;

void bytes_append(byte_array *bytes, struct cursor more);
void bytes_append_fixed(byte_array *bytes, uint64_t value, size_t size); /* little-endian */
void bytes_append_varint(byte_array *bytes, uint64_t value);

static inline struct cursor bytes_cursor(const byte_array *bytes)
{
    return bytes->count ? cursor_over(bytes->items, bytes->count) : cursor_over("", 0);
}

struct named_section {
    const char *name;
    struct cursor contents;
};

/* Both leave out empty sections. This one copies the contents. */
byte_array elf_write(const struct named_section *sections, size_t count);

/* This one borrows them, so they must last as long as the file. */
struct elf_file *elf_file_of_sections(const struct named_section *sections, size_t count);

#endif
