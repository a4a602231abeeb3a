/* Hosts whose stacks are small, foreign or wrongly described. Link with -z now: lazy binding needs
 * more stack than these leave. */
#include <limits.h>
#include <setjmp.h>
#include <ucontext.h>

#include "tests/programs/truth/truth.h"

/* Returns the low end of `size` bytes that start at a guard page. */
static char *guarded_stack(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, size + 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory + page, size, PROT_READ | PROT_WRITE) == 0);
    return memory + page;
}

static size_t least_stack_size(void)
{
    return (size_t)sysconf(_SC_THREAD_STACK_MIN); /* 16 KiB on x86-64, and 128 on AArch64 */
}

static void *use_most_and_work(void *unused)
{
    char used[least_stack_size() - 10 * KIB];
    memset(used, 1, sizeof used);
    witness();
    occupy(used);
    return unused;
}

static void minimum_thread_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    size_t size = least_stack_size();
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, size) == 0);
    CHECK(pthread_create(&thread, &attributes, use_most_and_work, NULL) == 0);
    join_thread(thread);
    CHECK(pthread_attr_setstack(&attributes, guarded_stack(size), size) == 0);
    CHECK(pthread_create(&thread, &attributes, use_most_and_work, NULL) == 0);
    join_thread(thread);
}

static char *volatile handler_frame;

static void note_frame(int number)
{
    handler_frame = (char *)__builtin_frame_address(0) - number;
}

static void spin_in_handler(int number)
{
    spin(number * MS);
}

static void use_signal_stack(char *memory, size_t size)
{
    stack_t wanted = {.ss_sp = memory, .ss_size = size}, found;
    CHECK(sigaltstack(&wanted, NULL) == 0 && sigaltstack(NULL, &found) == 0);
    CHECK(found.ss_sp == memory && found.ss_size == size);
}

/* The stack has room for one signal frame and 2 KiB: enough for the host, but not for a tick on top
 * of the host's own handler. */
