/* The constants and inline functions that every processor provides. Include common/arch/arch.h. */
#ifndef STACKREEL_COMMON_ARCH_X86_64_PROCESSOR_H
#define STACKREEL_COMMON_ARCH_X86_64_PROCESSOR_H

#include <elf.h>
#include <linux/audit.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "common/arch/x86_64/registers.h"

#define SR_PROCESSOR_NAME "x86-64"
#define SR_SECCOMP_ARCH AUDIT_ARCH_X86_64
#define SR_VDSO_CLOCK "__vdso_clock_gettime"

/* The symbol version of the C library's first condition variables, and of today's. */
#define SR_OLD_COND_VERSION "GLIBC_2.2.5"
#define SR_COND_VERSION "GLIBC_2.3.2"

#define SR_MALLOC_VERSION "GLIBC_2.2.5"
#define SR_ALIGNED_ALLOC_VERSION "GLIBC_2.16"

enum {
    SR_RESULT = 0, /* the registers of a call, by DWARF number */
    SR_FIRST_ARGUMENT = 5,
    SR_SECOND_ARGUMENT = 4,
    SR_THIRD_ARGUMENT = 1,
    SR_JUMP_SIZE = 5, /* what a patch overwrites */
    SR_JUMP_REACH = INT32_MAX,
    SR_JUMP_IS_ONE_WORD = 0, /* that replaces any instruction whole, as a uprobe's does */
    SR_CHECKS_LANDINGS = 0,  /* an indirect call may fault where there is none */
    SR_SHORT_JUMP_SIZE = 2,
    SR_SHORT_JUMP_REACH = 128, /* from its end; one less forwards */
    SR_FUNCTION_ALIGNMENT = 16,
    SR_KEEPS_LOAD_ORDER = 1,      /* no load passes an earlier one */
    SR_HAS_RESTORER = 0x04000000, /* the flag that glibc adds to each action, if any */
    SR_SIGNAL_FRAME_SIZE = 3584,  /* for kernels that do not say */
    SR_THREAD_RECORD_SIZE = 2304, /* glibc's struct pthread */
    SR_TLS_FOLLOWS_RECORD = 0,    /* thread-local variables lie between it and the stack's end */
    SR_MARKS_BEGUN_CALLS = 1,     /* a system call leaves a trace in the registers */
    SR_LARGEST_PAGE = 4096,       /* that a kernel may be built for */
    SR_CYCLES_PER_MICROSECOND = 2500, /* of sr_cycles, roughly */
    SR_DETOUR_SAVED_WORDS = 18,       /* in struct sr_detour */
    SR_STEPS_OVER_BREAKPOINTS = 0,    /* the kernel must, before any other can fire */
};

/* The constraint that makes a function's name an operand of inline assembly. */
#define SR_SYMBOL_OPERAND "i"

/* The registers of a system call's first four arguments. */
#define SR_CALL_ARGUMENTS 5, 4, 1, 10

/* Calls that may sleep until a signal comes, and that newer processors lack. */
#define SR_OLD_SLEEPING_CALLS SYS_creat, SYS_open,

/* The instruction of a system call. */
#define SR_SYSCALL "\x0f\x05"

/* Of an operand that is relative to the PC. */
#define SR_OPERAND_REACH INT32_MAX

/* Calls that only this processor's detour makes. */
#define SR_DETOUR_CALLS

/* What /proc/PID/status has for a thread whose return addresses the processor checks. */
#define SR_SHADOW_STACK_STATUS "\nx86_Thread_features:\tshstk"

/* The caller of the function that this stands in, which must be neither inlined nor left by a tail
 * call before the walk. */
#define SR_CALLER()                                                                                \
    ((struct sr_caller){(uint64_t)__builtin_return_address(0),                                     \
                        (uint64_t)__builtin_frame_address(0) + 16,                                 \
                        *(uint64_t *)__builtin_frame_address(0)})

/* Stores the PC and the registers that calls preserve, as they are at this point of the calling
 * function. Returns a bit for each. */
static inline __attribute__((always_inline)) uint64_t sr_registers_here(uint64_t *values)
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
                     : "D"(values)
                     : "rax", "memory");
    return 1 << 3 | 1 << SR_FP | 1 << SR_SP | 0xf << 12 | 1 << SR_PC;
}

/* Fills in what differs between the machines with this processor. */
static inline void sr_memory_is_of_this_machine(struct sr_memory *memory)
{
    (void)memory;
}

/* Thread-local variables lie at fixed offsets from it. */
static inline uint64_t sr_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* The address of the C library's record of this thread, which is its pthread_t. */
static inline uint64_t sr_thread_record(void)
{
    return sr_thread_pointer();
}

/* The C library's table of this thread's blocks of thread-local variables, the DTV. */
static inline uint64_t sr_tls_table(void)
{
    uint64_t pointer;
    __asm__ volatile("mov %%fs:8, %0" : "=r"(pointer));
    return pointer;
}

/* Bypasses the C library, whose wrappers may be interposed and set errno. Failure is -errno. */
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

/* Less than half the cost of the clock, and it does not wait for earlier instructions. */
static inline uint64_t sr_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void sr_prefetch_to_write(const void *address)
{
    __asm__("prefetchw (%0)" : : "r"(address));
}

#endif
