#include <errno.h>

#include "common/arch/aarch64/encodings.h"
#include "common/arch/arch.h"

/* The kernel clears uc_flags for each signal, and never reads it. */
#define CALL_IS_SETTLED (1ul << 63)

/* The same instructions as the vDSO's, by which unwinders know a signal frame. No unwind table may
 * cover them or the one before. */
__asm__(".pushsection sr_signal_edge, \"ax\", %progbits\n"
        ".balign 4\n"
        ".globl sr_return_from_signal\n"
        ".hidden sr_return_from_signal\n"
        ".type sr_return_from_signal, %function\n"
        "nop\n"
        "sr_return_from_signal:\n"
        "mov x8, #139\n"
        "svc #0\n"
        "nop\n"
        ".size sr_return_from_signal, . - sr_return_from_signal\n"
        ".popsection");

/* The kernel has put the first argument back and the PC on the instruction, just as they were
 * before the call began. */
long sr_context_restarted_call(const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
    bool is_at_call = machine->pc % INSTRUCTION_SIZE == 0 && *(const uint32_t *)machine->pc == SVC;
    return is_at_call && !(context->uc_flags & CALL_IS_SETTLED) ? (int)machine->regs[8] : -1;
}

bool sr_context_follows_eintr(const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
    return (long)machine->regs[0] == -EINTR && machine->pc % INSTRUCTION_SIZE == 0 &&
           ((const uint32_t *)machine->pc)[-1] == SVC;
}

void sr_context_settle_call(ucontext_t *context, bool restarts)
{
    context->uc_flags |= CALL_IS_SETTLED;
    if (!restarts) {
        context->uc_mcontext.regs[0] = (uint64_t)-EINTR;
        context->uc_mcontext.pc += INSTRUCTION_SIZE;
    }
}
