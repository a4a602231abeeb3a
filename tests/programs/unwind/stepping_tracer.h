/* stepping.h for AArch64, where only a tracer can step a thread. A child does that, and on the way
 * keeps a stack of the calls that it has seen made, which owes nothing to any unwind table. */
#ifndef STACKREEL_TESTS_UNWIND_STEPPING_TRACER_H
#define STACKREEL_TESTS_UNWIND_STEPPING_TRACER_H

#include <elf.h>
#include <limits.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "tests/programs/truth/truth.h"

/* How often one instruction gets the signal. Each time takes milliseconds in an emulator. */
#ifndef MOST_VISITS
#define MOST_VISITS UINT_MAX
#endif

static struct tracing {
    _Atomic bool is_traced, goes_on;
    unsigned depth;
    struct seen_call {
        uint64_t pc, sp;
        bool is_interrupted;
    } calls[256];
    unsigned visits[1 << 20];
} * tracing;

static int resume(pid_t tid, enum __ptrace_request how, int signal)
{
    int status;
    CHECK(ptrace(how, tid, 0, signal) == 0 && waitpid(tid, &status, __WALL) == tid);
    if (!WIFSTOPPED(status))
        _exit(0);
    return WSTOPSIG(status);
}

static struct user_regs_struct registers_of(pid_t tid)
{
    struct user_regs_struct registers;
    CHECK(ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS,
                 &(struct iovec){&registers, sizeof registers}) == 0);
    return registers;
}

/* Lets the handler run, and stops the thread where it was. The stop at the entry to another handler
 * cannot pass a signal on. */
static void run_handler(pid_t tid, bool is_at_entry)
{
    CHECK(!is_at_entry || call_kernel(SYS_tkill, tid, SIGTRAP, 0, 0) == 0);
    int signal = is_at_entry ? 0 : SIGTRAP;
    for (bool returns = false; !returns;) {
        signal = resume(tid, PTRACE_SYSCALL, signal);
        if (signal == (SIGTRAP | 0x80)) {
            returns = registers_of(tid).regs[8] == SYS_rt_sigreturn;
            signal = 0;
        }
    }
    resume(tid, PTRACE_SYSCALL, 0);
}

static void push_call(uint64_t pc, uint64_t sp, bool is_interrupted)
{
    CHECK(tracing->depth < COUNT(tracing->calls));
    tracing->calls[tracing->depth++] = (struct seen_call){pc, sp, is_interrupted};
}

static bool is_call(pid_t tid, uint64_t pc)
{
    uint32_t code = (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, pc, 0);
    return code >> 26 == 0x25 || code >> 16 == 0xd63f; /* BL or BLR */
}

/* Returns whether a signal's handler has been entered instead. */
static bool step_once(pid_t tid, struct user_regs_struct *now)
{
    struct user_regs_struct before = *now;
    int signal = resume(tid, PTRACE_SINGLESTEP, 0), passed = 0;
    while (signal != SIGTRAP)
        signal = resume(tid, PTRACE_SINGLESTEP, passed = signal);
    *now = registers_of(tid);
    const struct seen_call *last = tracing->depth ? &tracing->calls[tracing->depth - 1] : NULL;
    bool is_handled = passed && passed != SIGCHLD;
    if (is_handled) {
        push_call(before.pc, before.sp, true);
        push_call(now->regs[30], now->sp, false);
    } else if (now->regs[30] == before.pc + 4 && is_call(tid, before.pc)) {
        push_call(now->regs[30], now->sp, false);
    } else if (last && last->pc == now->pc && last->sp == now->sp) {
        tracing->depth--;
    }
    return is_handled;
}

static void trace(pid_t tid)
{
    CHECK(ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) == 0);
    tracing->is_traced = true;
    int status;
    while (waitpid(tid, &status, __WALL) == tid && WSTOPSIG(status) != SIGUSR2)
        CHECK(ptrace(PTRACE_CONT, tid, 0, WSTOPSIG(status)) == 0);
    struct user_regs_struct now = registers_of(tid);
    while (tracing->goes_on) {
        bool is_at_entry = step_once(tid, &now);
        if (tracing->visits[now.pc / 4 % COUNT(tracing->visits)]++ < MOST_VISITS)
            run_handler(tid, is_at_entry);
    }
    CHECK(ptrace(PTRACE_DETACH, tid, 0, 0) == 0);
}

/* A grandchild, so that its end sends no signal. The C library must not know of either. */
static __attribute__((noinline)) void start_tracer(pid_t tid)
{
    tracing =
        mmap(NULL, sizeof *tracing, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(tracing != MAP_FAILED);
    tracing->goes_on = true;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    long child = call_kernel(SYS_clone, SIGCHLD, 0, 0, 0);
    if (child == 0) {
        if (call_kernel(SYS_clone, SIGCHLD, 0, 0, 0) == 0)
            trace(tid);
        call_kernel(SYS_exit_group, 0, 0, 0, 0);
    }
    CHECK(waitpid((pid_t)child, NULL, 0) == child);
    while (!tracing->is_traced)
        nap(MS);
}

static inline void continue_stepping(ucontext_t *context, bool goes_on)
{
    (void)context;
    tracing->goes_on = goes_on;
}

/* The calls that are seen begin in the function that this stands in. */
static inline __attribute__((always_inline)) void begin_stepping(void)
{
    pid_t tid = gettid();
    start_tracer(tid);
    call_kernel(SYS_tkill, tid, SIGUSR2, 0, 0);
}

static inline void step_in_handler_too(void)
{
}

#endif