static void small_signal_stack(void)
{
    stack_t initial;
    CHECK(sigaltstack(NULL, &initial) == 0);
    observe("initial flags", initial.ss_flags);

    char *ample = guarded_stack(64 * KIB);
    use_signal_stack(ample, 64 * KIB);
    set_handler(SIGUSR1, note_frame, SA_ONSTACK);
    CHECK(raise(SIGUSR1) == 0);
    size_t size = (size_t)(ample + 64 * KIB - handler_frame) + 2 * KIB;

    use_signal_stack(guarded_stack(size), size);
    witness();
    set_handler(SIGUSR1, spin_in_handler, SA_ONSTACK);
    for (int i = 0; i < 10; i++)
        CHECK(raise(SIGUSR1) == 0);
    witness();
    report_cpu_account();
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

NAMED void overflow(volatile int levels)
{
    char frame[256] = "";
    if (levels > 0)
        overflow(levels - 1);
    occupy(frame);
}

/* Runtimes catch their own stack overflow like this. */
static void *overflow_and_recover(void *unused)
{
    use_signal_stack(guarded_stack(64 * KIB), 64 * KIB);
    set_handler(SIGSEGV, recover, SA_ONSTACK);
    for (volatile int i = 0; i < 20; i++)
        if (sigsetjmp(recovery, 1) == 0)
            overflow(INT_MAX);
    witness();
    return unused;
}

static void catches_overflow(void)
{
    run_threads(1, overflow_and_recover);
}

static ucontext_t scheduler, fibers[8];

NAMED void fiber_work(int index)
{
    int64_t spent = 0;
    for (int i = 0; i < 20; i++) {
        spent += spin(MS);
        free(keep(malloc(MIB)));
        CHECK(swapcontext(&fibers[index], &scheduler) == 0);
    }
    fact("fiber_work", spent);
}

static void make_fiber(int index, size_t size)
{
    CHECK(getcontext(&fibers[index]) == 0);
    fibers[index].uc_stack = (stack_t){.ss_sp = guarded_stack(size), .ss_size = size};
    fibers[index].uc_link = &scheduler;
    makecontext(&fibers[index], (void (*)(void))fiber_work, 1, index);
}

/* The second set of fibers runs on smaller stacks where the first set's were. */
static void switches_fibers(void)
{
    for (size_t size = 64 * KIB; size >= 32 * KIB; size /= 2) {
        for (int i = 0; i < (int)COUNT(fibers); i++)
            make_fiber(i, size);
        for (size_t turn = 0; turn < 21 * COUNT(fibers); turn++)
            CHECK(swapcontext(&scheduler, &fibers[turn % COUNT(fibers)]) == 0);
        for (size_t i = 0; i < COUNT(fibers); i++)
            CHECK(munmap(fibers[i].uc_stack.ss_sp, size) == 0);
    }
    witness();
}

/* Each of these puts its second argument in the frame pointer, spins for a while, and calls its
 * first. */
typedef void odd_function(void (*callback)(void), uintptr_t junk);
odd_function without_cfi, cfa_in_junk, cfa_far_away, cfa_never_moves, cfa_behind_junk;
extern const char without_cfi_end[];

#ifdef __x86_64__
#define FRAME_POINTER "6" /* its DWARF number */
#define ODD_BODY                                                                                   \
    "push %rbp\n mov %rsi, %rbp\n mov $200000, %ecx\n"                                             \
    "1: dec %ecx\n jnz 1b\n call *%rdi\n pop %rbp\n ret\n"
#else
#define FRAME_POINTER "29"
#define ODD_BODY                                                                                   \
    "stp x29, x30, [sp, #-16]!\n mov x29, x1\n mov x2, #0x30000\n"                                 \
    "1: subs x2, x2, #1\n b.ne 1b\n blr x0\n ldp x29, x30, [sp], #16\n ret\n"
#endif

#define ODD_FUNCTION(name, opening, closing)                                                       \
    __asm__(".pushsection .text\n.globl " #name ", " #name "_end\n.type " #name                    \
            ", @function\n" #name ":\n" opening "\n" ODD_BODY closing "\n" #name                   \
            "_end:\n.size " #name ", . - " #name "\n.popsection")

ODD_FUNCTION(without_cfi, "", "");
ODD_FUNCTION(cfa_in_junk, ".cfi_startproc\n.cfi_def_cfa " FRAME_POINTER ", 16", ".cfi_endproc");
ODD_FUNCTION(cfa_far_away, ".cfi_startproc\n.cfi_def_cfa_offset 0x7000000", ".cfi_endproc");
ODD_FUNCTION(cfa_never_moves, ".cfi_startproc\n.cfi_def_cfa_offset 0", ".cfi_endproc");
/* DW_CFA_def_cfa_expression: DW_OP_bregN 0, DW_OP_deref */
ODD_FUNCTION(cfa_behind_junk,
             ".cfi_startproc\n.cfi_escape 0x0f, 3, 0x70 + " FRAME_POINTER ", 0, 0x06",
             ".cfi_endproc");

NAMED void called_back(void)
{
    free(keep(malloc(MIB)));
    spin(100 * US);
}

static void call_with_junk(odd_function *function)
{
    uintptr_t cycle[2] = {(uintptr_t)cycle, (uintptr_t)function + 1};
    uintptr_t guard = (uintptr_t)guarded_stack(4 * KIB) - 64;
    uintptr_t junk[] = {0, 1, guard, (uintptr_t)cycle, UINTPTR_MAX - 7, UINT64_C(0x7ffffffff000)};
    for (size_t i = 0; i < 30 * COUNT(junk); i++)
        function(called_back, junk[i % COUNT(junk)]);
    fact("called_back", (int64_t)(30 * COUNT(junk) * MIB));
}

static void wrong_cfi(void)
{
    odd_function *all[] = {without_cfi, cfa_in_junk, cfa_far_away, cfa_never_moves,
                           cfa_behind_junk};
    for (size_t i = 0; i < COUNT(all); i++)
        call_with_junk(all[i]);
    witness();
    report_cpu_account();
}

/* The last round's code can be run but, on processors with protection keys, not read. */
static void generated_code(void)
{
    const int protections[] = {PROT_READ | PROT_EXEC, PROT_READ | PROT_EXEC, PROT_EXEC};
    size_t size = (uintptr_t)without_cfi_end - (uintptr_t)without_cfi;
    for (size_t i = 0; i < COUNT(protections); i++) {
        char *code = guarded_stack(4 * KIB);
        memcpy(code, (const void *)without_cfi, size);
        __builtin___clear_cache(code, code + size);
        CHECK(mprotect(code, size, protections[i]) == 0);
        call_with_junk((odd_function *)code);
        CHECK(munmap(code, size) == 0);
    }
    witness();
    report_cpu_account();
}

NAMED void fixed_work(void)
{
    for (long i = 0; i < 200000000; i++)
        __asm__ __volatile__("");
}

NAMED void work_at_depth(int levels)
{
    if (levels > 0)
        work_at_depth(levels - 1);
    else
        fixed_work();
}

/* The work is a count and not a time, so it never ends if ticks take all of the thread's time. */
static void slow_to_walk(void)
{
    work_at_depth(atoi(arguments[2]));
    report_cpu_account();
}

MAIN(SCENARIO(slow_to_walk), SCENARIO(minimum_thread_stack), SCENARIO(small_signal_stack),
     SCENARIO(catches_overflow), SCENARIO(switches_fibers), SCENARIO(wrong_cfi),
     SCENARIO(generated_code))
