/* The registers and frames of AArch64, for any machine. Include common/arch/unwinding.h. */
#ifndef STACKREEL_COMMON_ARCH_AARCH64_REGISTERS_H
#define STACKREEL_COMMON_ARCH_AARCH64_REGISTERS_H

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

#define SR_SIGNS_ADDRESSES 1
#define SR_HAS_LINK_REGISTER 1

/* The DWARF number of VG, the length of SVE's registers in words, by which tables size a frame. */
#define SR_VECTOR_LENGTH 46

enum {
    SR_FP = 29, /* the DWARF numbers of x29, x30, the stack pointer and the PC */
    SR_LR = 30,
    SR_SP = 31,
    SR_PC = 32,
    SR_REGISTER_COUNT = 33,
    SR_CALL_PUSHES = 0,
    SR_RED_ZONE = 0,
    SAMPLED_MACHINE = EM_AARCH64,
};

/* perf numbers the registers as DWARF does. */
#define SAMPLED_REGISTERS UINT64_C(0x1ffffffff)
#define SAMPLED_ORDER                                                                              \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,  \
        26, 27, 28, 29, 30, 31, 32

/* Go saves the link register at the stack pointer, and the frame pointer just below it. */
#define SR_GO_FRAME_RECORD(sp, cfa) ((sp)-8)
#define SR_GO_DUFF_RECORD(sp) ((sp)-24)

/* Where in a signal's ucontext_t a register is kept: x0 to x30, sp and pc follow each other. */
static inline size_t sr_context_offset(unsigned number)
{
    return 184 + number * sizeof(uint64_t);
}

#endif
