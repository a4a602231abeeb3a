#include "recorder/inject/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/sources/remote/proc.h"

#define CALL_STOP (SIGTRAP | 0x80)
#define PIDFD_OF_THREAD O_EXCL /* from Linux 6.9 */

/* Without that option, a thread whose tracer dies at a system call would be sent SIGTRAP. */
bool tracee_seize(struct tracee *tracee, pid_t tid)
{
    *tracee = (struct tracee){.tid = tid};
    return tracee_request(tracee, PTRACE_SEIZE, 0, PTRACE_O_TRACESYSGOOD) == 0;
}

void tracee_release(struct tracee *tracee)
{
    bool is_stepping = tracee->step == STEP_POSSIBLE || tracee->step == STEP_CERTAIN;
    if (tracee->step == STEP_CANCELLED && tracee->stop == TRACEE_AT_CALL)
        tracee_request(tracee, PTRACE_SINGLESTEP, 0, 0); /* the kernel takes it for its own */
    else if (tracee->stop != TRACEE_RUNS && !is_stepping)
        tracee_request(tracee, PTRACE_DETACH, 0,
                       tracee->stop == TRACEE_AT_SIGNAL ? (uintptr_t)tracee->signal : 0);
    tracee->stop = TRACEE_RUNS;
}

static enum tracee_stop stop_of(int status)
{
    if (status >> 8 == PTRACE_EVENT_STOP)
        return (status & 0xff) == SIGTRAP ? TRACEE_INTERRUPTED : TRACEE_SUSPENDED;
    return status == CALL_STOP ? TRACEE_AT_CALL : TRACEE_AT_SIGNAL;
}

enum tracee_stop tracee_wait(struct tracee *tracee, int64_t deadline_ns)
{
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    siginfo_t info = {0};
    while (waitid(P_PID, (id_t)tracee->tid, &info,
                  WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) == 0 &&
           !info.si_pid) {
        int64_t left_ns = deadline_ns - monotonic_ns();
        if (left_ns <= 0)
            break;
        struct timespec timeout = timespec_of(left_ns);
        sigtimedwait(&news, NULL, &timeout);
    }
    struct iovec registers = {&tracee->registers, sizeof tracee->registers};
    if (!info.si_pid || info.si_code != CLD_TRAPPED ||
        tracee_request(tracee, PTRACE_GETREGSET, NT_PRSTATUS, (uintptr_t)&registers) != 0 ||
        registers.iov_len != sizeof tracee->registers)
        return tracee->stop = TRACEE_RUNS;
    tracee->signal = info.si_status;
    return tracee->stop = stop_of(info.si_status);
}

enum tracee_stop tracee_resume(struct tracee *tracee, enum __ptrace_request request,
                               int64_t deadline_ns)
{
    tracee->stop = TRACEE_RUNS;
    tracee->step = tracee->step >= STEP_CERTAIN ? STEP_CANCELLED : STEP_NONE;
    return tracee_request(tracee, request, 0, 0) == 0 ? tracee_wait(tracee, deadline_ns)
                                                      : TRACEE_RUNS;
}

static bool follows_call(const struct tracee *tracee)
{
    char code[SR_SYSCALL_SIZE];
    return tracee->stop != TRACEE_TRAPPED &&
           proc_read_memory(tracee->tid, tracee_pc(tracee) - sizeof code, code, sizeof code) &&
           memcmp(code, SR_SYSCALL, sizeof code) == 0;
}

struct sr_stopped_call tracee_call(const struct tracee *tracee)
{
    struct sr_stopped_call call = sr_stopped_call(&tracee->registers);
    if (SR_MARKS_BEGUN_CALLS)
        return call;
    call.arguments[0] = tracee->first_argument;
    return follows_call(tracee) ? call : sr_call_that_ended(-1, 0, call.arguments);
}

bool tracee_has_uncaught_signal(const struct tracee *tracee)
{
    struct proc_status status;
    return tracee->stop == TRACEE_AT_SIGNAL && proc_status(tracee->tid, &status) &&
           !(status.caught_signals >> (tracee->signal - 1) & 1);
}

bool tracee_set_registers(struct tracee *tracee, const struct user_regs_struct *registers)
{
    tracee->registers = *registers;
    struct iovec all = {&tracee->registers, sizeof tracee->registers};
    return tracee_request(tracee, PTRACE_SETREGSET, NT_PRSTATUS, (uintptr_t)&all) == 0;
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
    return process_vm_writev(tracee->tid, &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

int tracee_copy_descriptor(const struct tracee *tracee, pid_t pid, int descriptor)
{
    int process = (int)syscall(SYS_pidfd_open, tracee->tid, PIDFD_OF_THREAD);
    if (process < 0 && (process = (int)syscall(SYS_pidfd_open, pid, 0)) < 0)
        return -1;
    int copy = (int)syscall(SYS_pidfd_getfd, process, descriptor, 0), number = errno;
    close(process);
    errno = number;
    return copy;
}
