/* All that portable code may know of the processor that it runs on. The processor's folder defines
 * the functions declared here, and its processor.h has the constants and the inline functions. */
#ifndef STACKREEL_COMMON_ARCH_ARCH_H
#define STACKREEL_COMMON_ARCH_ARCH_H

#include <errno.h>
#include <sys/types.h>
#include <sys/user.h>

#include "common/arch/unwinding.h"

#if defined(__x86_64__)
#include "common/arch/x86_64/processor.h"
#elif defined(__aarch64__)
#include "common/arch/aarch64/processor.h"
#else
#error "Stackreel does not support this processor: common/arch/ has no folder for it"
#endif

/* A macro's value as text, for assembly. */
#define SR_TEXT(value) #value
#define SR_NUMBER(macro) SR_TEXT(macro)

/* Calls `function` with the stack pointer at `top`, which is aligned to 16. */
void sr_call_on_stack(void *argument, void (*function)(void *argument), void *top);

/* Code that runs between the kernel and the body of a signal handler, so that a PC tells of it. */
#define SR_SIGNAL_EDGE __attribute__((section("sr_signal_edge"), noinline))

/* What a handler returns to, as sa_restorer. It is part of the edge. */
void sr_return_from_signal(void);

static inline uint64_t sr_context_register(const ucontext_t *context, unsigned number)
{
    return (uint64_t) * (const long long *)((const char *)context + sr_context_offset(number));
}

/* The number of the interrupted system call that the kernel has set up to run again, or -1. Without
 * SR_MARKS_BEGUN_CALLS it may be one that has not begun, and this and the next read the
 * instructions on both sides of the PC, whatever that is. */
long sr_context_restarted_call(const ucontext_t *context);

/* Whether a system call has just failed with EINTR. */
bool sr_context_follows_eintr(const ucontext_t *context);

/* Lets the restarted call run again, or fail with EINTR. Either way it no longer counts as
 * restarted. */
void sr_context_settle_call(ucontext_t *context, bool restarts);

#define SR_SYSCALL_SIZE (sizeof SR_SYSCALL - 1)

/* Of a thread that ptrace has stopped. */
struct sr_registers sr_stopped_registers(const struct user_regs_struct *registers);

struct sr_stopped_call {
    long number; /* -1 unless the stop has interrupted a system call */
    uint64_t arguments[6];
    bool has_failed;              /* with EINTR; otherwise the kernel will resume it */
    bool continues;               /* by restart_syscall, and not from its start */
    long finished_number, result; /* of a call that has returned a count; else the result is 0 */
};

/* What an interrupted call returns inside the kernel. A tracer sees these. */
enum {
    SR_ERESTARTSYS = 512,
    SR_ERESTARTNOHAND = 514,
    SR_ERESTART_RESTARTBLOCK = 516,
};

static inline struct sr_stopped_call sr_call_that_ended(long number, long result,
                                                        const uint64_t arguments[6])
{
    struct sr_stopped_call call = {.has_failed = result == -EINTR,
                                   .continues = result == -SR_ERESTART_RESTARTBLOCK,
                                   .finished_number = number,
                                   .result = result > 0 ? result : 0};
    bool starts_again = result <= -SR_ERESTARTSYS && result >= -SR_ERESTARTNOHAND;
    call.number = call.has_failed || call.continues || starts_again ? number : -1;
    memcpy(call.arguments, arguments, sizeof call.arguments);
    return call;
}

/* Without SR_MARKS_BEGUN_CALLS this holds only just after a call's instruction, and lacks the first
 * argument: see recorder/inject/replay.h. */
struct sr_stopped_call sr_stopped_call(const struct user_regs_struct *registers);

/* Has the kernel make a failed call again, with these arguments, unless a handler runs first.
 * Without SR_MARKS_BEGUN_CALLS, the stop must be that of the call's return. */
void sr_stopped_call_repeat(struct user_regs_struct *registers, const struct sr_stopped_call *call);

/* Puts the thread back before the call's instruction. */
void sr_stopped_call_rewind(struct user_regs_struct *registers, const struct sr_stopped_call *call);

/* A detour makes a thread of another process call functions for its tracer. The thread blocks
 * signals, maps a stack and sees to its vector registers. Then it makes a system call that returns
 * to `sr_detour_ready`, where the tracer may fill in a function, and does so again after each. Once
 * it finds none it undoes everything, with a last system call that returns to `sr_detour_done`, and
 * goes back to where it was. So it needs its tracer for nothing. */
struct sr_detour {
    uint64_t function, arguments[6], result_address;
    uint64_t own_mask, blocked;
    uint64_t scratch; /* the thread sets it, to SR_DETOUR_SCRATCH bytes for the tracer's use */

    /* What it undoes. */
    uint64_t unlock, lock, lock_failure; /* it calls unlock(lock) if the failure, an int, is 0 */
    struct {
        uint64_t address, value; /* of 32 bits, to be written back unless the address is 0 */
    } words[3];
    uint64_t message_header[2]; /* room for a cmsghdr, so that recvmsg can fill in the next */
    int32_t descriptors[4];     /* to close */
    uint64_t saved[SR_DETOUR_SAVED_WORDS];
};

