#include "common/arch/decoder.h"

#include "common/arch/x86_64/opcodes.h"

enum {
    BRANCH_SIZE = 6 /* through a slot; a direct one is a byte shorter */
};

static bool accept_bytes(struct cursor *code, const char *bytes, size_t size)
{
    if (cursor_left(code) < size || memcmp(code->at, bytes, size) != 0)
        return false;
    code->at += size;
    return true;
}

#define ACCEPT(code, literal) accept_bytes(code, literal, sizeof(literal) - 1)

static bool decode_jump(struct cursor code, uint64_t address, struct jump *jump)
{
    const uint8_t *start = code.at;
    ACCEPT(&code, ENDBR64);
    ACCEPT(&code, "\xf2"); /* bnd */
    *jump = (struct jump){.through_slot = ACCEPT(&code, "\xff\x25")};
    jump->is_conditional = !jump->through_slot && !ACCEPT(&code, "\xe9");
    if (jump->is_conditional && !(ACCEPT(&code, "\x0f") && (cursor_byte(&code) & 0xf0) == 0x80))
        return false;
    int32_t displacement = (int32_t)cursor_fixed(&code, 4);
    jump->end = address + (uint64_t)(code.at - start);
    jump->target = jump->end + (uint64_t)displacement;
    return !code.failed;
}

static bool decode_only_jump(struct cursor code, uint64_t address, uint64_t *target)
{
    uint64_t end = address + cursor_left(&code);
    ACCEPT(&code, ENDBR64);
    if (ACCEPT(&code, "\xeb"))
        *target = end + (uint64_t)(int8_t)cursor_byte(&code);
    else if (ACCEPT(&code, "\xe9"))
        *target = end + (uint64_t)(int32_t)cursor_fixed(&code, 4);
    else
        return false;
    return !code.failed && cursor_left(&code) == 0;
}

static bool decode_branch_before(struct cursor code, uint64_t end, bool is_call,
                                 struct jump *branch)
{
    code = cursor_from(code, cursor_left(&code) - BRANCH_SIZE);
    *branch = (struct jump){.end = end};
    branch->through_slot = is_call ? ACCEPT(&code, "\xff\x15") : ACCEPT(&code, "\xff\x25");
    if (!branch->through_slot && (cursor_fixed(&code, 2) >> 8) != (is_call ? CALL_DIRECT : 0xe9))
        return false;
    branch->target = end + (uint64_t)(int32_t)cursor_fixed(&code, 4);
    return !code.failed;
}

static bool decode_address_used(struct cursor code, uint64_t address, bool is_fixed, uint64_t *used)
{
    const uint8_t *start = code.at;
    uint8_t opcode = cursor_byte(&code);
    bool is_absolute = is_fixed && (opcode & 0xf8) == 0xb8; /* mov $ADDRESS, %reg */
    bool is_relative = opcode == CALL_DIRECT || opcode == 0xe9 ||
                       (opcode == 0x8d && (cursor_byte(&code) & 0xc7) == 5); /* lea N(%rip), %reg */
    if (!is_absolute && !is_relative)
        return false;
    *used = cursor_fixed(&code, 4);
    if (is_relative)
        *used = address + (uint64_t)(code.at - start) + (uint64_t)(int32_t)*used;
    return !code.failed;
}

/* An indirect call is FF, a ModRM byte with 2 in its middle field, and up to five bytes more. */
static bool may_follow_call(struct cursor code)
{
    if (cursor_left(&code) < LONGEST_CALL)
        return false;
    for (size_t i = 0; i + 2 <= LONGEST_CALL; i++)
        if (code.at[i] == 0xff && (code.at[i + 1] >> 3 & 7) == 2)
            return true;
    return code.at[LONGEST_CALL - CALL_DIRECT_SIZE] == CALL_DIRECT;
}

static bool is_signal_trampoline(struct cursor code)
{
    return ACCEPT(&code, SIGNAL_RETURN);
}

const struct code_decoder x86_64_decoder = {
    .alignment = 1,
    .look_back = LONGEST_CALL,
    .stub_size = 16,
    .jump = decode_jump,
    .only_jump = decode_only_jump,
    .branch_before = decode_branch_before,
    .address_used = decode_address_used,
    .may_follow_call = may_follow_call,
    .is_signal_trampoline = is_signal_trampoline,
};
