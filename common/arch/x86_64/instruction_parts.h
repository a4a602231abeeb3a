/* An instruction, taken apart. */
#ifndef STACKREEL_COMMON_ARCH_X86_64_INSTRUCTION_PARTS_H
#define STACKREEL_COMMON_ARCH_X86_64_INSTRUCTION_PARTS_H

#include "common/cursor.h"

/* As instructions number them. */
enum {
    RAX = 0,
    RBX = 3,
    RSP = 4,
    RBP = 5,
    R10 = 10,
    R11 = 11,
    R12 = 12,
    NONE = 16,
};

struct sr_parts {
    bool has_short_operand, has_short_address, is_wide;
    bool has_fs, has_other_prefix; /* REX aside */
    char form;                     /* see instruction.c */
    unsigned rex, opcode, extension;
    unsigned reg, direct, base, index; /* NONE where the ModRM byte has no such one */
    int32_t displacement;
    const uint8_t *relative; /* where that is, if it counts from the next instruction */
    struct cursor immediate;
};

/* Reads one instruction. False if it is invalid, or is not whole. */
bool sr_parts_read(struct cursor *code, struct sr_parts *parts);

static inline int32_t read_signed(struct cursor *code, bool is_byte)
{
    return is_byte ? (int8_t)cursor_byte(code) : (int32_t)cursor_fixed(code, 4);
}

#endif
