/* Injecting is not ported yet, and recorder/inject/program.c refuses it before any of this runs. */
#include "common/arch/arch.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
const uint8_t sr_detour_start[4], sr_detour_ready[4], sr_detour_done[4], sr_detour_rest[4],
    sr_detour_end[4];
struct sr_registers sr_stopped_registers(const struct user_regs_struct *registers)
{
    return (struct sr_registers){0};
}
struct sr_stopped_call sr_stopped_call(const struct user_regs_struct *registers)
{
    return (struct sr_stopped_call){.number = -1};
}
void sr_stopped_call_repeat(struct user_regs_struct *registers, const struct sr_stopped_call *call)
{
}
uint64_t sr_detour_prepare(struct sr_detour *detour, struct user_regs_struct *registers,
                           uint64_t code)
{
    return 0;
}
void sr_detour_prepare_rest(struct user_regs_struct *registers, const struct sr_stopped_call *call,
                            uint64_t sp)
{
}
