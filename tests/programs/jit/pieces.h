/* The machine code that generator.c copies. */
#ifndef STACKREEL_TESTS_JIT_PIECES_H
#define STACKREEL_TESTS_JIT_PIECES_H

#ifdef __x86_64__

#define ELF_MACHINE 62
#define CALL "\xff\xd0" /* the one in `calls`, and where it ends */
#define AFTER_CALL 15

/* Each keeps a frame pointer, and cannot be unwound by reading on to its return. */
#define PIECE(name, body)                                                                          \
    extern const char(name)[];                                                                     \
    __asm__(".pushsection .rodata\n" #name ": push %rbp\n mov %rsp, %rbp\n" body                   \
            "\n leave\n ret\n.skip 256\n.popsection")

/* Calls its first argument with the other two. */
PIECE(calls, "mov %rdi, %rax\n mov %rsi, %rdi\n mov %rdx, %rsi\n call *%rax");
/* The same, as an interpreter does it: the return address follows no call. */
PIECE(jumps, "mov %rdi, %rax\n mov %rsi, %rdi\n mov %rdx, %rsi\n lea 1f(%rip), %rcx\n push %rcx\n"
             "jmp *%rax\n .skip 8, 0x90\n 1:");
/* Two loops, one on each side of offset 32. The second is three times as long. */
PIECE(loops, "mov $50000, %ecx\n 1: dec %ecx\n jnz 1b\n .skip 19, 0x90\n"
             "mov $150000, %ecx\n 2: dec %ecx\n jnz 2b");
/* nanosleep, with no function between that would save the frame pointer. */
PIECE(sleeps, "sub $24, %rsp\n xor %esi, %esi\n mov $35, %eax\n syscall");

/* It uses the frame pointer for something else. */
PIECE(clobbers, "xor %ebp, %ebp\n mov $100000, %ecx\n 1: dec %ecx\n jnz 1b\n lea (%rsp), %rbp");

/* A leaf without a frame, whose caller a frame pointer would skip. */
extern const char frameless[];
__asm__(".pushsection .rodata\nframeless: mov $100000, %ecx\n 1: imul %eax, %eax\n dec %ecx\n"
        "jnz 1b\n movzbl %al, %eax\n ret\n.skip 256\n.popsection");

/* It loops by an indirect jump, with its argument on top of a frame of that size. */
#define SWITCHES(size)                                                                             \
    "sub $" #size ", %rsp\n mov %rdi, (%rsp)\n mov $100000, %ecx\n lea 1f(%rip), %rax\n"           \
    "1: dec %ecx\n jz 2f\n jmp *%rax\n 2:"
PIECE(switches_aligned, SWITCHES(16));
PIECE(switches_unaligned, SWITCHES(8));

/* Compiled code without tables. The first has a variable that looks like the mark of V8's entry
 * frame, and the last keeps no frame pointer, which hides the second. */
void marked(void (*work)(void));
__asm__(".pushsection .text\n"
        "marked: push %rbp\n mov %rsp, %rbp\n push $2\n push $2\n call hidden\n cld\n leave\n ret\n"
        "hidden: push %rbp\n mov %rsp, %rbp\n call hides\n cld\n leave\n ret\n"
        "hides: push %rax\n call *%rdi\n cld\n pop %rax\n ret\n.popsection");

#else /* the same for AArch64 */

#define ELF_MACHINE 183
#define CALL "\x20\x01\x3f\xd6"
#define AFTER_CALL 24

#define DATA(name, body)                                                                           \
    extern const char(name)[];                                                                     \
    __asm__(".pushsection .rodata\n.balign 4\n.globl " #name "\n" #name ":" body                   \
            "\n.skip 256\n.popsection")
#define ENTER "stp x29, x30, [sp, #-16]!\n mov x29, sp\n"
#define LEAVE "\n mov x9, x29\n mov sp, x9\n ldp x29, x30, [sp], #16\n ret\n"
#define PIECE(name, body) DATA(name, ENTER body LEAVE)

PIECE(calls, "mov x9, x0\n mov x0, x1\n mov x1, x2\n blr x9");
PIECE(jumps, "mov x9, x0\n mov x0, x1\n mov x1, x2\n adr x30, 1f\n br x9\n nop\n 1:");
PIECE(loops, "mov x2, #0xc000\n 1: subs x2, x2, #1\n b.ne 1b\n nop\n nop\n nop\n"
             "mov x2, #0x24000 & 0xffff\n movk x2, #2, lsl #16\n 2: subs x2, x2, #1\n b.ne 2b");
PIECE(sleeps, "sub sp, sp, #32\n mov x1, #0\n mov x8, #101\n svc #0");
PIECE(clobbers, "mov x29, #0\n mov x2, #0x20000\n 1: subs x2, x2, #1\n b.ne 1b\n mov x9, sp\n"
                "mov x29, x9");
DATA(frameless, "mov x2, #0x20000\n 1: mul w0, w0, w0\n subs x2, x2, #1\n b.ne 1b\n ret");

/* Its argument is in the link register. */
#define SWITCHES(size)                                                                             \
    "sub sp, sp, #" #size "\n mov x30, x0\n mov x2, #0x20000\n adr x9, 1f\n"                       \
    "1: subs x2, x2, #1\n b.eq 2f\n br x9\n 2:"
PIECE(switches_aligned, SWITCHES(16));
PIECE(switches_unaligned, SWITCHES(32));

void marked(void (*work)(void));
__asm__(".pushsection .text\n.globl marked\n"
        "marked:" ENTER "mov x2, #2\n stp x2, x2, [sp, #-16]!\n bl hidden" LEAVE "hidden:" ENTER
        "bl hides" LEAVE
        "hides: str x30, [sp, #-16]!\n blr x0\n mov x9, sp\n mov sp, x9\n ldr x30, [sp], #16\n"
        "ret\n.popsection");

#endif

#endif
