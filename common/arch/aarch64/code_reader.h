#ifndef STACKREEL_COMMON_ARCH_AARCH64_CODE_READER_H
#define STACKREEL_COMMON_ARCH_AARCH64_CODE_READER_H

#include "common/arch/aarch64/encodings.h"
#include "common/arch/unwinding.h"

/* 0, which is undefined for ever, if it cannot be read. */
static inline uint32_t instruction_at(const struct sr_memory *memory, uint64_t address)
{
    uint32_t code;
    bool is_read = address % INSTRUCTION_SIZE == 0 && sr_read(memory, address, &code, sizeof code);
    return is_read ? code : 0;
}

/* The row of a function that has not touched the stack or the link register. */
static inline void init_leaf_row(struct sr_row *row)
{
    *row = (struct sr_row){.cfa = {SR_IN_REGISTER, SR_SP}};
    row->saved[SR_PC] = (struct sr_location){SR_IN_REGISTER, SR_LR};
    row->saved[SR_LR].where = SR_UNDEFINED;
}

#endif
