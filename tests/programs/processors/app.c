/* The program of the fixtures. It has no C library, so that its stacks need only two small files.
 * It spins in three places and sleeps in two; tests/e2e/test_processors.py lists their stacks. */
#include <asm/unistd.h>

#define KEPT __attribute__((noipa)) /* NOLINT(clang-diagnostic-unknown-attributes): for gcc */
#define NO_TAIL_CALL() __asm__ volatile("")

enum {
    TURNS = 40000000,
    SIGNAL = 10,
    HAS_RESTORER = 0x04000000,
};

void part_spin(long turns);

KEPT static long call_kernel(long number, long a, long b, long c, long d)
{
#ifdef __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#endif
}

KEPT static void leaf(long turns)
{
    while (turns--)
        __asm__ volatile("");
}

static inline __attribute__((always_inline)) void inlined(long turns)
{
    leaf(turns);
    NO_TAIL_CALL();
}

KEPT static void framed(long turns)
{
    inlined(turns);
}

KEPT static void second_jump(long turns)
{
    part_spin(turns + 1);
}

KEPT static void first_jump(long turns)
{
    second_jump(turns + 1);
}

KEPT static void handler(int signal)
{
    leaf(TURNS + signal);
    NO_TAIL_CALL();
}

#ifdef __aarch64__
static const long action[] = {(long)handler, 0, 0, 0};
#else
void __restore_rt(void);
__asm__(".text; nop; .type __restore_rt, @function; __restore_rt: movq $15, %rax; syscall;"
        ".size __restore_rt, . - __restore_rt");
static const long action[] = {(long)handler, HAS_RESTORER, (long)__restore_rt, 0};
#endif

KEPT static void raise_signal(void)
{
    call_kernel(__NR_rt_sigaction, SIGNAL, (long)action, 0, 8);
    call_kernel(__NR_kill, call_kernel(__NR_getpid, 0, 0, 0, 0), SIGNAL, 0, 0);
    NO_TAIL_CALL();
}

static const long pause[] = {0, 100000000};

KEPT static void nap(void)
{
    call_kernel(__NR_nanosleep, (long)pause, 0, 0, 0);
    NO_TAIL_CALL();
}

KEPT static void nap_by_jump(void)
{
    call_kernel(__NR_nanosleep, (long)pause, 0, 0, 0);
}

KEPT static void finish(void)
{
    call_kernel(__NR_exit_group, 0, 0, 0, 0);
    NO_TAIL_CALL();
}

KEPT void run(void)
{
    nap();
    framed(TURNS);
    first_jump(TURNS);
    raise_signal();
    nap_by_jump();
    finish();
    NO_TAIL_CALL();
}

#ifdef __aarch64__
#define ENTRY ".cfi_undefined x30; hint #34; mov x29, #0; bl run; brk #0;"
#else
#define ENTRY ".cfi_undefined rip; xor %ebp, %ebp; call run; hlt;"
#endif
__asm__(".text; .globl _start; .type _start, @function; _start: .cfi_startproc;" ENTRY
        ".cfi_endproc; .size _start, . - _start");
