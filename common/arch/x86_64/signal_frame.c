#include <errno.h>

#include "common/arch/arch.h"

enum {
    SYSCALL_SIZE = 2,
    RESUME_FLAG = 0x10000,
};

/* Unwinders know a signal frame by exactly these bytes, and only where no unwind table covers them
 * or the byte before. */
__asm__(".pushsection sr_signal_edge, \"ax\", @progbits\n"
        ".globl sr_return_from_signal\n"
        ".hidden sr_return_from_signal\n"
        ".type sr_return_from_signal, @function\n"
        "nop\n"
        "sr_return_from_signal:\n"
        "movq $15, %rax\n"
        "syscall\n"
        "nop\n"
        ".size sr_return_from_signal, . - sr_return_from_signal\n"
        ".popsection");

/* The instruction leaves its own end in rcx and the flags in r11. */
long sr_context_restarted_call(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    bool has_run = registers[REG_RCX] == registers[REG_RIP] + SYSCALL_SIZE &&
                   !((registers[REG_R11] ^ registers[REG_EFL]) & ~RESUME_FLAG);
    return has_run && code[0] == 0x0f && code[1] == 0x05 ? registers[REG_RAX] : -1;
}

bool sr_context_follows_eintr(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RAX] == -EINTR && registers[REG_RCX] == registers[REG_RIP];
}

void sr_context_settle_call(ucontext_t *context, bool restarts)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (restarts) {
        registers[REG_RCX] = 0;
    } else {
        registers[REG_RAX] = -EINTR;
        registers[REG_RIP] += SYSCALL_SIZE;
    }
}
