/* An open ELF file: its identity, segments, sections and symbols. Its contents are not trusted.
 * Addresses are ELF virtual addresses. `record` uses this too, so nothing here exits. */
#ifndef STACKREEL_COMMON_BINARY_ELF_FILE_H
#define STACKREEL_COMMON_BINARY_ELF_FILE_H

#include <gelf.h>
#include <sys/stat.h>

#include "common/array.h"
#include "common/binary/build_id.h"
#include "common/error.h"

enum elf_access {
    /* Parts are read as they are needed, so the file may be truncated while it is open. */
    ELF_READ,
    /* The whole file is mapped, privately. It must be little-endian, and not cut short. */
    ELF_MAP,
};

enum {
    ELF_MAX_COMPRESSION = 4096 /* more is damage: real sections shrink less than 20 times */
};

struct elf_file {
    char *path;
    int descriptor; /* or -1 */
    struct stat status;
    Elf *elf;
    GElf_Ehdr header;
    const uint8_t *image; /* NULL with ELF_READ */
    size_t size;
    /* GNU's; else Go's, or the checksum by which .debug_sup names a supplementary file. */
    struct build_id build_id;
    struct build_id go_build_id;
    struct cursor section_names;
    Elf_Scn *damaged_section; /* the last that could not be read */
    REEL_ARRAY(GElf_Phdr) segments;
    uint64_t start, end;        /* around all loaded segments */
    REEL_ARRAY(void *) buffers; /* freed with the file */
};

/* Opens only a regular file: a path from a log or a profile may name a device or a pipe. */
struct elf_file *elf_file_open(const char *path, enum elf_access access, struct reel_error *error);

/* As with ELF_MAP. The file takes over `bytes`, which are from malloc, also if this fails. */
struct elf_file *elf_file_open_memory(const char *name, void *bytes, size_t size,
                                      struct reel_error *error);

/* A copy of this process's vDSO, as with ELF_MAP; NULL if it has none. */
struct elf_file *elf_file_open_vdso(void);
void elf_file_close(struct elf_file *file);

/* The file stays mapped. A fleet has more binaries than a process may have descriptors. */
void elf_file_release_descriptor(struct elf_file *file);

/* A Go program answers to both of its ids. */
bool elf_file_has_build_id(const struct elf_file *file, const struct build_id *id);

/* Whether it is for that processor. Any file suits EM_NONE. */
static inline bool elf_file_suits(const struct elf_file *file, unsigned machine)
{
    return !machine || file->header.e_machine == machine;
}

/* Whether it is a 64-bit file for the processor that this runs on. */
bool elf_file_is_native(const struct elf_file *file);

/* A function that gives a cursor gives an empty one where the file lacks those bytes. */
struct cursor elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size);

/* From an address to the end of its segment. Only with ELF_MAP; a debug file has none. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* The first segment of a type, and the loaded segment whose bytes hold an address; or NULL. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);

/* Run-time addresses minus ELF addresses, given that the file is mapped from `offset` on at the
 * run-time addresses `start` to `end`. False if that holds none of its code. */
bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t end, uint64_t offset,
                   uint64_t *bias);

/* The start of the function around `address` by .eh_frame_hdr, which outlives the symbols; else
 * `address`. Only with ELF_MAP. */
uint64_t elf_file_function_start(const struct elf_file *file, uint64_t address);

/* Only a section with contents is found. ".debug_x" also finds ".zdebug_x". */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
bool elf_file_section_is(const struct elf_file *file, Elf_Scn *section, const char *name);
const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section);
uint64_t elf_file_section_address(const struct elf_file *file, const char *name); /* or 0 */

/* These decompress a section on first use. One that is damaged counts as absent from then on. */
Elf_Data *elf_file_section_data(const struct elf_file *file, Elf_Scn *section); /* or NULL */
struct cursor elf_file_section_contents(const struct elf_file *file, Elf_Scn *section);
struct cursor elf_file_contents(const struct elf_file *file, const char *name);

/* Has libelf and libdw read other bytes for a section. They must last as long as the file. */
bool elf_section_replace(Elf_Scn *section, struct cursor contents);

/* What .gnu_debuglink says of the debug file. The name is "" if there is no link. */
struct debug_link {
    const char *name;
    uint32_t checksum;
};

struct debug_link elf_file_debug_link(const struct elf_file *file);

/* What .debug_sup or .gnu_debugaltlink says of the file that holds the DWARF which several share.
 * The name is "" if there is no link, and in that file itself. */
struct shared_link {
    const char *name;
    struct build_id id;
    bool is_self;
};

struct shared_link elf_file_shared_link(const struct elf_file *file);

/* Whether a DT_SONAME or DT_NEEDED entry matches a shell pattern. */
bool elf_file_names_library(const struct elf_file *file, int64_t tag, const char *pattern);

/* A symbol table, to be read with gelf_getsym(symbols.data, ...). */
struct elf_symbols {
    Elf_Data *data; /* NULL if the file has no such section */
    struct cursor names;
};

struct elf_symbols elf_file_symbols(const struct elf_file *file, const char *section);
const char *elf_symbol_name(const struct elf_symbols *symbols, const GElf_Sym *symbol); /* or "" */

/* All is 0 if the file does not define it. */
GElf_Sym elf_symbols_find(const struct elf_symbols *symbols, const char *name);

#endif
