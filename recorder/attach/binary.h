/* An ELF file that a sampled process has mapped, and its unwind tables. */
#ifndef STACKREEL_RECORDER_ATTACH_BINARY_H
#define STACKREEL_RECORDER_ATTACH_BINARY_H

#include <libelf.h>
#include <sys/stat.h>

#include "format/model.h"
#include "recorder/attach/go_table.h"
#include "recorder/attach/proc.h"
#include "recorder/unwind/cfi.h"

struct binary {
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
struct binary *binary_open(int descriptor);
struct binary *binary_open_vdso(void); /* every 64-bit process has the same */
void binary_close(struct binary *binary);

bool binary_is_go(const struct binary *binary);
void binary_load_tables(struct binary *binary);

/* False if the mapping holds none of the file's code. */
bool binary_bias(const struct binary *binary, const struct proc_mapping *mapping, uint64_t *bias);

bool binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size);

#endif
