/* Walks of this process, against the return addresses that the walked functions note themselves. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <alloca.h>
#include <cmocka.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/unwind/walker.h"

#define SEPARATE __attribute__((noinline))
#define RETURN_ADDRESS ((uint64_t)__builtin_return_address(0))

enum {
    PAGE = 4096,
    LONGEST_PATH = 400
};

struct run {
    struct sr_walker *walker;
    struct sr_trace trace;
    uint8_t path[LONGEST_PATH];
    unsigned length;
    uint64_t truth[LONGEST_PATH + 1]; /* leaf first */
    unsigned seed, wrong;
};

static struct run *create_run(unsigned seed)
{
    struct run *run = calloc(1, sizeof *run);
    run->walker = aligned_alloc(64, (sr_walker_size() + 63) / 64 * 64);
    run->trace.frames = calloc(REEL_MAX_DEPTH, sizeof *run->trace.frames);
    run->trace.capacity = REEL_MAX_DEPTH;
    run->seed = seed;
    sr_walker_init(run->walker);
    return run;
}

static void destroy_run(struct run *run)
{
    free(run->trace.frames);
    free(run->walker);
    free(run);
}

SEPARATE static void walk_here(struct run *run)
{
    struct sr_caller caller = SR_CALLER();
    sr_unwind_caller(run->walker, &caller, &run->trace);
    run->truth[0] = caller.pc;
}

typedef void link_function(struct run *run, unsigned left);
static link_function *const links[8];

/* Frames of equal and of different sizes, and some whose size varies with the path. */
#define LINK(name, size)                                                                           \
    SEPARATE static void name(struct run *run, unsigned left)                                      \
    {                                                                                              \
        volatile char *bytes = alloca(size);                                                       \
        bytes[0] = __LINE__ % 128;                                                                 \
        run->truth[left + 1] = RETURN_ADDRESS;                                                     \
        if (left)                                                                                  \
            links[run->path[left - 1] % 8](run, left - 1);                                         \
        else                                                                                       \
            walk_here(run);                                                                        \
        bytes[0] = 0;                                                                              \
    }
LINK(small, 16)
LINK(also_small, 16)
LINK(medium, 48)
LINK(large, 5000)
LINK(varying, 16 + 16 * (size_t)(run->path[left] / 8))
LINK(also_varying, 64 - 16 * (size_t)(run->path[left] / 8))
static link_function *const links[8] = {small,   also_small,   medium,  large,
                                        varying, also_varying, varying, also_varying};

static void follow_path(struct run *run)
{
    small(run, run->length);
    size_t known = run->length + 2;
    run->wrong += run->trace.ending != REEL_ENDING_ROOT || run->trace.depth <= known ||
                  memcmp(run->trace.frames, run->truth, known * sizeof *run->truth) != 0;
}

/* Small changes leave most of the previous walk's words in place, to mislead the memo. */
static void follow_changing_paths(struct run *run, unsigned length, unsigned rounds)
{
    run->length = length;
    for (unsigned round = 0; round < rounds; round++) {
        for (int changes = rand_r(&run->seed) % 3; changes > 0; changes--)
            run->path[(unsigned)rand_r(&run->seed) % length] = (uint8_t)(rand_r(&run->seed) % 32);
        follow_path(run);
    }
}

static void *follow_many_paths(void *argument)
{
    struct run *run = argument;
    sr_walker_init(run->walker);
    follow_changing_paths(run, 3, 20000);
    follow_changing_paths(run, 12, 20000);
    for (unsigned length = SR_MEMO_FRAMES - 12; length < SR_MEMO_FRAMES + 3; length++)
        follow_changing_paths(run, length, 30);
    return NULL;
}

static void walks_are_exact_on_all_threads_while_recordings_restart(void **state)
{
    (void)state;
    struct run *runs[3] = {create_run(1), create_run(2), create_run(3)};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, follow_many_paths, runs[i]), 0);
    for (int i = 0; i < 300; i++) {
        sr_unwind_init(NULL);
        follow_changing_paths(runs[2], 8, 20);
    }
    follow_many_paths(runs[2]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(runs[i]->wrong, 0);
        assert_true(runs[i]->walker->memo.count > 0); /* the thread's stack was recognized */
        destroy_run(runs[i]);
    }
}

SEPARATE static void recurse(struct run *run, unsigned left)
{
    if (left)
        recurse(run, left - 1);
    else
        walk_here(run);
    __asm__ volatile("");
}

static void a_stack_is_cut_only_if_frames_remain(void **state)
{
    (void)state;
    struct run *run = create_run(0);
    recurse(run, 0);
    uint32_t base = run->trace.depth;
    const uint32_t capacities[] = {base + 1, SR_MEMO_FRAMES, SR_MEMO_FRAMES + 1, REEL_MAX_DEPTH};
    for (size_t i = 0; i < sizeof capacities / sizeof *capacities; i++) {
        run->trace.capacity = capacities[i];
        for (uint32_t depth = capacities[i] - 1; depth <= capacities[i] + 1; depth++) {
            for (int again = 0; again < 2; again++) {
                recurse(run, depth - base);
                bool fits = depth <= capacities[i];
                assert_int_equal(run->trace.depth, fits ? depth : capacities[i]);
                assert_int_equal(run->trace.ending, fits ? REEL_ENDING_ROOT : REEL_ENDING_DEPTH);
            }
        }
    }
    destroy_run(run);
}

