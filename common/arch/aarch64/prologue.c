/* Taking back a function's first instruction. A jump fits over any other, so one is enough. */
#include "common/arch/aarch64/encodings.h"
#include "common/arch/arch.h"

enum {
    LAST_SCRATCH = 17,
    ZERO_OR_SP = 31,
    TO_AUTHENTICATION = 0x80, /* from PACIASP to AUTIASP, and from PACIBSP to AUTIBSP */
};

static bool undo_by(struct sr_prologue *prologue, uint32_t code)
{
    struct sr_undoing *undoing = &prologue->undoings[prologue->count++];
    *undoing = (struct sr_undoing){.origin = prologue->end, .size = sizeof code};
    memcpy(undoing->bytes, &code, sizeof code);
    return true;
}

static bool pass_reservation(struct sr_prologue *prologue, int64_t change)
{
    uint32_t add = ADD_CONSTANT | (uint32_t)-change << 10 | ZERO_OR_SP << 5 | ZERO_OR_SP;
    return change < 0 && change > -4096 && undo_by(prologue, add);
}

/* A bit for each register that it reads, if all that it does is to write its target and perhaps the
 * flags; else all bits. */
static uint32_t sources_of(uint32_t code)
{
    uint32_t first = 1u << base_register(code), second = 1u << field(code, 16, 5);
    bool sets_constant = (code & 0x3f800000) == 0x12800000 && field(code, 29, 2) != 3;
    if (is_page_address(code) || sets_constant || (code & ~31u) == READ_THREAD_POINTER)
        return 0;
    if ((code & 0x1f800000) == 0x11000000 || /* add and sub of a constant */
        (code & 0x1f800000) == 0x12000000 || /* logic with one */
        (code & 0x3f800000) == 0x13000000 || /* shifts and extensions, but no BFM */
        (code & 0x3fc00000) == 0x39400000)   /* a load at an offset */
        return first;
    if ((code & 0x1e000000) == 0x0a000000) /* add, sub and logic of two registers; mov */
        return first | second;
    return UINT32_MAX;
}

/* An argument that is overwritten before it is read is none. */
static bool is_harmless(uint32_t code)
{
    unsigned target = target_register(code);
    uint32_t sources = sources_of(code);
    if (sources == UINT32_MAX)
        return false;
    if (target != ZERO_OR_SP)
        return target && target <= LAST_SCRATCH && !(sources >> target & 1);
    /* Where the flags are set, that is no stack pointer. */
    return field(code, 24, 1) ? field(code, 29, 1) : field(code, 29, 2) == 3;
}

bool sr_prologue_pass(struct sr_prologue *prologue, const struct sr_instruction *instruction)
{
    uint32_t code;
    struct transfer transfer;
    memcpy(&code, instruction->bytes, sizeof code);
    prologue->end = instruction->end;
    if (code == NOP || is_bti(code))
        return true;
    if (prologue->depth++) /* here, how many have been passed */
        return false;
    if (signs_return_address(code))
        return undo_by(prologue, code | TO_AUTHENTICATION);
    if (adds_constant(code) && target_register(code) == ZERO_OR_SP)
        return base_register(code) == ZERO_OR_SP &&
               pass_reservation(prologue, added_constant(code));
    if (decode_transfer(code, &transfer) && transfer.writeback)
        return !transfer.loads && base_register(code) == ZERO_OR_SP &&
               transfer.offset == transfer.writeback && (transfer.count || field(code, 26, 1)) &&
               pass_reservation(prologue, transfer.writeback);
    return is_harmless(code);
}
