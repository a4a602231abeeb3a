/* Single-steps itself, and at every instruction compares three walks: a reference, ours from the
 * signal's context, and ours from the handler through the signal frame. Prints what it saw.
 *
 * The reference is libgcc's. On AArch64 that is lost in the PLT and the vDSO, and wrong in clang's
 * prologues, so there it is the calls that the tracer has seen. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#define MOST_VISITS 2

#include "recorder/unwind/local.h"
#include "tests/programs/unwind/stepping.h"

#define SEPARATE __attribute__((noinline))

enum {
    CAPACITY = 128
};

static struct sr_walker *context_walker, *handler_walker;
static volatile bool stepping, has_tables = true;
static volatile long sink;
static long steps, compared, in_vdso, in_loader, in_handler, without_tables, wrong;
static uint64_t anchor; /* a return address that every stack must hold */

#ifdef __x86_64__
static _Unwind_Reason_Code collect(struct _Unwind_Context *context, void *argument)
{
    struct sr_trace *trace = argument;
    int exact;
    uint64_t pc = _Unwind_GetIPInfo(context, &exact);
    if (pc == 0)
        trace->ending = REEL_ENDING_ROOT;
    else if (exact || trace->depth) /* from the interrupted frame on */
        trace->frames[trace->depth++] = pc | (exact ? SR_FRAME_EXACT : 0);
    return trace->depth < CAPACITY ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void note_outer_frames(void)
{
}

static void walk_for_reference(const ucontext_t *context, struct sr_trace *trace)
{
    (void)context;
    if (has_tables)
        _Unwind_Backtrace(collect, trace);
    without_tables += has_tables && trace->ending != REEL_ENDING_ROOT;
}
#else
const void *_Unwind_Find_FDE(void *pc, void *bases[3]);

static uint64_t outer_frames[CAPACITY];
static int outer_count;

static _Unwind_Reason_Code collect_outer(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    outer_frames[outer_count] = _Unwind_GetIP(context);
    outer_count += outer_frames[outer_count] != 0;
    return _URC_NO_REASON;
}

static inline __attribute__((always_inline)) void note_outer_frames(void)
{
    outer_count = 0;
    _Unwind_Backtrace(collect_outer, NULL);
}

static void walk_for_reference(const ucontext_t *context, struct sr_trace *trace)
{
    uint64_t pc = context->uc_mcontext.pc;
    trace->frames[trace->depth++] = pc | SR_FRAME_EXACT;
    for (const struct seen_call *call = tracing->calls + tracing->depth; call-- > tracing->calls;)
        trace->frames[trace->depth++] = call->pc | (call->is_interrupted ? SR_FRAME_EXACT : 0);
    for (int i = 1; i < outer_count; i++)
        trace->frames[trace->depth++] = outer_frames[i];
    trace->ending = REEL_ENDING_ROOT;
    without_tables += !_Unwind_Find_FDE((void *)pc, (void *[3]){0});
}
#endif

static void complain(const char *what, const struct sr_trace *ours, const struct sr_trace *other)
{
    if (wrong++ > 3)
        return;
    fprintf(stderr, "%s: endings %d and %d\n", what, ours->ending, other->ending);
    for (uint32_t i = 0; i < ours->depth || i < other->depth; i++)
        fprintf(stderr, "  %16lx %16lx\n", i < ours->depth ? ours->frames[i] : 0,
                i < other->depth ? other->frames[i] : 0);
}

/* We mark a signal's trampoline as exact too; the reference marks only the frame after it. */
static bool agrees_with_reference(const struct sr_trace *ours, const struct sr_trace *theirs)
{
    bool same = ours->depth == theirs->depth;
    for (uint32_t i = 0; same && i < ours->depth; i++) {
        uint64_t next = i + 1 < theirs->depth ? theirs->frames[i + 1] : 0;
        same = ours->frames[i] == (theirs->frames[i] | (next & SR_FRAME_EXACT));
    }
    return same;
}

static bool holds(const struct sr_trace *trace, uint32_t from, uint64_t mask, uint64_t value)
{
    for (uint32_t i = from; i < trace->depth; i++)
        if ((trace->frames[i] & mask) == value)
            return true;
    return false;
}

SEPARATE static void walk_from_here(struct sr_trace *trace)
{
    struct sr_caller caller = SR_CALLER();
    sr_unwind_caller(handler_walker, &caller, trace);
    sink++;
}

static void on_trap(int signal, siginfo_t *info, void *argument)
{
    (void)signal, (void)info;
    ucontext_t *context = argument;
    if (!stepping) {
        continue_stepping(context, false);
        return;
    }
    uint64_t frames[3][CAPACITY];
    struct sr_trace ours = {.frames = frames[0], .capacity = CAPACITY};
    struct sr_trace through = {.frames = frames[1], .capacity = CAPACITY};
    struct sr_trace theirs = {.frames = frames[2], .ending = REEL_ENDING_UNWIND};
    sr_unwind_signal(context_walker, context, &ours);
    walk_from_here(&through);
    walk_for_reference(context, &theirs);

    if (ours.ending != REEL_ENDING_ROOT || !holds(&ours, 0, UINT64_MAX, anchor))
        complain("not whole", &ours, &theirs);
    if (through.ending != ours.ending || through.depth != ours.depth + 2 ||
        memcmp(through.frames + 2, ours.frames, ours.depth * sizeof *ours.frames) != 0)
        complain("through the signal frame", &ours, &through);
    if (theirs.ending == REEL_ENDING_ROOT && !agrees_with_reference(&ours, &theirs))
        complain("against the reference", &ours, &theirs);

    uint64_t pc = ours.frames[0] & SR_FRAME_ADDRESS;
    steps++;
    compared += theirs.ending == REEL_ENDING_ROOT;
    in_vdso += pc - getauxval(AT_SYSINFO_EHDR) < 0x2000;
    in_loader += pc - getauxval(AT_BASE) < 0x30000;
    in_handler += holds(&ours, 1, SR_FRAME_EXACT, SR_FRAME_EXACT);
}

SEPARATE static void use(volatile char *bytes)
{
    bytes[0] = (char)sink;
}

SEPARATE static long recurse(long depth)
{
    long a = sink, b = sink * 3, c = sink ^ 5, d = sink + 7;
    if (depth == 0)
        return a;
    long below = recurse(depth - 1);
    sink = below;
    return (a * below + b) * c + d;
}

SEPARATE static void variable_frame(size_t size)
{
    use(alloca(size));
    recurse(2);
}

/* Realigning a frame of variable size takes a third register, and DWARF expressions. */
SEPARATE static void realigned_frame(size_t size, long b, long c, long d, long e, long f, long g)
{
    _Alignas(64) char aligned[64];
    use(aligned);
    use(alloca(size));
    variable_frame(size);
    sink = b + c + d + e + f + g;
}

SEPARATE static void large_frame(void)
{
    char bytes[100000];
    use(bytes);
    sink++;
}

#if defined(__ARM_FEATURE_SVE)
#include <arm_sve.h>

/* Its size depends on the processor, and from here on signal frames hold SVE's registers. */
SEPARATE static void vector_frame(void)
{
    svint8_t bytes = svdup_s8((int8_t)sink);
    use((volatile char *)&bytes);
    sink = svaddv(svptrue_b8(), bytes);
}
#else
static void vector_frame(void)
{
}
#endif

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

SEPARATE static void call_libraries(void)
{
    char words[4][8] = {"d", "b", "c", "a"};
    qsort(words, 4, sizeof *words, compare);
    snprintf(words[0], sizeof *words, "%ld", sink % 1000);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): under test */
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
}