/* Calls `function(run)` from a frame that only rbx, or x19, leads out of. */
void call_from_rbx_frame(struct run *run, void (*function)(struct run *));
#ifdef __x86_64__
__asm__(".pushsection .text; call_from_rbx_frame: .cfi_startproc\n"
        "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16\n"
        "mov %rsp, %rbx; .cfi_def_cfa_register rbx\n"
        "and $-256, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx; .cfi_def_cfa rsp, 8\n"
        "ret; .cfi_endproc; .popsection");
#else
__asm__(".pushsection .text; .globl call_from_rbx_frame; call_from_rbx_frame: .cfi_startproc\n"
        "stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16\n"
        ".cfi_offset x30, -8; mov x19, sp; .cfi_def_cfa_register x19\n"
        "and sp, x19, #-256; blr x1; mov sp, x19; ldp x19, x30, [sp], #16\n"
        "ret; .cfi_endproc; .popsection");
#endif

/* The same with a frame pointer but no table, and an instruction that cannot be read past. */
void call_without_table(struct run *run, void (*function)(struct run *));
#ifdef __x86_64__
__asm__(".pushsection .text; call_without_table:\n"
        "push %rbp; mov %rsp, %rbp; call *%rsi; mov %rbp, %rsp; pop %rbp; ret; .popsection");
#else
__asm__(".pushsection .text; .globl call_without_table; call_without_table:\n"
        "stp x29, x30, [sp, #-48]!; mov x29, sp; blr x1; mov x2, sp; mov sp, x2\n"
        "ldp x29, x30, [sp], #48; ret; .popsection");
#endif

static void other_registers_are_recovered_and_guesses_marked(void **state)
{
    (void)state;
    struct run *run = create_run(0);
    walk_here(run);
    uint32_t depth = run->trace.depth;
    uint64_t outer = run->trace.frames[1];

    call_from_rbx_frame(run, walk_here);
    assert_int_equal(run->trace.ending, REEL_ENDING_ROOT);
    assert_int_equal(run->trace.depth, depth + 1);
    assert_int_equal(run->trace.frames[2], outer);

    call_without_table(run, walk_here);
    assert_int_equal(run->trace.ending, REEL_ENDING_UNWIND);
    assert_int_equal(run->trace.depth, depth + 1);
    assert_int_equal(run->trace.frames[2], outer);
    destroy_run(run);
}

/* The same with the return address moved to the bottom of the frame, as a link register may be. */
void call_from_moved_return(struct run *run, void (*function)(struct run *));
#ifdef __x86_64__
__asm__(".pushsection .text; call_from_moved_return: .cfi_startproc\n"
        "sub $16, %rsp; .cfi_def_cfa_offset 24\n"
        "push 16(%rsp); .cfi_def_cfa_offset 32; .cfi_offset rip, -32\n"
        "movq $0, 24(%rsp); call *%rsi\n"
        "pop %rax; add $16, %rsp; mov %rax, (%rsp); .cfi_def_cfa_offset 8; .cfi_offset rip, -8\n"
        "ret; .cfi_endproc; .popsection");
#else
__asm__(
    ".pushsection .text; .globl call_from_moved_return; call_from_moved_return: .cfi_startproc\n"
    "str x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x30, -32\n"
    "blr x1; ldr x30, [sp], #32; ret; .cfi_endproc; .popsection");
#endif

static void a_moved_return_address_is_found_in_each_walk(void **state)
{
    (void)state;
    struct run *run = create_run(0);
    walk_here(run);
    uint32_t depth = run->trace.depth;
    for (int walk = 0; walk < 3; walk++) {
        call_from_moved_return(run, walk_here);
        assert_int_equal(run->trace.ending, REEL_ENDING_ROOT);
        assert_int_equal(run->trace.depth, depth + 1);
        assert_int_equal(run->trace.frames[2], RETURN_ADDRESS);
        /* With a link register such a frame is the usual one, and must not leave the quick walk. */
        assert_int_equal(run->walker->memo.count == depth, SR_CALL_PUSHES == 0);
    }
    destroy_run(run);
}

static struct run *fiber_run;

static void run_fiber(void)
{
    follow_changing_paths(fiber_run, 10, 20);
}

