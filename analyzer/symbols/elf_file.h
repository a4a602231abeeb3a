/* An open ELF file: its identity, sections and code. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_ELF_FILE_H
#define STACKREEL_ANALYZER_SYMBOLS_ELF_FILE_H

#include <gelf.h>

#include "common/array.h"
#include "common/cursor.h"
#include "common/error.h"
#include "format/model.h"

struct build_id {
    uint32_t size;
    uint8_t bytes[REEL_MAX_BUILD_ID];
};

struct elf_file {
    char *path;
    int descriptor; /* or -1 */
    Elf *elf;
    GElf_Ehdr header;
    const uint8_t *image;
    size_t size;
    uint64_t mtime_ns;
    struct build_id build_id;
    uint64_t code_start, code_end; /* around all executable sections */
    REEL_ARRAY(void *) buffers;    /* freed with the file */
};

struct elf_file *elf_file_open(const char *path, struct reel_error *error);

/* The vDSO of this very process; NULL if it has none. */
struct elf_file *elf_file_open_vdso(void);
void elf_file_close(struct elf_file *file);

/* The file stays mapped. A fleet has more binaries than a process may have descriptors. */
void elf_file_release_descriptor(struct elf_file *file);

bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Only a section with contents is found. ".debug_x" also finds ".zdebug_x". */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section);

/* Empty if there is no such section. */
struct cursor elf_file_contents(const struct elf_file *file, const char *name);

/* The bytes from a virtual address to the end of its segment; empty in a debug file. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* Whether a DT_SONAME or DT_NEEDED entry starts with `prefix`. */
bool elf_file_names_library(const struct elf_file *file, int64_t tag, const char *prefix);

/* The start of the function around `address` by .eh_frame_hdr, or else `address`. */
uint64_t elf_file_function_start(const struct elf_file *file, uint64_t address);

/* A string that ends within the cursor; "" after a failure. */
const char *cursor_c_string(struct cursor *cursor);

#endif
