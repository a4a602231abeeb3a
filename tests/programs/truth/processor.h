/* What the test programs need that C cannot say. */
#ifndef STACKREEL_TESTS_TRUTH_PROCESSOR_H
#define STACKREEL_TESTS_TRUTH_PROCESSOR_H

#include <signal.h>

#if defined(__x86_64__)

#define RESULT_REGISTER "rax"

/* No interposer sees this. */
static inline long call_kernel(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth;
    __asm__ __volatile__("syscall"
                         : "+a"(number)
                         : "D"(first), "S"(second), "d"(third), "r"(r10)
                         : "rcx", "r11", "memory");
    return number;
}

static inline void hit_breakpoint(void)
{
    __asm__ __volatile__("int3");
}

/* A handler calls this if the program is to go on after a breakpoint. */
static inline void pass_breakpoint(const siginfo_t *info, void *context)
{
    (void)info, (void)context;
}

#elif defined(__aarch64__)

#define RESULT_REGISTER "x0"

static inline __attribute__((always_inline)) long call_kernel(long number, long first, long second,
                                                              long third, long fourth)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ __volatile__("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}

static inline void hit_breakpoint(void)
{
    __asm__ __volatile__("brk #0");
}

static inline void pass_breakpoint(const siginfo_t *info, void *context)
{
    if (info->si_signo == SIGTRAP && info->si_code == TRAP_BRKPT)
        ((ucontext_t *)context)->uc_mcontext.pc += 4;
}

#endif

#endif
