/* No instruction here loads the PC from memory, so the way back needs either a free register or
 * rt_sigreturn. `saved` is therefore a signal's context, which the tracer fills in. */
#include <asm/ptrace.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "common/arch/detour_offsets.h"

/* More offsets in struct sr_detour. */
#define GENERAL 376 /* x0 to x30, sp, pc and pstate */
#define VECTOR 656  /* a struct fpsimd_context */

_Static_assert(offsetof(struct sr_detour, result_address) == RESULT_ADDRESS &&
                   offsetof(struct sr_detour, scratch) == SCRATCH &&
                   offsetof(struct sr_detour, words) == WORDS &&
                   offsetof(struct sr_detour, descriptors) == DESCRIPTORS &&
                   offsetof(struct sr_detour, saved) == SAVED &&
                   SAVED + offsetof(ucontext_t, uc_mcontext.regs) == GENERAL &&
                   SAVED + offsetof(ucontext_t, uc_mcontext.__reserved) == VECTOR,
               "the code below has these offsets");
_Static_assert(SR_DETOUR_SAVED_WORDS * sizeof(uint64_t) == sizeof(ucontext_t), "all of it");

#define MAPPING_SIZE 0x80000
#define SIGINFO_SIZE 128 /* it comes before the context in a signal's frame, and is not read */

/* clang-format off */
#define CALL(number) "  mov x8, #" SR_NUMBER(number) "\n  svc #0\n"
#define SET_MASK(how, offset)                                                                      \
    "  mov x0, #" SR_NUMBER(how) "\n  add x1, sp, #" SR_NUMBER(offset) "\n  mov x2, #0\n"          \
    "  mov x3, #8\n" CALL(SYS_rt_sigprocmask)
