/* A thread under ptrace. No stop is ever consumed, so if the tracer dies, a signal that the thread
 * has stopped for is still delivered. The tracer must have SIGCHLD blocked. */
#ifndef STACKREEL_RECORDER_INJECT_TRACEE_H
#define STACKREEL_RECORDER_INJECT_TRACEE_H

#include <sys/ptrace.h>
#include <sys/types.h>

#include "common/arch/arch.h"

enum tracee_stop {
    TRACEE_RUNS, /* or has ended */
    TRACEE_INTERRUPTED,
    TRACEE_AT_CALL, /* on its way into a system call, or out of it */
    TRACEE_AT_SIGNAL,
    TRACEE_TRAPPED,   /* at a signal of the tracer's own: see trap.h */
    TRACEE_SUSPENDED, /* with its whole process, as by SIGSTOP */
};

/* With SR_STEPS_OVER_BREAKPOINTS. The kernel switches a thread's breakpoints off when one fires,
 * until it has run one instruction. PTRACE_DETACH and resuming cancel that step, and they would
 * then stay off for good. */
enum tracee_step {
    STEP_NONE,
    STEP_POSSIBLE,
    STEP_CERTAIN,
    STEP_CANCELLED,
};

struct tracee {
    pid_t tid;
    enum tracee_stop stop;
    int signal;                        /* with TRACEE_AT_SIGNAL */
    struct user_regs_struct registers; /* at the stop */
    uint64_t first_argument;           /* of its call, where the registers lack it */
    enum tracee_step step;
};

static inline long tracee_request(const struct tracee *tracee, enum __ptrace_request request,
                                  uintptr_t address, uintptr_t data)
{
    return ptrace(request, tracee->tid, address, data);
}

/* It does not stop the thread. Sets errno when it fails. */
bool tracee_seize(struct tracee *tracee, pid_t tid);

/* A thread that is not stopped, or is to take a step, is let go only when the calling thread ends.
 */
void tracee_release(struct tracee *tracee);

enum tracee_stop tracee_wait(struct tracee *tracee, int64_t deadline_ns);

/* `request` is PTRACE_CONT or PTRACE_SYSCALL. A signal that it has stopped for is dropped. */
enum tracee_stop tracee_resume(struct tracee *tracee, enum __ptrace_request request,
                               int64_t deadline_ns);

/* The system call that the stop has interrupted or follows. */
struct sr_stopped_call tracee_call(const struct tracee *tracee);

static inline uint64_t tracee_pc(const struct tracee *tracee)
{
    return sr_stopped_registers(&tracee->registers).value[SR_PC];
}

/* Whether it has stopped for a signal that it has no handler for. */
bool tracee_has_uncaught_signal(const struct tracee *tracee);

bool tracee_set_registers(struct tracee *tracee, const struct user_regs_struct *registers);

/* It keeps to the pages' protection, so it fails at the guard below a stack. */
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size);

/* One of ours for the same open file, or -1 with errno. `pid` is the thread's process. */
int tracee_copy_descriptor(const struct tracee *tracee, pid_t pid, int descriptor);

#endif
