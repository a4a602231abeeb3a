/* The ELF file of a loaded module, or its debug file, for the symbols that are not loaded. The
 * bytes are not trusted. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_SYMBOL_FILE_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_SYMBOL_FILE_H

#include "recorder/unwind/image.h"

/* A zeroed one is closed, and has no sections. */
struct sr_symbol_file {
    const uint8_t *bytes;
    size_t size;
    const Elf64_Shdr *sections;
    size_t section_count;
    struct cursor section_names;
};

struct sr_symbols {
    const Elf64_Sym *items;
    size_t count;
    struct cursor names; /* empty, or it ends with a null byte */
};

/* Both fail unless the file is of the very build that is loaded. `room` has PATH_MAX bytes. */
bool sr_symbol_file_open(const struct sr_image *image, const char *path,
                         struct sr_symbol_file *file);
bool sr_symbol_file_open_debug(const struct sr_image *image, const char *path,
                               const struct sr_symbol_file *binary, char *room,
                               struct sr_symbol_file *file);
void sr_symbol_file_close(struct sr_symbol_file *file);

/* Empty if the file has no such section. */
struct cursor sr_symbol_file_section(const struct sr_symbol_file *file, const char *name);
struct sr_symbols sr_symbol_file_table(const struct sr_symbol_file *file, const char *name);

static inline const char *sr_symbol_name(const struct sr_symbols *symbols, const Elf64_Sym *symbol)
{
    bool is_sound = symbol->st_name < cursor_left(&symbols->names);
    return is_sound ? (const char *)symbols->names.at + symbol->st_name : "";
}

/* By C++ or Rust. */
static inline bool sr_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

#endif
