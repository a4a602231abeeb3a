/* Tells whether interrupted code has its frame record yet, or still, by what it does next. Code
 * without one saves the link register, sets the frame pointer or returns; code with one calls
 * something or loads them back. */
#include "common/arch/aarch64/code_reader.h"

enum {
    MAX_INSTRUCTIONS = 96
};

/* The interpreters of V8 and HotSpot both load their next handler from a table in x21: V8 by a
 * 64-bit index, and HotSpot by a 32-bit one. V8's handlers have no frame as they jump, and
 * HotSpot's run in that of their method. */
static enum sr_framing framing_at_dispatch(uint32_t code, enum sr_framing otherwise)
{
    switch (code & 0xffe0ffe0) {
    case 0xf8607aa0:
        return SR_FRAMELESS;
    case 0xf8605aa0:
        return SR_FRAMED;
    default:
        return otherwise;
    }
}

static bool moves_link_register(uint32_t code, struct transfer *transfer)
{
    if (!decode_transfer(code, transfer) ||
        (base_register(code) != SR_SP && base_register(code) != SR_FP))
        return false;
    return (transfer->count > 0 && transfer->registers[0] == SR_LR) ||
           (transfer->count > 1 && transfer->registers[1] == SR_LR);
}

/* A record that is stored, but not yet pointed to, changes nothing: the link register still holds
 * the return address. */
static enum sr_framing follow(const struct sr_memory *memory, uint64_t pc)
{
    enum sr_framing at_jump = SR_FRAMING_UNSURE;
    for (uint64_t back = 3; back > 0; back--)
        at_jump =
            framing_at_dispatch(instruction_at(memory, pc - back * INSTRUCTION_SIZE), at_jump);
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        uint32_t code = instruction_at(memory, pc);
        struct transfer transfer;
        if (is_return(code))
            return SR_FRAMELESS;
        if (is_indirect_jump(code))
            return at_jump;
        if (is_any_call(code) || never_goes_on(code))
            return SR_FRAMED;
        if (adds_constant(code) && target_register(code) == SR_FP && base_register(code) == SR_SP)
            return SR_FRAMELESS;
        if (moves_link_register(code, &transfer) && transfer.loads)
            return SR_FRAMED;
        at_jump = framing_at_dispatch(code, at_jump);
        pc = is_direct_jump(code) ? branch_target(code, pc) : pc + INSTRUCTION_SIZE;
    }
    return SR_FRAMED;
}

enum sr_framing sr_code_frameless_row(const struct sr_memory *memory, uint64_t pc, uint64_t sp,
                                      struct sr_row *row)
{
    (void)sp;
    init_leaf_row(row);
    return follow(memory, pc);
}