#define REGISTER(number) "[sp, #" SR_NUMBER(GENERAL) "+8*" #number "]\n"

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "sr_detour_start:\n"
        "  str x7, " REGISTER(7) /* at a call's stop, a tracer can neither read nor write it */
        "  mov x19, sp\n"
        SET_MASK(SIG_BLOCK, BLOCKED)

        "  mov x1, #" SR_NUMBER(MAPPING_SIZE) "\n"
        "  mov x2, #" SR_NUMBER((PROT_READ | PROT_WRITE)) "\n"
        "  mov x3, #" SR_NUMBER((MAP_PRIVATE | MAP_ANONYMOUS)) "\n"
        "  orr x3, x3, #" SR_NUMBER(MAP_STACK) "\n"
        "  mov x4, #-1\n"
        "  mov x5, #0\n"
        CALL(SYS_mmap)
        "  tbnz x0, #63, 7f\n"
        "  str x0, [x19, #" SR_NUMBER(SCRATCH) "]\n"
        "  add sp, x0, x1\n"
        "  mov x29, #0\n"
        "  msr fpcr, xzr\n"

        "2:" CALL(SYS_getpid)
        "sr_detour_ready:\n"
        "  ldr x20, [x19]\n"
        "  cbz x20, 3f\n"
        "  str xzr, [x19]\n"
        "  ldp x0, x1, [x19, #" SR_NUMBER(ARGUMENTS) "]\n"
        "  ldp x2, x3, [x19, #" SR_NUMBER(ARGUMENTS) "+16]\n"
        "  ldp x4, x5, [x19, #" SR_NUMBER(ARGUMENTS) "+32]\n"
        "  blr x20\n"
        "  ldr x1, [x19, #" SR_NUMBER(RESULT_ADDRESS) "]\n"
        "  str x0, [x1]\n"
        "  b 2b\n"

        "3:add x0, x19, x20, lsl #2\n"
        "  ldr w0, [x0, #" SR_NUMBER(DESCRIPTORS) "]\n"
        CALL(SYS_close)
        "  add x20, x20, #1\n"
        "  tbz x20, #2, 3b\n"

        "  ldr w0, [x19, #" SR_NUMBER(LOCK_FAILURE) "]\n"
        "  cbnz w0, 4f\n"
        "  ldp x1, x0, [x19, #" SR_NUMBER(UNLOCK) "]\n"
        "  blr x1\n"

        "4:mov sp, x19\n"
        "  add x2, sp, #48\n"
        "5:ldp x0, x1, [x19, #" SR_NUMBER(WORDS) "]\n"
        "  cbz x0, 6f\n"
        "  str w1, [x0]\n"
        "6:add x19, x19, #16\n"
        "  cmp x19, x2\n"
        "  b.lo 5b\n"

        "  ldr x0, [sp, #" SR_NUMBER(SCRATCH) "]\n"
        "  mov x1, #" SR_NUMBER(MAPPING_SIZE) "\n"
        CALL(SYS_munmap)

        "7:add x0, sp, #" SR_NUMBER(VECTOR) "+16\n"
        "  ldp w1, w2, [x0, #-8]\n"
        "  msr fpsr, x1\n"
        "  msr fpcr, x2\n"
        "  .irp range, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, v16.2d-v19.2d, "
        "v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d\n"
        "  ld1 {\\range}, [x0], #64\n"
        "  .endr\n"

        /* If the tracer ends the thread's own call here, the kernel restarts it with this x0. */
        "  ldr x0, " REGISTER(0)
        "  ldr x7, " REGISTER(7)
        CALL(SYS_getpid)
        "sr_detour_done:\n"
        "  ldr x0, [sp, #" SR_NUMBER(SAVED) "]\n"
        "  cbnz x0, 8f\n"
        "  add sp, sp, #" SR_NUMBER(SAVED) "-" SR_NUMBER(SIGINFO_SIZE) "\n"
        CALL(SYS_rt_sigreturn)

        /* That would make the kernel forget how to resume a sleep. But restart_syscall has no
         * arguments, so x0 is free. */
        "8:" SET_MASK(SIG_SETMASK, OWN_MASK)
        "  add x0, sp, #" SR_NUMBER(GENERAL) "\n"
        "  ldr x1, [x0, #8*33]\n"
        "  msr nzcv, x1\n"
        "  ldp x1, x2, [x0, #8]!\n"
        "  .irp pair, \"x3,x4\", \"x5,x6\", \"x7,x8\", \"x9,x10\", \"x11,x12\", \"x13,x14\", "
        "\"x15,x16\", \"x17,x18\", \"x19,x20\", \"x21,x22\", \"x23,x24\", \"x25,x26\", "
        "\"x27,x28\", \"x29,x30\"\n"
        "  ldp \\pair, [x0, #16]!\n"
        "  .endr\n"
        "  ldp x8, x0, [x0, #16]\n"
        "  mov sp, x8\n"
        "  mov x8, #" SR_NUMBER(SYS_restart_syscall) "\n"
        "  ret x0\n" /* which needs no landing pad */
        "sr_detour_end:\n"
        ".globl sr_detour_start, sr_detour_ready, sr_detour_done, sr_detour_end\n"
        ".hidden sr_detour_start, sr_detour_ready, sr_detour_done, sr_detour_end\n"
        ".popsection");
/* clang-format on */

enum {
    CALL_NUMBER = 8, /* the register */
    /* Of ptrace's, which not all C libraries and kernel headers have. */
    GET_REGISTER_SET = 0x4204,
    STREAMING_SET = 0x40b,
    MATRIX_SET = 0x40c,
    GUARDED_STACK_SET = 0x410,
    BRANCH_TYPE = 3 << 10, /* in pstate */
};

struct sr_stopped_call sr_stopped_call(const struct user_regs_struct *registers)
{
    const unsigned long long *x = registers->regs;
    return sr_call_that_ended((int)x[CALL_NUMBER], (long)x[0],
                              (const uint64_t[6]){0, x[1], x[2], x[3], x[4], x[5]});
}

static void set_arguments(struct user_regs_struct *registers, const struct sr_stopped_call *call)
{
    memcpy(registers->regs, call->arguments, sizeof call->arguments);
}

void sr_stopped_call_repeat(struct user_regs_struct *registers, const struct sr_stopped_call *call)
{
    set_arguments(registers, call);
    registers->regs[0] = (uint64_t)-SR_ERESTARTNOHAND;
}

void sr_stopped_call_rewind(struct user_regs_struct *registers, const struct sr_stopped_call *call)
{
    set_arguments(registers, call);
    registers->pc -= SR_SYSCALL_SIZE;
}

