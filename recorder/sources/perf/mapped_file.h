/* An ELF file that a sampled process has mapped, and its unwind tables. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_MAPPED_FILE_H
#define STACKREEL_RECORDER_SOURCES_PERF_MAPPED_FILE_H

#include <libelf.h>
#include <sys/stat.h>

#include "format/model.h"
#include "recorder/sources/perf/go_table.h"
#include "recorder/sources/perf/proc.h"
#include "recorder/unwind/cfi.h"

struct mapped_file {
    struct stat status;
    int descriptor;        /* -1 for the vDSO */
    const uint8_t *memory; /* only for the vDSO */
    Elf *elf;
    const Elf64_Phdr *segments;
    size_t segment_count;
    uint64_t start, end, entry; /* ELF virtual addresses */
    struct cursor build_id;
    size_t users;

    bool has_tables; /* they are read when a sample first needs them */
    struct sr_cfi eh_frame, debug_frame;
    struct go_table go;
};

/* Takes over the descriptor. NULL unless it is an ELF file for this processor. */
struct mapped_file *mapped_file_open(int descriptor);
struct mapped_file *mapped_file_open_vdso(void); /* every 64-bit process has the same */
void mapped_file_close(struct mapped_file *file);

bool mapped_file_is_go(const struct mapped_file *file);
void mapped_file_load_tables(struct mapped_file *file);

/* False if the mapping holds none of the file's code. */
bool mapped_file_bias(const struct mapped_file *file, const struct proc_mapping *mapping,
                      uint64_t *bias);

bool mapped_file_read(const struct mapped_file *file, uint64_t address, void *bytes, size_t size);

#endif
