/* Reads call frame information: .eh_frame, its index, and .debug_frame. The bytes are not trusted,
 * and nothing is allocated. */
#ifndef STACKREEL_RECORDER_UNWIND_CFI_H
#define STACKREEL_RECORDER_UNWIND_CFI_H

#include "common/arch/unwinding.h"

/* As in .eh_frame_hdr: both count from `index_base`. */
struct __attribute__((packed)) sr_index_entry {
    int32_t function;
    int32_t fde;
};

struct sr_cfi {
    struct sr_section frames; /* .debug_frame has no address: give it one near the code */
    bool is_debug_frame;
    const struct sr_index_entry *index; /* without one, every search reads all of `frames` */
    size_t index_count;
    uint64_t index_base;
};

/* One function's entry, with what it inherits from its CIE. */
struct sr_fde {
    uint64_t start, end;
    struct cursor common_program, program;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column; /* SR_PC, or the link register */
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

/* Takes the index from an .eh_frame_hdr, and sets frames.address. The caller sets the rest. */
bool sr_cfi_read_header(const struct sr_section *header, struct sr_cfi *cfi);

/* For tables that come without an index. `entries` has room for sr_cfi_count of them. */
size_t sr_cfi_count(const struct sr_cfi *cfi);
void sr_cfi_build_index(struct sr_cfi *cfi, struct sr_index_entry *entries, size_t capacity);

bool sr_cfi_find(const struct sr_cfi *cfi, uint64_t address, struct sr_fde *fde);

enum {
    SR_REMEMBERED_ROWS = 8
};

/* Too large for a small stack. */
struct sr_cfi_scratch {
    uint64_t row_start, row_end; /* the addresses for which the last row holds */
#if SR_HAS_LINK_REGISTER
    bool has_epilogue; /* the last program took something back on its way */
#endif
    struct sr_row initial;
    struct sr_row remembered[SR_REMEMBERED_ROWS];
};

/* Runs an entry's program as far as `address`. */
bool sr_cfi_row(const struct sr_cfi *cfi, const struct sr_fde *fde, uint64_t address,
                struct sr_cfi_scratch *scratch, struct sr_row *row);

/* A pointer in one of the DW_EH_PE encodings, from a cursor within `section`. */
uint64_t sr_cfi_pointer(const struct sr_section *section, struct cursor *cursor, uint8_t encoding);

#endif
