#include <sys/mman.h>
#include <sys/platform/x86.h>

#include "common/arch/arch.h"
#include "common/arch/detour_offsets.h"

_Static_assert(offsetof(struct sr_detour, result_address) == RESULT_ADDRESS &&
                   offsetof(struct sr_detour, scratch) == SCRATCH &&
                   offsetof(struct sr_detour, words) == WORDS &&
                   offsetof(struct sr_detour, descriptors) == DESCRIPTORS &&
                   offsetof(struct sr_detour, saved) == SAVED,
               "the code below has these offsets");

/* The words of `saved`. The general registers are in the kernel's order, r15 to rdi. */
enum {
    SAVED_CONTROL, /* the components for xsave, or 0; and above them a default MXCSR */
    SAVED_GENERAL,
    SAVED_FLAGS = SAVED_GENERAL + 15,
    SAVED_PC,
};

_Static_assert(SAVED_PC + 1 == SR_DETOUR_SAVED_WORDS, "the return address is last");

#define VECTOR_COMPONENTS                                                                          \
    0x800ff /* x87 to AVX-512, and APX. No library call touches AMX tiles.                         \
             */
#define DEFAULT_MXCSR UINT64_C(0x1f80)
#define MAPPING_SIZE 0x80000
#define STACK_TOP 0x7c000 /* the vector registers are kept above it */

/* It ends without rt_sigreturn, which would make the kernel forget how to resume a sleep. */
/* clang-format off */
__asm__(".pushsection .rodata\n"
        "sr_detour_start:\n"
        "  mov %rsp, %rbx\n"
        "  cld\n"
        "  xor %edi, %edi\n" /* SIG_BLOCK */
        "  lea " SR_NUMBER(BLOCKED) "(%rbx), %rsi\n"
        "  xor %edx, %edx\n"
        "  mov $8, %r10d\n"
        "  mov $" SR_NUMBER(SYS_rt_sigprocmask) ", %eax\n"
        "  syscall\n"

        "  mov $" SR_NUMBER(MAPPING_SIZE) ", %esi\n"
        "  mov $" SR_NUMBER(PROT_READ | PROT_WRITE) ", %edx\n"
        "  mov $" SR_NUMBER(MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK) ", %r10d\n"
        "  or $-1, %r8\n"
        "  xor %r9d, %r9d\n"
        "  mov $" SR_NUMBER(SYS_mmap) ", %eax\n"
        "  syscall\n"
        "  test %rax, %rax\n"
        "  js 9f\n"
        "  mov %rax, " SR_NUMBER(SCRATCH) "(%rbx)\n"
        "  lea " SR_NUMBER(STACK_TOP) "(%rax), %rsp\n"

        "  fxsave64 (%rsp)\n"
        "  mov " SR_NUMBER(SAVED) "(%rbx), %eax\n"
        "  xor %edx, %edx\n"
        "  test %eax, %eax\n"
        "  jz 1f\n"
        "  xsave64 (%rsp)\n"
        "1:fninit\n"
        "  ldmxcsr " SR_NUMBER(SAVED) "+4(%rbx)\n"

        "2:mov $" SR_NUMBER(SYS_getpid) ", %eax\n"
        "  syscall\n"
        "sr_detour_ready:\n"
        "  xor %eax, %eax\n"
        "  xor %ebp, %ebp\n"
        "  xchg %rbp, (%rbx)\n"
        "  test %rbp, %rbp\n"
        "  jz 3f\n"
        "  mov " SR_NUMBER(ARGUMENTS) "(%rbx), %rdi\n"
        "  mov " SR_NUMBER(ARGUMENTS) "+8(%rbx), %rsi\n"
        "  mov " SR_NUMBER(ARGUMENTS) "+16(%rbx), %rdx\n"
        "  mov " SR_NUMBER(ARGUMENTS) "+24(%rbx), %rcx\n"
        "  mov " SR_NUMBER(ARGUMENTS) "+32(%rbx), %r8\n"
        "  mov " SR_NUMBER(ARGUMENTS) "+40(%rbx), %r9\n"
        "  call *%rbp\n"
        "  mov " SR_NUMBER(RESULT_ADDRESS) "(%rbx), %rdx\n"
        "  mov %rax, (%rdx)\n"
        "  jmp 2b\n"

        "3:mov " SR_NUMBER(DESCRIPTORS) "(%rbx,%rbp,4), %edi\n"
        "  mov $" SR_NUMBER(SYS_close) ", %eax\n"
        "  syscall\n"
        "  inc %ebp\n"
        "  cmp $4, %ebp\n"
        "  jb 3b\n"

        "  cmpl $0, " SR_NUMBER(LOCK_FAILURE) "(%rbx)\n"
        "  jne 4f\n"
        "  mov " SR_NUMBER(LOCK) "(%rbx), %rdi\n"
        "  call *" SR_NUMBER(UNLOCK) "(%rbx)\n"

        "4:xor %ecx, %ecx\n"
        "5:mov " SR_NUMBER(WORDS) "(%rbx,%rcx), %rdx\n"
        "  test %rdx, %rdx\n"
        "  jz 6f\n"
        "  mov " SR_NUMBER(WORDS) "+8(%rbx,%rcx), %eax\n"
        "  mov %eax, (%rdx)\n"
        "6:add $16, %ecx\n"
        "  cmp $48, %ecx\n"
        "  jb 5b\n"

        "  fxrstor64 (%rsp)\n"
        "  mov " SR_NUMBER(SAVED) "(%rbx), %eax\n"
        "  xor %edx, %edx\n"
        "  test %eax, %eax\n"
        "  jz 7f\n"
        "  xrstor64 (%rsp)\n"
        "7:mov %rbx, %rsp\n"
        "  mov " SR_NUMBER(SCRATCH) "(%rbx), %rdi\n"
        "  mov $" SR_NUMBER(MAPPING_SIZE) ", %esi\n"
        "  mov $" SR_NUMBER(SYS_munmap) ", %eax\n"
        "  syscall\n"

        "9:mov $2, %edi\n" /* SIG_SETMASK */
        "  lea " SR_NUMBER(OWN_MASK) "(%rbx), %rsi\n"
        "  xor %edx, %edx\n"
        "  mov $8, %r10d\n"
        "  mov $" SR_NUMBER(SYS_rt_sigprocmask) ", %eax\n"
        "  syscall\n"
        "sr_detour_done:\n"
        "  lea " SR_NUMBER(SAVED) "+8(%rbx), %rsp\n"
        "  .irp name, r15,r14,r13,r12,rbp,rbx,r11,r10,r9,r8,rax,rcx,rdx,rsi,rdi\n"
        "  pop %\\name\n"
        "  .endr\n"
        "  popfq\n"
        "  ret $128\n" /* over the red zone */
        "sr_detour_end:\n"
        ".globl sr_detour_start, sr_detour_ready, sr_detour_done, sr_detour_end\n"
        ".hidden sr_detour_start, sr_detour_ready, sr_detour_done, sr_detour_end\n"
        ".popsection");
