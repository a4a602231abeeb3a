/* No function can be patched yet: no instruction is decoded, so each is refused as unsafe. */
#include "common/arch/arch.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
bool sr_instruction_decode(const struct sr_section *code, uint64_t address,
                           struct sr_instruction *instruction)
{
    return false;
}
bool sr_code_branches_to(const struct sr_section *code, const uint64_t *targets, size_t count)
{
    return false;
}
void sr_assemble_jump(struct sr_assembly *assembly, uint64_t target)
{
    assembly->failed = true;
}
void sr_assemble_moved(struct sr_assembly *assembly, const struct sr_instruction *instruction)
{
    assembly->failed = true;
}
void sr_assemble_hook_jump(struct sr_assembly *assembly, const void *hook, const void *context)
{
    assembly->failed = true;
}
void sr_assemble_countdown(struct sr_assembly *assembly, const struct sr_countdown *countdown,
                           uint64_t otherwise)
{
    assembly->failed = true;
}
void sr_assemble_filter(struct sr_assembly *assembly, const void *filter, unsigned shift,
                        uint64_t otherwise)
{
    assembly->failed = true;
}
bool sr_prologue_pass(struct sr_prologue *prologue, const struct sr_instruction *instruction)
{
    return false;
}
void sr_assemble_undoing(struct sr_assembly *assembly, const struct sr_prologue *prologue)
{
    assembly->failed = true;
}
void sr_code_jump(uint8_t bytes[SR_JUMP_SIZE], uint64_t address, uint64_t target)
{
    uint32_t jump = 0x14000000 | ((uint32_t)(target - address) >> 2 & 0x3ffffff);
    memcpy(bytes, &jump, sizeof jump);
}
void sr_code_short_jump(uint8_t bytes[SR_SHORT_JUMP_SIZE], uint64_t address, uint64_t target)
{
    sr_code_jump(bytes, address, target);
}
