#include "recorder/inject/detour.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"

#define PATIENCE_NS (20 * SECOND)
#define BIT(signal) (UINT64_C(1) << ((signal)-1))

/* A program may handle its own faults, and would be killed for one that is blocked. */
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS))

static bool is_at(const struct detour *detour, const uint8_t *label)
{
    return tracee_pc(detour->tracee) == detour->code + (uint64_t)(label - sr_detour_start);
}

/* Runs the thread to its return from one of the two calls. At any other kind of stop it is left to
 * find its own way back. */
static void run(struct detour *detour)
{
    detour->is_ready = false;
    for (bool has_entered = false;
         tracee_resume(detour->tracee, PTRACE_SYSCALL, detour->deadline_ns) == TRACEE_AT_CALL;) {
        bool is_there = is_at(detour, sr_detour_ready) || is_at(detour, sr_detour_done);
        if (is_there && has_entered) {
            detour->is_done = is_at(detour, sr_detour_done);
            detour->is_ready = !detour->is_done;
            return;
        }
        has_entered = is_there;
    }
}

static bool write_code(const struct program *program)
{
    ssize_t size = sr_detour_end - sr_detour_start;
    return pwrite(program->memory, sr_detour_start, (size_t)size, (off_t)program->spare_code) ==
           size;
}

bool detour_begin(struct detour *detour, struct tracee *tracee, const struct program *program)
{
    *detour = (struct detour){.tracee = tracee,
                              .code = program->spare_code,
                              .original = tracee->registers,
                              .scratch_used = 16, /* results go first */
                              .deadline_ns = monotonic_ns() + PATIENCE_NS};
    struct sr_detour frame = {.unlock = program->functions[LIBC_UNLOCK],
                              .lock = program->loader_locks,
                              .lock_failure = 1,
                              .descriptors = {-1, -1, -1, -1}};
    /* In a call such as sigsuspend, this is the mask that the thread has outside of it. */
    if (tracee_request(tracee, PTRACE_GETSIGMASK, sizeof frame.own_mask,
                       (uintptr_t)&frame.own_mask) != 0)
        return false;
    frame.blocked = frame.own_mask | ~FAULTS;
    struct user_regs_struct registers = tracee->registers;
    struct sr_stopped_call call = tracee_call(tracee);
    uint64_t top = sr_stopped_registers(&registers).value[SR_SP] - SR_RED_ZONE;
    detour->own_mask = frame.own_mask;
    detour->was_in_call = call.number >= 0;
    detour->address = sr_detour_prepare(&frame, tracee->tid, &registers, &call, detour->code);
    if (!write_code(program) ||
        !tracee_write(tracee, detour->address, &frame, MIN(sizeof frame, top - detour->address)) ||
        !tracee_set_registers(tracee, &registers))
        return false;
    /* The thread does this too, but a handler that ran before would not end its call. */
    tracee_request(tracee, PTRACE_SETSIGMASK, sizeof frame.blocked, (uintptr_t)&frame.blocked);
    run(detour);
    detour_read(detour, DETOUR_FIELD(detour, scratch), &detour->scratch, sizeof detour->scratch);
    return true;
}

void detour_write(struct detour *detour, uint64_t address, const void *bytes, size_t size)
{
    detour->is_ready = detour->is_ready && tracee_write(detour->tracee, address, bytes, size);
}

void detour_read(struct detour *detour, uint64_t address, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    detour->is_ready =
        detour->is_ready && proc_read_memory(detour->tracee->tid, address, bytes, size);
}

uint64_t detour_copy(struct detour *detour, const void *bytes, size_t size)
{
    uint64_t address = detour->scratch + detour->scratch_used;
    detour->scratch_used += roundup(size, sizeof(max_align_t));
    detour->is_ready &= detour->scratch_used <= SR_DETOUR_SCRATCH;
    detour_write(detour, address, bytes, size);
    return address;
}

uint64_t detour_call_into(struct detour *detour, uint64_t result_address, uint64_t function,
                          const uint64_t arguments[6])
{
    uint64_t words[7], result;
    memcpy(words, arguments, 6 * sizeof *words);
    words[6] = result_address;
    detour_write(detour, DETOUR_FIELD(detour, arguments), words, sizeof words);
    detour_write(detour, DETOUR_FIELD(detour, function), &function, sizeof function);
    if (detour->is_ready)
        run(detour);
    detour_read(detour, result_address, &result, sizeof result);
    return result;
}

/* The thread would make its call again even if a signal has come meanwhile. With its old registers
 * at a stop like the first, the kernel decides as if there had been no detour. */
void detour_end(struct detour *detour)
{
    struct tracee *tracee = detour->tracee;
    if (detour->is_ready)
        run(detour);
    if (!detour->is_done || !(SR_MARKS_BEGUN_CALLS || detour->was_in_call) ||
        tracee_request(tracee, PTRACE_INTERRUPT, 0, 0) != 0)
        return;
    /* After a replay the first stop was at a call's return, as this one is. */
    if (SR_MARKS_BEGUN_CALLS
            ? tracee_resume(tracee, PTRACE_CONT, detour->deadline_ns) != TRACEE_RUNS &&
                  is_at(detour, sr_detour_done)
            : tracee_request(tracee, PTRACE_SETSIGMASK, sizeof detour->own_mask,
                             (uintptr_t)&detour->own_mask) == 0)
        tracee_set_registers(tracee, &detour->original);
}
