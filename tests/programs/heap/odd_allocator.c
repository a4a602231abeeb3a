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
