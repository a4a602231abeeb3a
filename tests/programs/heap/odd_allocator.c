/* An allocator that passes for mimalloc, with first instructions that are hard to move. It takes
 * its blocks from a mapping, and never reuses them. With LOOPS_INTO_ENTRY one cannot be moved at
 * all, and with CRAMPED not while it runs. With CROWDED, their jumps only just fit. With INLINED, a
 * function that is not its own calls its slow path. */
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#ifdef __cplusplus
extern "C" {
#endif

void *mi_malloc(size_t size);
void *mi_malloc_aligned(size_t size, size_t alignment);

__attribute__((used, visibility("hidden"))) void *odd_take(size_t size)
{
    static char *next;
    if (!next)
        next = (char *)mmap(NULL, (size_t)1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef __cplusplus
    if (size >> 30)
        throw size;
#endif
    next += size + 16;
    return next - size;
}

__attribute__((used, visibility("hidden"))) void *(*odd_taker)(size_t) = odd_take;

#ifdef INLINED
__attribute__((noinline)) void *_mi_malloc_generic(size_t size)
{
    return odd_take(size);
}

void *has_a_copy_of_mi_malloc(size_t size)
{
    return _mi_malloc_generic(size);
}
#endif

size_t mi_usable_size(void *block)
{
    return (size_t)madvise(block, 0, MADV_NORMAL);
}

/* The inner block is larger, and begins earlier. */
#ifdef __cplusplus
}
#endif

#define FUNCTION(name, body)                                                                       \
    ".p2align 4\n.globl " name "\n.type " name ",@function\n" name ":\n.cfi_startproc\n" body      \
    "\n.cfi_endproc\n.size " name ",.-" name "\n"

#ifdef __x86_64__

#define PUSH "push %rbx\n.cfi_adjust_cfa_offset 8\n"
#define POP "pop %rbx\n.cfi_adjust_cfa_offset -8\n"

/* clang-format off */
__asm__(".pushsection .text\n"
        FUNCTION("mi_malloc", ".Lmalloc: test %rdi, %rdi\n jne 1f\n inc %edi\n 1: jmp odd_take")
        FUNCTION("mi_malloc_small", "jmp .Lmalloc")
        FUNCTION("mi_new", PUSH "call odd_take\n" POP "ret")
        FUNCTION("mi_new_nothrow", PUSH "call *odd_taker(%rip)\n" POP "ret")
        FUNCTION("mi_zalloc", "mov odd_taker(%rip), %rax\n jmp *%rax")
        FUNCTION("mi_malloc_aligned", PUSH "mov %rsi, %rbx\n add %rsi, %rdi\n call .Lmalloc\n"
                 "add %rbx, %rax\n neg %rbx\n and %rbx, %rax\n" POP "ret")
        FUNCTION("mi_free", "ret")
#ifdef CROWDED /* two need islands, and the only padding is that which a third needs part of */
        FUNCTION("wall", ".fill 160, 1, 0xf8")
        FUNCTION("mi_free_size", "ret")
        FUNCTION("mi_cfree", PUSH "inc %esi\n .fill 10, 1, 0xf8\n" POP "ret")
        FUNCTION("mi_free_aligned", PUSH "inc %esi\n .fill 10, 1, 0xf8\n" POP "ret")
#endif
#ifdef LOOPS_INTO_ENTRY
        FUNCTION("mi_cfree", PUSH "1: dec %al\n jne 1b\n" POP "ret")
#endif
#ifdef CRAMPED /* no padding is near, and only a push comes before what cannot be taken back */
        FUNCTION("before", ".fill 160, 1, 0xf8")
        FUNCTION("mi_cfree", PUSH "inc %esi\n .fill 160, 1, 0xf8\n" POP "ret")
#endif
        ".p2align 4\n.popsection");
/* clang-format on */

#else

#define PUSH                                                                                       \
    "stp x29, x30, [sp, #-32]!\n.cfi_def_cfa_offset 32\n.cfi_offset 29, -32\n.cfi_offset 30, "     \
    "-24\n"
#define POP "ldp x29, x30, [sp], #32\n.cfi_restore 29\n.cfi_restore 30\n.cfi_def_cfa_offset 0\n"
#define SIGN "hint #25\n.cfi_negate_ra_state\n"
#define AUTHENTICATE "hint #29\n.cfi_negate_ra_state\n"
#ifdef __ARM_FEATURE_BTI_DEFAULT
#define LAND "hint #34\n"
#else
#define LAND ""
#endif

/* clang-format off */
__asm__(".pushsection .text\n"
        ".skip 1 << 20\n" /* so that no conditional branch reaches here from a trampoline */
        FUNCTION("mi_malloc", ".Lmalloc:" LAND "cbnz x0, 1f\n mov x0, #1\n 1: b odd_take")
        FUNCTION("mi_malloc_small", LAND "b .Lmalloc")
        FUNCTION("mi_new", LAND PUSH "bl odd_take\n" POP "ret")
        FUNCTION("mi_new_nothrow", LAND PUSH "ldrsw x1, 1f\n adr x2, 1f\n add x1, x1, x2\n"
                 "ldr x1, [x1]\n blr x1\n" POP "ret\n 1: .long odd_taker - .")
        FUNCTION("mi_zalloc", LAND "cmp x0, #0\n b.ne 1f\n brk #0\n 1: adrp x16, odd_taker\n"
                 "ldr x16, [x16, :lo12:odd_taker]\n br x16")
        FUNCTION("mi_malloc_aligned", SIGN PUSH "str x1, [sp, #16]\n add x0, x0, x1\n bl .Lmalloc\n"
                 "ldr x1, [sp, #16]\n add x0, x0, x1\n neg x1, x1\n and x0, x0, x1\n" POP AUTHENTICATE "ret")
        FUNCTION("mi_free", LAND "ret")
#ifdef CROWDED
        FUNCTION("mi_free_size", "ret")
        FUNCTION("mi_cfree", PUSH POP "ret")
#endif
#if defined(LOOPS_INTO_ENTRY) || defined(CRAMPED) /* only the landing pad comes before the loop */
        FUNCTION("mi_cfree", "hint #34\n 1: lsr x0, x0, #1\n cbnz x0, 1b\n ret")
#endif
        ".p2align 4\n.popsection");
/* clang-format on */

#endif