static void fibers_have_roots_and_may_be_unmapped(void **state)
{
    (void)state;
    enum {
        SIZE = 64 * PAGE
    };
    struct run *run = fiber_run = create_run(4);
    for (int round = 0; round < 3; round++) {
        char *stack = mmap(NULL, SIZE + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(stack + PAGE, SIZE, PROT_READ | PROT_WRITE), 0);
        ucontext_t fiber, back;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = stack + PAGE, .ss_size = SIZE};
        fiber.uc_link = &back;
        makecontext(&fiber, run_fiber, 0);
        swapcontext(&back, &fiber);
        assert_int_equal(run->wrong, 0);
        assert_true(run->trace.frames[run->trace.depth - 1] & SR_FRAME_EXACT);

        munmap(stack, SIZE + 2 * PAGE);
        struct sr_caller gone = {run->truth[0], (uint64_t)stack + SIZE - 512,
                                 (uint64_t)stack + SIZE};
        sr_unwind_caller(run->walker, &gone, &run->trace);
        assert_int_equal(run->trace.ending, REEL_ENDING_UNWIND);
    }
    destroy_run(run);
}

static uint64_t junk_word(struct run *run, const uint64_t *stack)
{
    uint64_t random = (uint64_t)rand_r(&run->seed);
    switch (rand_r(&run->seed) % 8) {
    case 0:
        return random * random * random;
    case 1:
        return (uint64_t)qsort + random % 600000;
    case 2:
        return (uint64_t)&random + random % 8192 * 8;
    case 3:
    case 4:
        return (uint64_t)stack - PAGE + random % (4 * PAGE / 4) * 4;
    default:
        return run->truth[random % 12];
    }
}

static void junk_between_guard_pages_harms_nothing(void **state)
{
    (void)state;
    enum {
        WORDS = 2 * PAGE / 8
    };
    struct run *run = create_run(5);
    follow_changing_paths(run, 10, 100);
    char *pages = mmap(NULL, 4 * (size_t)PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t *stack = (uint64_t *)(pages + PAGE), frames = 0;
    assert_int_equal(mprotect(stack, 8 * (size_t)WORDS, PROT_READ | PROT_WRITE), 0);
    errno = EDOM;
    for (int round = 0; round < 40000; round++) {
        for (int i = 0; i < (round ? 8 : 4 * WORDS); i++)
            stack[rand_r(&run->seed) % WORDS] = junk_word(run, stack);
        ucontext_t context;
        for (int i = 0; i < NGREG; i++)
            context.uc_mcontext.gregs[i] = (greg_t)junk_word(run, stack);
        sr_unwind_signal(run->walker, &context, &run->trace);
        assert_int_not_equal(run->trace.ending, REEL_ENDING_DEPTH);
        frames += run->trace.depth;
    }
    assert_int_equal(errno, EDOM);
    assert_true(frames > 36000);

    stack[0] = sr_recording_stamp;
    sr_unwind_caller(run->walker, &(struct sr_caller){stack[0], (uint64_t)&stack[1], 0},
                     &run->trace);
    assert_int_equal(run->trace.depth, 0);
    munmap(pages, 4 * (size_t)PAGE);
    destroy_run(run);
}

static unsigned program_announcements;
static bool listener_accepts;

static bool listen_for_program(const struct reel_module *module)
{
    if (module->flags == REEL_MODULE_MAIN && module->start <= (uint64_t)walk_here &&
        (uint64_t)walk_here < module->end && access(module->path, X_OK) == 0)
        program_announcements++;
    return listener_accepts;
}

static void a_module_is_announced_until_it_is_heard(void **state)
{
    (void)state;
    struct run *run = create_run(0);
    for (int recording = 0; recording < 2; recording++) {
        sr_unwind_init(listen_for_program);
        program_announcements = 0;
        for (unsigned walk = 1; walk <= 5; walk++) {
            listener_accepts = walk >= 3;
            walk_here(run);
            assert_int_equal(run->trace.ending, REEL_ENDING_ROOT);
            assert_int_equal(program_announcements, walk < 3 ? walk : 3);
        }
    }

    sr_unwind_init(listen_for_program);
    uint64_t frames[] = {(uint64_t)walk_here | SR_FRAME_EXACT, (uint64_t)run, 0};
    sr_unwind_adopt(run->walker, &(struct sr_trace){.frames = frames, .depth = 3});
    assert_int_equal(program_announcements, 4);
    assert_int_equal(frames[0], (uint64_t)walk_here | SR_FRAME_EXACT);
    assert_int_equal(frames[1], (uint64_t)run | SR_FRAME_NO_MODULE);
    assert_int_equal(frames[2], SR_FRAME_NO_MODULE);
    destroy_run(run);
}

int main(void)
{
    sr_unwind_init(NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_are_exact_on_all_threads_while_recordings_restart),
        cmocka_unit_test(a_stack_is_cut_only_if_frames_remain),
        cmocka_unit_test(other_registers_are_recovered_and_guesses_marked),
        cmocka_unit_test(a_moved_return_address_is_found_in_each_walk),
        cmocka_unit_test(fibers_have_roots_and_may_be_unmapped),
        cmocka_unit_test(junk_between_guard_pages_harms_nothing),
        cmocka_unit_test(a_module_is_announced_until_it_is_heard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
