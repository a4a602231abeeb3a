/* How to get from a frame to its caller's: one row of a DWARF call frame table. Rows also come from
 * machine code and from Go's tables, so that one step function serves them all. */
#ifndef STACKREEL_RECORDER_UNWIND_ROW_H
#define STACKREEL_RECORDER_UNWIND_ROW_H

#include <stddef.h>

#include "common/arch/arch.h"

/* Offsets count from the CFA, the caller's stack pointer before its call. */
enum sr_where {
    SR_UNCHANGED,
    SR_UNDEFINED,
    SR_AT_OFFSET,
    SR_IS_OFFSET,
    SR_IN_REGISTER,
    SR_AT_EXPRESSION,
    SR_IS_EXPRESSION,
};

struct sr_location {
    enum sr_where where;
    int32_t value; /* an offset, a register, or an expression's position in `expressions` */
};

struct sr_row {
    struct sr_location cfa; /* SR_IN_REGISTER, to which cfa_offset is added, or SR_IS_EXPRESSION */
    int32_t cfa_offset;
    bool interrupts;    /* the caller made no call: its PC is exact, its stack may be another */
    bool is_trampoline; /* returned to without having made a call */
    struct sr_location saved[SR_REGISTER_COUNT];
    const uint8_t *expressions;
    size_t expressions_size;
};

/* The row of a function whose return address lies just below `base` plus `offset`. */
static inline void sr_row_init(struct sr_row *row, int32_t base, int32_t offset)
{
    *row = (struct sr_row){.cfa = {SR_IN_REGISTER, base}, .cfa_offset = offset};
    row->saved[SR_PC] = (struct sr_location){SR_AT_OFFSET, -8};
}

static inline bool sr_row_is_root(const struct sr_row *row)
{
    return row->saved[SR_PC].where == SR_UNDEFINED;
}

/* The stack and code of the process being unwound. */
struct sr_memory {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

static inline bool sr_read(const struct sr_memory *memory, uint64_t address, void *bytes,
                           size_t size)
{
    return memory->read(memory->context, address, bytes, size);
}

#endif
