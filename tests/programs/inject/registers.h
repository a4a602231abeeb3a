/* Waits with known values in the registers. */
#ifndef STACKREEL_TESTS_INJECT_REGISTERS_H
#define STACKREEL_TESTS_INJECT_REGISTERS_H

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>

#if defined(__x86_64__)

/* Returns 0 if the vector registers, the red zone and the scratch registers all survive. */
static inline long spin(volatile sig_atomic_t *is_told)
{
    unsigned char before[16 * 32], after[16 * 32] = {0};
    for (size_t i = 0; i < sizeof before; i++)
        before[i] = (unsigned char)(i % 251 + 1);
    long differences = 0, has_avx = __builtin_cpu_supports("avx");
    /* clang-format off */
    __asm__ volatile(
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movdqu \\n*32(%[before]), %%xmm\\n\n .endr\n"
        "test %[avx], %[avx]\n jz 1f\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n vmovdqu \\n*32(%[before]), %%ymm\\n\n .endr\n"
        "1:\n"
        ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16\n movq $\\n, -8*\\n(%%rsp)\n .endr\n"
        ".irp n,8,9,10,11\n mov $\\n, %%r\\n\n .endr\n mov $1, %%rcx\n mov $2, %%rax\n std\n"
        "2: cmpl $0, %[told]\n je 2b\n"
        ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16\n xorq $\\n, -8*\\n(%%rsp)\n or -8*\\n(%%rsp), %[wrong]\n .endr\n"
        ".irp n,8,9,10,11\n xor $\\n, %%r\\n\n or %%r\\n, %[wrong]\n .endr\n"
        "xor $1, %%rcx\n or %%rcx, %[wrong]\n xor $2, %%rax\n or %%rax, %[wrong]\n"
        "pushf\n pop %%rax\n cld\n not %%rax\n and $0x400, %%rax\n or %%rax, %[wrong]\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movdqu %%xmm\\n, \\n*32(%[after])\n .endr\n"
        "test %[avx], %[avx]\n jz 3f\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n vmovdqu %%ymm\\n, \\n*32(%[after])\n .endr\n"
        "3:\n"
        : [wrong] "+&r"(differences)
        : [before] "r"(before), [after] "r"(after), [avx] "r"(has_avx), [told] "m"(*is_told)
        : "rax", "rcx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
          "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
    /* clang-format on */
    for (size_t i = 0; i < 16; i++)
        differences |= memcmp(before + 32 * i, after + 32 * i, has_avx ? 32 : 16) != 0;
    return differences;
}

static inline long sleep_for(const struct timespec *time)
{
    return nanosleep(time, NULL);
}

#elif defined(__aarch64__)

struct registers {
    uint64_t general[32], flags, rounding;
    uint8_t vectors[32 * 256], predicates[16 * 32];
};

#define TO_15 "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define TO_31 TO_15 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define CHECKED "2,3,4,5,6,7,9,10,11,12,13,14,15,16,17,18,25,26,27,28,30"
/* clang-format off */
#define MOVE_ALL(move, base)                                                                       \
    "add x2, " base ", #272\n cbz %[sve], 1f\n"                                                    \
    ".irp n," TO_31 "\n" move " z\\n, [x2, #\\n, mul vl]\n .endr\n add x2, x2, #8192\n"            \
    ".irp n," TO_15 "\n" move " p\\n, [x2, #\\n, mul vl]\n .endr\n b 2f\n"                         \
    "1: .irp n," TO_31 "\n" move " q\\n, [x2, #16*\\n]\n .endr\n 2:\n"
#define MOVE_GENERAL(move, base) ".irp n," CHECKED "\n" move " x\\n, [" base ", #8*\\n]\n .endr\n"
/* clang-format on */

/* Spins until the word is set, or with SYS_nanosleep makes that call. Returns 1 if the registers
 * have changed. A call may shorten SVE's. */
static inline long hold_registers(long number, const volatile void *argument)
{
    static struct registers before, after;
    long has_sve = !number && (getauxval(AT_HWCAP) & HWCAP_SVE);
    for (size_t i = 0; i < sizeof before; i++)
        ((uint8_t *)&before)[i] = (uint8_t)(i % 251 + 1);
    before.flags = 0xa0000000;
    before.rounding = 3 << 22;
    after = before;
    register long x0 __asm__("x0") = (long)argument, x1 __asm__("x1") = 0,
                     x8 __asm__("x8") = number;
    /* clang-format off */
    __asm__ volatile(
        ".arch_extension sve\n"
        MOVE_ALL("ldr", "%[before]")
        "ldp x2, x3, [%[before], #256]\n msr nzcv, x2\n msr fpcr, x3\n"
        MOVE_GENERAL("ldr", "%[before]")
        "cbz x8, 3f\n svc #0\n b 4f\n"
        "3: ldr w1, [x0]\n cbz w1, 3b\n mov x0, #0\n"
        "4:" MOVE_GENERAL("str", "%[after]")
        "mrs x2, nzcv\n mrs x3, fpcr\n msr fpcr, xzr\n stp x2, x3, [%[after], #256]\n"
        MOVE_ALL("str", "%[after]")
        : "+&r"(x0), "+&r"(x1), "+&r"(x8)
        : [before] "r"(&before), [after] "r"(&after), [sve] "r"(has_sve)
        : "x2", "x3", "x4", "x5", "x6", "x7", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
          "x17", "x18", "x25", "x26", "x27", "x28", "x30", "v8", "v9", "v10", "v11", "v12", "v13",
          "v14", "v15", "memory", "cc");
    /* clang-format on */
    long result = x0;
    errno = result < 0 ? (int)-result : errno;
    return memcmp(&before, &after, sizeof before) != 0 ? 1 : result < 0 ? -1 : 0;
}

static inline long spin(volatile sig_atomic_t *is_told)
{
    return hold_registers(0, is_told);
}

static inline long sleep_for(const struct timespec *time)
{
    return hold_registers(SYS_nanosleep, time);
}

#endif

#endif
