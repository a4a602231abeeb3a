/* How the instructions that bear on a frame are encoded. */
#ifndef STACKREEL_COMMON_ARCH_AARCH64_ENCODINGS_H
#define STACKREEL_COMMON_ARCH_AARCH64_ENCODINGS_H

#include <stdbool.h>
#include <stdint.h>

#define INSTRUCTION_SIZE UINT64_C(4)
#define SVC 0xd4000001u
#define BTI_C 0xd503245fu
#define READ_THREAD_POINTER 0xd53bd040u
#define ADD_CONSTANT 0x91000000u
#define BLR 0xd63f0000u
#define NOP 0xd503201fu

static inline uint32_t field(uint32_t code, unsigned lowest, unsigned size)
{
    return code >> lowest & ((1u << size) - 1);
}

static inline int64_t signed_field(uint32_t code, unsigned lowest, unsigned size)
{
    return (int32_t)(code << (32 - lowest - size)) >> (32 - size);
}

/* The register that is written, loaded or stored; and the first that is read, or an address's. */
static inline unsigned target_register(uint32_t code)
{
    return field(code, 0, 5);
}

static inline unsigned base_register(uint32_t code)
{
    return field(code, 5, 5);
}

static inline bool is_direct_jump(uint32_t code)
{
    return (code & 0xfc000000) == 0x14000000;
}

static inline bool is_direct_call(uint32_t code)
{
    return (code & 0xfc000000) == 0x94000000;
}

/* BR and BLR, also in their forms that authenticate. */
static inline bool is_indirect_jump(uint32_t code)
{
    return (code & 0xfefff000) == 0xd61f0000;
}

static inline bool is_indirect_call(uint32_t code)
{
    return (code & 0xfefff000) == 0xd63f0000;
}

static inline bool is_any_call(uint32_t code)
{
    return is_direct_call(code) || is_indirect_call(code);
}

/* RET to x30, RETAA and RETAB. */
static inline bool is_return(uint32_t code)
{
    return code == 0xd65f03c0 || (code & ~0x400u) == 0xd65f0bff;
}

/* TBZ and TBNZ have a shorter reach than B.cond, CBZ and CBNZ. */
static inline bool is_bit_test(uint32_t code)
{
    return (code & 0x7e000000) == 0x36000000;
}

static inline bool is_conditional_branch(uint32_t code)
{
    return (code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000 ||
           is_bit_test(code);
}

/* Of a direct jump, call or conditional branch at `address`. */
static inline uint64_t branch_target(uint32_t code, uint64_t address)
{
    int64_t distance = is_conditional_branch(code)
                           ? signed_field(code, 5, is_bit_test(code) ? 14 : 19)
                           : signed_field(code, 0, 26);
    return address + (uint64_t)distance * INSTRUCTION_SIZE;
}

/* UDF, BRK and their like, and every transfer through a register. */
static inline bool never_goes_on(uint32_t code)
{
    return code >> 16 == 0 || (code >> 24 == 0xd4 && code != SVC) ||
           ((code & 0xfe000000) == 0xd6000000 && !is_indirect_call(code));
}

static inline bool ends_block(uint32_t code)
{
    return never_goes_on(code) || is_direct_jump(code) || is_any_call(code) ||
           is_conditional_branch(code);
}

static inline bool is_page_address(uint32_t code) /* ADRP */
{
    return (code & 0x9f000000) == 0x90000000;
}

static inline uint64_t page_address(uint32_t code, uint64_t address)
{
    uint64_t pages = (uint64_t)signed_field(code, 5, 19) << 2 | field(code, 29, 2);
    return ((address >> 12) + pages) << 12;
}

static inline bool is_near_address(uint32_t code) /* ADR */
{
    return (code & 0x9f000000) == 0x10000000;
}

static inline bool is_literal_load(uint32_t code)
{
    return (code & 0x3b000000) == 0x18000000;
}

/* Of either. */
static inline uint64_t near_address(uint32_t code, uint64_t address)
{
    return address + ((uint64_t)signed_field(code, 5, 19) << 2) +
           (is_near_address(code) ? field(code, 29, 2) : 0);
}

static inline bool is_bti(uint32_t code)
{
    return (code & ~0xc0u) == 0xd503241f;
}

/* PACIASP and PACIBSP, which are landing pads too. */
static inline bool signs_return_address(uint32_t code)
{
    return (code & ~0x40u) == 0xd503233f;
}

/* ADD or SUB of a constant, in 64 bits and without flags. Register 31 is the stack pointer, so
 * this is also how it is copied. */
static inline bool adds_constant(uint32_t code)
{
    return (code & 0xbf800000) == 0x91000000;
}

static inline int64_t added_constant(uint32_t code)
{
    int64_t amount = (int64_t)field(code, 10, 12) << (field(code, 22, 1) ? 12 : 0);
    return field(code, 30, 1) ? -amount : amount;
}

/* ADD or SUB of a register, AND of a constant, or SVE's ADDVL or ADDPL, into the stack pointer. */
static inline bool computes_stack_pointer(uint32_t code)
{
    bool is_logical = (code & 0x1f800000) == 0x12000000 && field(code, 29, 2) != 3;
    return target_register(code) == 31 &&
           ((code & 0x3fe00000) == 0x0b200000 || is_logical || (code & 0xffa0f000) == 0x04205000);
}

/* A load or a store at a constant offset from a register. */
struct transfer {
    unsigned registers[2], count; /* those that are general and are moved whole */
    bool loads;
    int64_t offset;    /* from the base before the instruction */
    int64_t writeback; /* what is added to the base */
};

static inline struct transfer transfer_of_pair(uint32_t code)
{
    unsigned size = field(code, 30, 2), mode = field(code, 23, 2);
    bool is_vector = field(code, 26, 1), loads = field(code, 22, 1);
    bool stores_tag = !is_vector && size == 1 && !loads;
    unsigned scale = is_vector ? 4u << size : stores_tag ? 16 : size == 2 ? 8 : 4;
    int64_t amount = signed_field(code, 15, 7) * scale;
    return (struct transfer){.registers = {target_register(code), field(code, 10, 5)},
                             .count = !is_vector && size == 2 ? 2 : 0,
                             .loads = loads,
                             .offset = mode == 1 ? 0 : amount,
                             .writeback = mode & 1 ? amount : 0};
}

static inline bool decode_transfer(uint32_t code, struct transfer *transfer)
{
    if ((code & 0x3a000000) == 0x28000000) {
        *transfer = transfer_of_pair(code);
        return true;
    }
    bool is_whole = (code & 0xc4800000) == 0xc0000000;
    *transfer = (struct transfer){
        .registers = {target_register(code)}, .count = is_whole, .loads = field(code, 22, 1)};
    if ((code & 0x3b000000) == 0x39000000) {
        transfer->offset = (int64_t)field(code, 10, 12) << field(code, 30, 2);
        return true;
    }
    int64_t amount = signed_field(code, 12, 9);
    unsigned mode = field(code, 10, 2);
    transfer->offset = mode == 1 ? 0 : amount;
    transfer->writeback = mode & 1 ? amount : 0;
    return (code & 0x3b200000) == 0x38000000;
}

#endif
