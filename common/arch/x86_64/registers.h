/* The registers and frames of x86-64, for any machine. Include common/arch/unwinding.h. */
#ifndef STACKREEL_COMMON_ARCH_X86_64_REGISTERS_H
#define STACKREEL_COMMON_ARCH_X86_64_REGISTERS_H

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

#define SR_SIGNS_ADDRESSES 0

/* Calls then push nothing, a frame record may lie anywhere in its frame, and registers.h has SR_LR.
 */
#define SR_HAS_LINK_REGISTER 0

enum {
    SR_FP = 6, /* the DWARF numbers of the frame pointer, the stack pointer and the PC */
    SR_SP = 7,
    SR_PC = 16,
    SR_REGISTER_COUNT = 17,
    SR_CALL_PUSHES = 8, /* the return address's bytes; 0 with a link register */
    SR_RED_ZONE = 128,  /* bytes below the stack pointer that a function may use */
    SAMPLED_MACHINE = EM_X86_64,
};

/* perf's mask, here ax to ip and r8 to r15, and their DWARF numbers in the order of a sample. */
#define SAMPLED_REGISTERS UINT64_C(0xff01ff)
#define SAMPLED_ORDER 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15

/* Where Go keeps a function's frame record, and the second one around duffzero and duffcopy. */
#define SR_GO_FRAME_RECORD(sp, cfa) ((cfa)-16)
#define SR_GO_DUFF_RECORD(sp) ((sp)-16)

/* Where in a signal's ucontext_t a register is kept. */
static inline size_t sr_context_offset(unsigned number)
{
    /* The kernel's order is r8 to r15, di, si, bp, bx, dx, ax, cx, sp and ip. */
    static const uint8_t slots[SR_REGISTER_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                     1,  2,  3,  4,  5, 6, 7,  16};
    return 40 + slots[number] * sizeof(uint64_t);
}

#endif