static void on_user_signal(int signal)
{
    (void)signal;
    step_in_handler_too();
    variable_frame(100);
}

SEPARATE static void run_stepped(void)
{
    anchor = (uint64_t)__builtin_return_address(0);
    note_outer_frames();
    stepping = true;
    begin_stepping();
    recurse(3);
    large_frame();
    vector_frame();
    call_libraries();
    raise(SIGUSR1);
    raise(SIGURG);
    stepping = false;
}

/* In this function's epilogue gcc's tables go on reading through a frame pointer that has been
 * popped. libgcc may crash there, so it sits this out. */
SEPARATE static void run_realigned(void)
{
    anchor = (uint64_t)__builtin_return_address(0);
    has_tables = false;
    note_outer_frames();
    stepping = true;
    begin_stepping();
    realigned_frame((size_t)(sink & 64) + 32, sink, sink, sink, sink, sink, sink);
    stepping = false;
    has_tables = true;
}

static void *run_thread(void *unused)
{
    static char signal_stack[256 << 10];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    sr_walker_init(context_walker);
    sr_walker_init(handler_walker);
    run_stepped();
    run_realigned();
    return unused;
}

int main(void)
{
    context_walker = aligned_alloc(64, (sr_walker_size() + 63) / 64 * 64);
    handler_walker = aligned_alloc(64, (sr_walker_size() + 63) / 64 * 64);
    sr_unwind_init(NULL);
    handle_steps(on_trap);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_user_signal}, NULL);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_user_signal, .sa_flags = SA_ONSTACK},
              NULL);

    run_thread(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, NULL);
    pthread_join(thread, NULL);

    printf("steps %ld\ncompared %ld\nvdso %ld\nloader %ld\nhandler %ld\nwithout_tables %ld\n",
           steps, compared, in_vdso, in_loader, in_handler, without_tables);
    return wrong != 0;
}
