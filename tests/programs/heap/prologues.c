/* Reads the addresses of this program's own functions, as nm gives them. It runs the instructions
 * of each that can be taken back, once plainly, and once with taking them back and running them
 * again. It prints those for which the outcomes differ, and then how many instructions it has
 * compared. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#ifdef __x86_64__
#include "common/arch/x86_64/assembly.c"    // NOLINT(bugprone-suspicious-include)
#include "common/arch/x86_64/instruction.c" // NOLINT(bugprone-suspicious-include)
#include "common/arch/x86_64/prologue.c"    // NOLINT(bugprone-suspicious-include)
#define STACK_POINTER RSP
#else
#include "common/arch/aarch64/assembly.c"    // NOLINT(bugprone-suspicious-include)
#include "common/arch/aarch64/instruction.c" // NOLINT(bugprone-suspicious-include)
#include "common/arch/aarch64/prologue.c"    // NOLINT(bugprone-suspicious-include)
#define STACK_POINTER SR_SP
#endif

enum {
    MOST = 32,
    MOST_MOVED = 4 * MOST,
    MOST_BYTES = 15 * MOST,
    WORDS = 1 << 13,
};

struct state {
    uint64_t registers[32];
    _Alignas(16) uint64_t stack[WORDS];
};

__attribute__((used)) static struct state state;
__attribute__((used)) static uint64_t own_sp;
__attribute__((used)) static _Alignas(SR_LARGEST_PAGE) uint8_t code[SR_LARGEST_PAGE];
static uint64_t pointers[WORDS];
static sigjmp_buf fault;

void run_code(void), leave_code(void);

/* clang-format off */
#ifdef __x86_64__
#define EACH_REGISTER(line)                                                                        \
    "n = 0\n.irp r,rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n" line "\nn = n + 8\n.endr\n"
__asm__(".pushsection .text\n"
        "run_code: .irp r,rbx,rbp,r12,r13,r14,r15\n push %\\r\n .endr\n mov %rsp, own_sp(%rip)\n"
        EACH_REGISTER("mov state+n(%rip), %\\r") "jmp code\n"
        "leave_code:\n" EACH_REGISTER("mov %\\r, state+n(%rip)")
        "mov own_sp(%rip), %rsp\n .irp r,r15,r14,r13,r12,rbp,rbx\n pop %\\r\n .endr\n ret\n"
        ".popsection");
#else
#define EACH(list, line) ".irp n," list "\n" line "\n.endr\n"
#define PRESERVED "19,20,21,22,23,24,25,26,27,28,29,30"
#define OTHERS "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18," PRESERVED
#define ADDRESS(name) "adrp x0, " name "\n add x0, x0, :lo12:" name "\n"
__asm__(".pushsection .text\n"
        ".globl run_code, leave_code\n" /* the linker gives no local label an entry in the GOT */
        "run_code:\n" EACH(PRESERVED, "str x\\n, [sp, #-16]!") ADDRESS("own_sp") "mov x1, sp\n str x1, [x0]\n"
        ADDRESS("state") "ldr x1, [x0, #8*31]\n mov sp, x1\n" EACH(OTHERS, "ldr x\\n, [x0, #8*\\n]")
        "ldr x0, [x0]\n b code\n"
        "leave_code: str x0, [sp, #-16]\n" ADDRESS("state") EACH(OTHERS, "str x\\n, [x0, #8*\\n]")
        "mov x1, sp\n str x1, [x0, #8*31]\n" ADDRESS("own_sp") "ldr x1, [x0]\n mov sp, x1\n"
        EACH("30,29,28,27,26,25,24,23,22,21,20,19", "ldr x\\n, [sp], #16") "ret\n"
        ".popsection");
#endif
/* clang-format on */

static void on_fault(int number)
{
    siglongjmp(fault, number);
}

/* False if the instructions read memory that is not there. */
static bool run(const struct sr_instruction *instructions, size_t count,
                const struct sr_prologue *undone)
{
    struct sr_moved moved[MOST_MOVED];
    struct sr_assembly assembly = {code, code + sizeof code, moved, moved + MOST_MOVED};
    for (size_t i = 0; undone && i < count; i++)
        sr_assemble_moved(&assembly, &instructions[i]);
    if (undone)
        sr_assemble_undoing(&assembly, undone);
    for (size_t i = 0; i < count; i++)
        sr_assemble_moved(&assembly, &instructions[i]);
    sr_assemble_jump(&assembly, (uint64_t)leave_code);
    __builtin___clear_cache((char *)code, (char *)assembly.at);
    memset(&state, 0, sizeof state);
    for (size_t i = 0; i < SR_PC; i++)
        state.registers[i] = (uint64_t)&pointers[WORDS / 2 + 3 * i];
    state.registers[STACK_POINTER] = (uint64_t)&state.stack[WORDS - 64];
    if (assembly.failed || sigsetjmp(fault, true))
        return false;
    run_code();
    return true;
}

int main(void)
{
    static char signal_stack[1 << 16];
    static struct state plain;
    sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    if (mprotect(code, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return 1;
    for (size_t i = 0; i < WORDS; i++)
        pointers[i] = (uint64_t)&pointers[i * 7 % WORDS];
    size_t compared = 0;
    char name[256];
    for (uint64_t address; scanf("%lx %255s", &address, name) == 2;) {
        struct sr_section text = {(const uint8_t *)address, MOST_BYTES, address};
        struct sr_instruction instructions[MOST];
        struct sr_prologue prologue = {0};
        for (size_t count = 1; count <= MOST; address = instructions[count++ - 1].end) {
            if (!sr_instruction_decode(&text, address, &instructions[count - 1]) ||
                !sr_prologue_pass(&prologue, &instructions[count - 1]) ||
                !run(instructions, count, NULL))
                break;
            plain = state;
            if (!run(instructions, count, &prologue) || memcmp(&plain, &state, sizeof state) != 0)
                printf("%s after %zu\n", name, count);
            compared++;
        }
    }
    printf("%zu\n", compared);
    return 0;
}
