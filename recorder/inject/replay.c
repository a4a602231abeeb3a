#include "recorder/inject/replay.h"

static bool runs_handler(const struct tracee *tracee)
{
    return tracee->stop == TRACEE_AT_SIGNAL && !tracee_has_uncaught_signal(tracee);
}

bool replay_call(struct tracee *tracee, uint64_t pc, const struct sr_stopped_call *call,
                 int64_t deadline_ns)
{
    const struct user_regs_struct first = tracee->registers;
    struct user_regs_struct registers = first;
    if (tracee_pc(tracee) != (call->has_failed ? pc : pc - SR_SYSCALL_SIZE) || runs_handler(tracee))
        return false;
    if (call->has_failed) {
        sr_stopped_call_rewind(&registers, call);
        tracee_set_registers(tracee, &registers);
    }
    if (tracee->stop != TRACEE_INTERRUPTED)
        return false;
    if (tracee_resume(tracee, PTRACE_SYSCALL, deadline_ns) != TRACEE_AT_CALL) {
        if (call->has_failed && runs_handler(tracee))
            tracee_set_registers(tracee, &first);
        return false;
    }
    tracee->first_argument = sr_stopped_registers(&tracee->registers).value[SR_FIRST_ARGUMENT];
    if (tracee_request(tracee, PTRACE_INTERRUPT, 0, 0) != 0 ||
        tracee_resume(tracee, PTRACE_SYSCALL, deadline_ns) != TRACEE_AT_CALL)
        return false;
    struct sr_stopped_call again = tracee_call(tracee);
    if (again.has_failed) {
        registers = tracee->registers;
        sr_stopped_call_repeat(&registers, &again);
        tracee_set_registers(tracee, &registers);
    }
    return again.number >= 0;
}
