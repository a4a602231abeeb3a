/* An ELF file that a sampled process has mapped, and its unwind tables. */
#ifndef STACKREEL_RECORDER_SOURCES_REMOTE_MAPPED_FILE_H
#define STACKREEL_RECORDER_SOURCES_REMOTE_MAPPED_FILE_H

#include "common/binary/go_binary.h"
#include "common/clock.h"
#include "format/model.h"
#include "recorder/sources/remote/python_binary.h"
#include "recorder/unwind/cfi.h"

struct mapped_file {
    struct elf_file *elf;
    uint64_t start; /* the ELF virtual address of its first page */
    size_t users;
    bool is_recorder; /* libstackreel */

    bool has_tables; /* they are read when a sample first needs them */
    struct sr_cfi eh_frame, debug_frame;
    struct go_table go;
    struct python_binary python;

    bool v8_was_sought, has_v8;

    bool debug_file_was_sought;  /* which is done when an address has no entry in .eh_frame */
    struct elf_file *debug_file; /* if .debug_frame is there */
};

/* NULL unless it is a loadable ELF file for this processor, and memory suffices. */
struct mapped_file *mapped_file_open(const char *path);
struct mapped_file *mapped_file_open_vdso(void); /* every 64-bit process has the same */

/* The same for a file of a recording from any machine. It takes over `elf`, which may be NULL. */
struct mapped_file *mapped_file_of_recording(struct elf_file *elf, unsigned machine);
void mapped_file_close(struct mapped_file *file);

static inline uint64_t file_mtime_ns(const struct stat *status)
{
    return (uint64_t)ns_of(status->st_mtim);
}

/* Fills in the bounds and the identity of a module that has its bias. */
void mapped_file_describe(const struct mapped_file *file, struct reel_module *module);

void mapped_file_load_tables(struct mapped_file *file);

/* True if this call has added a .debug_frame. `path` is the file's in the log. */
bool mapped_file_load_debug_file(struct mapped_file *file, const char *path);

bool mapped_file_has_v8(struct mapped_file *file);

bool mapped_file_read(const struct mapped_file *file, uint64_t address, void *bytes, size_t size);

#endif