/* clang-format on */

struct sr_stopped_call sr_stopped_call(const struct user_regs_struct *r)
{
    return sr_call_that_ended((long)r->orig_rax, (long)r->orig_rax < 0 ? 0 : (long)r->rax,
                              (const uint64_t[6]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9});
}

static void set_arguments(struct user_regs_struct *registers, const struct sr_stopped_call *call)
{
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
    registers->r10 = call->arguments[3];
    registers->r8 = call->arguments[4];
    registers->r9 = call->arguments[5];
}

void sr_stopped_call_repeat(struct user_regs_struct *registers, const struct sr_stopped_call *call)
{
    set_arguments(registers, call);
    registers->rax = (uint64_t)-SR_ERESTARTNOHAND;
}

void sr_stopped_call_rewind(struct user_regs_struct *registers, const struct sr_stopped_call *call)
{
    set_arguments(registers, call);
    registers->rax = (uint64_t)(call->continues ? SYS_restart_syscall : call->number);
    registers->rip -= SR_SYSCALL_SIZE;
}

struct sr_registers sr_stopped_registers(const struct user_regs_struct *r)
{
    return (struct sr_registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                                  r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
                                  r->rip},
                                 SR_ALL_REGISTERS};
}

const char *sr_detour_obstacle(pid_t tid)
{
    (void)tid;
    return NULL;
}

uint64_t sr_detour_prepare(struct sr_detour *detour, pid_t tid, struct user_regs_struct *registers,
                           const struct sr_stopped_call *call, uint64_t code)
{
    (void)tid;
    struct user_regs_struct back = *registers;
    if (call->number >= 0 && !call->has_failed)
        sr_stopped_call_rewind(&back, call);
    detour->saved[SAVED_CONTROL] =
        DEFAULT_MXCSR << 32 | (CPU_FEATURE_PRESENT(OSXSAVE) ? VECTOR_COMPONENTS : 0);
    memcpy(&detour->saved[SAVED_GENERAL], &back, offsetof(struct user_regs_struct, orig_rax));
    detour->saved[SAVED_FLAGS] = back.eflags;
    detour->saved[SAVED_PC] = back.rip;

    registers->orig_rax = (uint64_t)-1; /* or the kernel would restart the call at the new PC */
    registers->rip = code;
    return registers->rsp -= SR_RED_ZONE + sizeof *detour;
}