struct sr_registers sr_stopped_registers(const struct user_regs_struct *registers)
{
    struct sr_registers all = {.known = SR_ALL_REGISTERS};
    memcpy(all.value, registers, sizeof all.value);
    return all;
}

/* False if the processor has none. */
static bool read_set(pid_t tid, long set, void *bytes, size_t size)
{
    return syscall(SYS_ptrace, GET_REGISTER_SET, tid, set, &(struct iovec){bytes, size}) == 0;
}

/* In quadwords; 0 unless there is more in them than the plain vector registers show. */
static unsigned scalable_length(pid_t tid, long set)
{
    struct user_sve_header header;
    return read_set(tid, set, &header, sizeof header) && (header.flags & SVE_PT_REGS_SVE)
               ? sve_vq_from_vl(header.vl)
               : 0;
}

const char *sr_detour_obstacle(pid_t tid)
{
    uint64_t guarding = 0;
    struct user_sve_header matrix = {0}; /* that of ZA is alike */
    read_set(tid, GUARDED_STACK_SET, &guarding, sizeof guarding);
    read_set(tid, MATRIX_SET, &matrix, sizeof matrix);
    if (guarding & 1)
        return "on a guarded control stack, which forbids a detour";
    if (matrix.size > sizeof matrix || scalable_length(tid, STREAMING_SET))
        return "using SME";
    if (SVE_SIG_CONTEXT_SIZE(scalable_length(tid, NT_ARM_SVE)) + sizeof(struct fpsimd_context) +
            2 * sizeof(struct sve_context) >
        sizeof((mcontext_t *)NULL)->__reserved)
        return "using SVE registers of more than 512 bits";
    return NULL;
}

/* Every system call forgets these, so only rt_sigreturn can bring them back. Returns their size. */
static size_t save_scalable(pid_t tid, struct sve_context *record)
{
    _Static_assert(SVE_PT_SVE_OFFSET == SVE_SIG_REGS_OFFSET, "only the headers differ");
    unsigned length = scalable_length(tid, NT_ARM_SVE);
    size_t size = (SVE_SIG_CONTEXT_SIZE(length) + 15) & ~(size_t)15;
    if (!length || !read_set(tid, NT_ARM_SVE, record, size))
        return 0;
    *record =
        (struct sve_context){{SVE_MAGIC, (uint32_t)size}, .vl = (uint16_t)sve_vl_from_vq(length)};
    return size;
}

/* Returns the end of the records. */
static uint8_t *save_vectors(pid_t tid, bool is_in_call, uint8_t *at)
{
    struct user_fpsimd_struct plain = {0};
    read_set(tid, NT_PRFPREG, &plain, sizeof plain);
    struct fpsimd_context record = {
        {FPSIMD_MAGIC, sizeof record}, .fpsr = plain.fpsr, .fpcr = plain.fpcr};
    memcpy(record.vregs, plain.vregs, sizeof record.vregs);
    at = mempcpy(at, &record, sizeof record);
    at += is_in_call ? 0 : save_scalable(tid, (struct sve_context *)at);
    return at + 16; /* an empty one is the last */
}

uint64_t sr_detour_prepare(struct sr_detour *detour, pid_t tid, struct user_regs_struct *registers,
                           const struct sr_stopped_call *call, uint64_t code)
{
    struct user_regs_struct back = *registers;
    bool resumes = call->number >= 0 && !call->has_failed;
    if (resumes)
        sr_stopped_call_rewind(&back, call);
    /* The kernel reads no uc_flags, and ignores a signal stack whose flags are invalid. */
    ucontext_t context = {.uc_flags = resumes && call->continues, .uc_stack = {.ss_flags = -1}};
    memcpy(&context.uc_sigmask, &detour->own_mask, sizeof detour->own_mask);
    memcpy(context.uc_mcontext.regs, &back, sizeof back);
    uint8_t *end = save_vectors(tid, call->number >= 0, context.uc_mcontext.__reserved);
    memcpy(detour->saved, &context, sizeof context);

    registers->regs[0] = 0; /* or the kernel would restart the call at the new PC */
    registers->pstate &= ~(uint64_t)BRANCH_TYPE;
    registers->pc = code;
    return registers->sp = (registers->sp - SAVED - (size_t)(end - (uint8_t *)&context)) & -16ull;
}
