/* Reads instructions from memory that may be unreadable. A failure sticks, and reads as 0. */
#ifndef STACKREEL_COMMON_ARCH_X86_64_CODE_READER_H
#define STACKREEL_COMMON_ARCH_X86_64_CODE_READER_H

#include "common/arch/unwinding.h"

struct code_reader {
    const struct sr_memory *memory;
    uint64_t pc;
    bool failed;
};

/* A signed number of one or four bytes. */
static inline int32_t fetch(struct code_reader *code, size_t size)
{
    int32_t value = 0;
    code->failed |= !sr_read(code->memory, code->pc, &value, size);
    code->pc += size;
    return size == 1 ? (int8_t)value : value;
}

static inline uint8_t fetch_byte(struct code_reader *code)
{
    return (uint8_t)fetch(code, 1);
}

#endif
