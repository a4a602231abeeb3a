/* The constants and inline functions of AArch64. x86_64/processor.h says what each is for. Include
 * common/arch/arch.h. */
#ifndef STACKREEL_COMMON_ARCH_AARCH64_PROCESSOR_H
#define STACKREEL_COMMON_ARCH_AARCH64_PROCESSOR_H

#include <linux/audit.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define SR_PROCESSOR_NAME "AArch64"
#define SR_SECCOMP_ARCH AUDIT_ARCH_AARCH64
#define SR_VDSO_CLOCK "__kernel_clock_gettime"

/* The C library came here with today's condition variables, so there is no SR_OLD_COND_VERSION. */
#define SR_MALLOC_VERSION "GLIBC_2.17"
#define SR_ALIGNED_ALLOC_VERSION "GLIBC_2.17"

enum {
    SR_RESULT = 0,
    SR_FIRST_ARGUMENT = 0,
    SR_SECOND_ARGUMENT = 1,
    SR_THIRD_ARGUMENT = 2,
    SR_JUMP_SIZE = 4,
    SR_JUMP_REACH = (128 << 20) - 4,
    SR_JUMP_IS_ONE_WORD = 1,
    SR_CHECKS_LANDINGS = 1,
    SR_SHORT_JUMP_SIZE = 4,
    SR_SHORT_JUMP_REACH = 0,
    SR_FUNCTION_ALIGNMENT = 4,
    SR_KEEPS_LOAD_ORDER = 0,
    SR_HAS_RESTORER = 0, /* handlers return to the vDSO */
    SR_SIGNAL_FRAME_SIZE = 4720,
    SR_THREAD_RECORD_SIZE = 1792,
    SR_TLS_FOLLOWS_RECORD = 1,
    SR_MARKS_BEGUN_CALLS = 0,
    SR_LARGEST_PAGE = 64 << 10,
    SR_DETOUR_SAVED_WORDS = 570,
    SR_STEPS_OVER_BREAKPOINTS = 1,
};

#define SR_SYMBOL_OPERAND "S"
#define SR_CYCLES_PER_MICROSECOND sr_counter_megahertz()

#define SR_CALL_ARGUMENTS 0, 1, 2, 3
#define SR_OLD_SLEEPING_CALLS

#define SR_SYSCALL "\x01\0\0\xd4"
#define SR_OPERAND_REACH (UINT32_MAX - 4095)
#define SR_DETOUR_CALLS SYS_rt_sigreturn,

/* Only ptrace shows a guarded control stack, so there is no SR_SHADOW_STACK_STATUS. */

/* gcc puts the frame record at the bottom of a frame, so the caller's stack pointer cannot be told
 * from it. Both compilers strip the return address of its signature. */
#ifdef __clang__
#define SR_CALLERS_STACK_POINTER() __builtin_sponentry()
#else
#define SR_CALLERS_STACK_POINTER() __builtin_dwarf_cfa()
#endif
#define SR_CALLER()                                                                                \
    ((struct sr_caller){(uint64_t)__builtin_return_address(0),                                     \
                        (uint64_t)SR_CALLERS_STACK_POINTER(),                                      \
                        *(uint64_t *)__builtin_frame_address(0)})

/* The clobber makes the function save its link register first. */
static inline __attribute__((always_inline)) uint64_t sr_registers_here(uint64_t *values)
{
    register uint64_t *x0 __asm__("x0") = values;
    __asm__ volatile("stp x19, x20, [x0, #19*8]\n\t"
                     "stp x21, x22, [x0, #21*8]\n\t"
                     "stp x23, x24, [x0, #23*8]\n\t"
                     "stp x25, x26, [x0, #25*8]\n\t"
                     "stp x27, x28, [x0, #27*8]\n\t"
                     "str x29, [x0, #29*8]\n\t"
                     "mov x16, sp\n\t"
                     "adr x17, .\n\t"
                     "stp x16, x17, [x0, #31*8]"
                     :
                     : "r"(x0)
                     : "x16", "x17", "x30", "memory");
    return UINT64_C(0x7ff) << 19 | UINT64_C(1) << SR_SP | UINT64_C(1) << SR_PC;
}

/* XPACLRI, which does nothing on a processor that signs no addresses. Bit 55 is clear in every
 * address of a program's, and the signature's bits take its value. */
static inline uint64_t sr_own_signature_mask(void)
{
    const uint64_t ones = ~(UINT64_C(1) << 55);
    register uint64_t x30 __asm__("x30") = ones;
    __asm__("hint #7" : "+r"(x30));
    return x30 ^ ones;
}

/* CNTD. It is left until a table asks, because a thread's first SVE instruction enlarges its signal
 * frames. */
static inline uint64_t sr_own_vector_length(void)
{
    if (!(getauxval(AT_HWCAP) & HWCAP_SVE))
        return 0;
    register uint64_t x0 __asm__("x0");
    __asm__ volatile(".inst 0x04e0e3e0" : "=r"(x0));
    return x0;
}

static inline void sr_memory_is_of_this_machine(struct sr_memory *memory)
{
    memory->signature_mask = sr_own_signature_mask();
    memory->vector_length = sr_own_vector_length;
}

static inline uint64_t sr_thread_pointer(void)
{
    return (uint64_t)__builtin_thread_pointer();
}

/* It ends at the thread pointer, and only the C library knows its size. */
static inline uint64_t sr_thread_record(void)
{
    return (uint64_t)pthread_self();
}

static inline uint64_t sr_tls_table(void)
{
    return *(const volatile uint64_t *)sr_thread_pointer();
}

static inline long sr_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* The generic timer's count, from which the kernel's clock comes too. */
static inline uint64_t sr_cycles(void)
{
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}

/* It is not the processor's rate, and differs fortyfold between machines. */
static inline uint64_t sr_counter_megahertz(void)
{
    uint64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return (uint32_t)hertz / 1000000 ?: 1;
}

static inline void sr_prefetch_to_write(const void *address)
{
    __builtin_prefetch(address, 1);
}

#endif