enum {
    SR_DETOUR_SCRATCH = 16384
};

/* The code, which may be copied to any address that is a multiple of 16. */
#pragma GCC visibility push(hidden)
extern const uint8_t sr_detour_start[], sr_detour_ready[], sr_detour_done[], sr_detour_end[];
#pragma GCC visibility pop

/* NULL, or the state of the stopped thread that a detour could not bring back. */
const char *sr_detour_obstacle(pid_t tid);

/* Saves the registers, and changes them to enter the copy at `code`. Returns the address, on the
 * thread's stack, at which `detour` must then be, as far as it fits below the red zone. */
uint64_t sr_detour_prepare(struct sr_detour *detour, pid_t tid, struct user_regs_struct *registers,
                           const struct sr_stopped_call *call, uint64_t code);

/* Where a walk starts: a return address, and the stack and frame pointers after that return. */
struct sr_caller {
    uint64_t pc, sp, fp;
};

/* The rest is for patching a function's entry: see recorder/host/interpose/patch.h. */

enum sr_flow {
    SR_GOES_ON, /* or branches on a condition */
    SR_CALLS,
    SR_LEAVES, /* by a jump or a return */
};

struct sr_instruction {
    const uint8_t *bytes;
    uint64_t address, end;
    uint64_t target; /* of a direct branch, jump or call; else 0 */
    enum sr_flow flow;
    bool is_indirect; /* a call or a jump */
    bool is_padding;
    bool is_landing; /* it only marks where indirect branches may go */
    bool is_movable;
    uint8_t displacement_at, condition; /* the processor's own notes */
};

bool sr_instruction_decode(const struct sr_section *code, uint64_t address,
                           struct sr_instruction *instruction);

/* Whether the code calls one of those addresses directly, or jumps there from afar. It may take
 * other bytes for such an instruction, though that is rare. */
bool sr_code_branches_to(const struct sr_section *code, const uint64_t *targets, size_t count);

/* The protection of a module's code, by the notes of its PT_GNU_PROPERTY. */
int sr_code_rights(struct cursor notes);

/* An instruction of ours, and the one of the program's at which the stack would be the same. */
struct sr_moved {
    uint64_t address, origin;
};

/* Code that is written where it will run. A failure sticks. */
struct sr_assembly {
    uint8_t *at, *end;
    struct sr_moved *moved, *moved_end; /* gets one for each instruction */
    uint64_t function, origin;          /* that the next instructions stand for */
    bool failed;
};

void sr_assemble_jump(struct sr_assembly *assembly, uint64_t target);

/* Lets an indirect call arrive at what comes next, under any protection. */
void sr_assemble_landing(struct sr_assembly *assembly);

/* Does what the instruction does in its own place. A call returns to that place. */
void sr_assemble_moved(struct sr_assembly *assembly, const struct sr_instruction *instruction);

/* The next three are for a function's entry, and leave its integer arguments alone.
 * `hook` gets the bits of `context` as a first floating-point argument, a double. */
void sr_assemble_hook_jump(struct sr_assembly *assembly, const void *hook, const void *context);

struct sr_countdown {
    int32_t offset, epoch_offset; /* of a uint64_t and a uint32_t, from sr_thread_pointer */
    const void *epoch, *gate;     /* both uint32_t; the second lies near the code */
};

/* Takes the first argument off the thread's countdown, if it is neither 0 nor all that is left and
 * the thread's epoch is `*epoch | *gate`. */
void sr_assemble_countdown(struct sr_assembly *assembly, const struct sr_countdown *countdown,
                           uint64_t otherwise);

/* Goes on if `filter[(uint16_t)(a >> shift ^ a >> (shift + 16))]` is 0 for the first argument. */
void sr_assemble_filter(struct sr_assembly *assembly, const void *filter, unsigned shift,
                        uint64_t otherwise);

enum {
    SR_MOST_UNDONE = 12
};

/* How to take back a function's first instructions. It starts zeroed. */
struct sr_prologue {
    struct sr_undoing {
        uint64_t origin;
        uint8_t size, bytes[7];
    } undoings[SR_MOST_UNDONE];
    size_t count;
    uint64_t end; /* the rest is the processor's own notes */
    int64_t depth;
    uint32_t needed, spare;
    uint8_t copy_of[SR_REGISTER_COUNT];
};

/* Adds the next instruction. False if that cannot be taken back; the prologue is then useless. */
bool sr_prologue_pass(struct sr_prologue *prologue, const struct sr_instruction *instruction);

/* Afterwards the stack, the arguments and the preserved registers are as at the entry. */
void sr_assemble_undoing(struct sr_assembly *assembly, const struct sr_prologue *prologue);

/* The bytes of a jump that is to lie at `address`. */
void sr_code_jump(uint8_t bytes[SR_JUMP_SIZE], uint64_t address, uint64_t target);
void sr_code_short_jump(uint8_t bytes[SR_SHORT_JUMP_SIZE], uint64_t address, uint64_t target);

#endif
