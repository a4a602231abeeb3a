#include "common/arch/arch.h"

#define IN_REGISTER __attribute__((unused))

__attribute__((naked, noinline)) void sr_call_on_stack(IN_REGISTER void *argument,
                                                       IN_REGISTER void (*function)(void *argument),
                                                       IN_REGISTER void *top)
{
    __asm__("push %rbp\n"
            ".cfi_adjust_cfa_offset 8\n"
            ".cfi_rel_offset %rbp, 0\n"
            "mov %rsp, %rbp\n"
            ".cfi_def_cfa_register %rbp\n"
            "mov %rdx, %rsp\n"
            "call *%rsi\n"
            "leave\n"
            ".cfi_def_cfa %rsp, 8\n"
            "ret");
}
