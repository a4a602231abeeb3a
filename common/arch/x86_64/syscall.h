/* System calls that bypass the C library, whose wrappers may be interposed and set errno. */
#ifndef STACKREEL_COMMON_ARCH_X86_64_SYSCALL_H
#define STACKREEL_COMMON_ARCH_X86_64_SYSCALL_H

#include <sys/syscall.h>

/* Returns -errno on failure. */
static inline long sr_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "0"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

#endif
