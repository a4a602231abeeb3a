/* The processor's registers, by their DWARF numbers. */
#ifndef STACKREEL_COMMON_ARCH_X86_64_REGISTERS_H
#define STACKREEL_COMMON_ARCH_X86_64_REGISTERS_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum {
    SR_AX = 0,
    SR_BX = 3,
    SR_BP = 6,
    SR_SP = 7,
    SR_PC = 16,
    SR_REGISTER_COUNT = 17,
    SR_ALL_REGISTERS = (1 << SR_REGISTER_COUNT) - 1,
    SR_WALK_REGISTERS = 1 << SR_PC | 1 << SR_SP | 1 << SR_BP,
    SR_PAGE_SIZE = 4096,
};

struct sr_registers {
    uint64_t value[SR_REGISTER_COUNT];
    uint32_t known; /* a bit for each */
};

static inline bool sr_register_is_known(const struct sr_registers *registers, uint64_t number)
{
    return number < SR_REGISTER_COUNT && (registers->known >> number & 1);
}

/* Where a signal's context keeps a register. */
static inline int sr_context_slot(unsigned number)
{
    static const uint8_t slots[SR_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return slots[number];
}

static inline void sr_registers_of_context(const ucontext_t *context,
                                           struct sr_registers *registers)
{
    for (unsigned number = 0; number < SR_REGISTER_COUNT; number++)
        registers->value[number] = (uint64_t)context->uc_mcontext.gregs[sr_context_slot(number)];
    registers->known = SR_ALL_REGISTERS;
}

/* The registers that calls preserve, as they are at this point of the calling function. */
static inline __attribute__((always_inline)) void sr_registers_here(struct sr_registers *registers)
{
    __asm__ volatile("mov %%rbx, 3*8(%0)\n\t"
                     "mov %%rbp, 6*8(%0)\n\t"
                     "mov %%rsp, 7*8(%0)\n\t"
                     "mov %%r12, 12*8(%0)\n\t"
                     "mov %%r13, 13*8(%0)\n\t"
                     "mov %%r14, 14*8(%0)\n\t"
                     "mov %%r15, 15*8(%0)\n\t"
                     "lea 0(%%rip), %%rax\n\t"
                     "mov %%rax, 16*8(%0)"
                     :
                     : "D"(registers->value)
                     : "rax", "memory");
    registers->known = SR_WALK_REGISTERS | 1 << SR_BX | 0xf << 12;
}

/* The address of the C library's record of this thread. */
static inline uint64_t sr_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

#endif
