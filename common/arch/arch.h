/* All that portable code may know of the processor that it runs on. The processor's folder defines
 * the functions declared here, and its processor.h has the constants and the inline functions. */
#ifndef STACKREEL_COMMON_ARCH_ARCH_H
#define STACKREEL_COMMON_ARCH_ARCH_H

#include <sys/user.h>

#include "common/cursor.h"

#if defined(__x86_64__)
#include "common/arch/x86_64/processor.h"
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

/* The number of the interrupted system call that the kernel has set up to run again, or -1. */
long sr_context_restarted_call(const ucontext_t *context);

/* Whether a system call has just failed with EINTR. */
bool sr_context_follows_eintr(const ucontext_t *context);

/* Lets the restarted call run again, or fail with EINTR. Either way it no longer counts as
 * restarted. */
void sr_context_settle_call(ucontext_t *context, bool restarts);

struct sr_registers {
    uint64_t value[SR_REGISTER_COUNT]; /* by DWARF number */
    uint64_t known;                    /* a bit for each */
};

#define SR_REGISTER_BIT(number) (UINT64_C(1) << (number))
#define SR_ALL_REGISTERS (SR_REGISTER_BIT(SR_REGISTER_COUNT) - 1)
#define SR_WALK_REGISTERS (SR_REGISTER_BIT(SR_PC) | SR_REGISTER_BIT(SR_SP) | SR_REGISTER_BIT(SR_FP))

static inline bool sr_register_is_known(const struct sr_registers *registers, uint64_t number)
{
    return number < SR_REGISTER_COUNT && (registers->known >> number & 1);
}

/* From a perf sample that was asked for SAMPLED_REGISTERS. */
static inline void read_sampled_registers(struct cursor *cursor, struct sr_registers *registers)
{
    static const uint8_t numbers[SR_REGISTER_COUNT] = {SAMPLED_ORDER};
    for (unsigned i = 0; i < SR_REGISTER_COUNT; i++)
        registers->value[numbers[i]] = cursor_fixed(cursor, 8);
    registers->known = SR_ALL_REGISTERS;
}

/* Of a thread that ptrace has stopped. */
struct sr_registers sr_stopped_registers(const struct user_regs_struct *registers);

struct sr_stopped_call {
    long number; /* -1 unless the stop has interrupted a system call */
    uint64_t arguments[6];
    bool has_failed;              /* with EINTR; otherwise the kernel will resume it */
    long finished_number, result; /* of a call that has returned a count; else the result is 0 */
};

struct sr_stopped_call sr_stopped_call(const struct user_regs_struct *registers);

/* Has the kernel make a failed call again, with these arguments, unless a handler runs first. */
void sr_stopped_call_repeat(struct user_regs_struct *registers, const struct sr_stopped_call *call);

/* A detour makes a thread of another process call functions for its tracer. The thread blocks
 * signals, maps a stack and saves its vector registers. Then it makes a system call that returns to
 * `sr_detour_ready`, where the tracer may fill in a function, and does so again after each. Once it
 * finds none it undoes everything, with a last system call that returns to `sr_detour_done`, and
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

/* Saves the registers, and changes them to enter the copy at `code`. Returns the address, on the
 * thread's stack, at which `detour` must then be. */
uint64_t sr_detour_prepare(struct sr_detour *detour, struct user_regs_struct *registers,
                           uint64_t code);

/* Where a walk starts: a return address, and the stack and frame pointers after that return. */
struct sr_caller {
    uint64_t pc, sp, fp;
};

/* Offsets count from the CFA, the caller's stack pointer before its call. */
enum sr_where {
    SR_UNCHANGED,
    SR_UNDEFINED,
    SR_AT_OFFSET,
    SR_IS_OFFSET,
    SR_IN_REGISTER,
    SR_AT_EXPRESSION,
    SR_IS_EXPRESSION,
};

struct sr_location {
    enum sr_where where;
    int32_t value; /* an offset, a register, or an expression's position in `expressions` */
};

/* How to get from a frame to its caller's: one row of a DWARF call frame table. Rows also come from
 * machine code and from Go's tables, so that one step function serves them all. */
struct sr_row {
    struct sr_location cfa; /* SR_IN_REGISTER, to which cfa_offset is added, or SR_IS_EXPRESSION */
    int32_t cfa_offset;
    bool interrupts;    /* the caller made no call: its PC is exact, its stack may be another */
    bool is_trampoline; /* returned to without having made a call */
    struct sr_location saved[SR_REGISTER_COUNT]; /* that of SR_PC locates the return address */
    const uint8_t *expressions;
    size_t expressions_size;
};

static inline bool sr_row_is_root(const struct sr_row *row)
{
    return row->saved[SR_PC].where == SR_UNDEFINED;
}

enum sr_code {
    SR_CODE_NONE,
    SR_CODE_GENERATED, /* or, where mappings are not known, anything outside the modules */
    SR_CODE_OF_MODULE,
};

/* The stack and code of the process being unwound. */
struct sr_memory {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
    enum sr_code (*code_at)(void *context, uint64_t address); /* may be NULL */
    bool (*is_in_v8)(void *context, uint64_t address);        /* in V8's module; may be NULL */
};

static inline bool sr_read(const struct sr_memory *memory, uint64_t address, void *bytes,
                           size_t size)
{
    return memory->read(memory->context, address, bytes, size);
}

struct sr_section {
    const uint8_t *data;
    size_t size;
    uint64_t address; /* of data[0], in the terms of the addresses that are looked up */
};

/* Whether `pc` can be a return address. */
bool sr_code_follows_call(const struct sr_memory *memory, uint64_t pc);

/* Where the direct call that returns to `pc` goes, or 0. */
uint64_t sr_code_call_target(const struct sr_memory *memory, uint64_t pc);

/* The address of the pointer that the call goes through, itself or by a linker's stub; or 0. */
uint64_t sr_code_call_slot(const struct sr_memory *memory, uint64_t pc);

/* The end of the first direct call of `target`, or of the first PC-relative reference to it, in
 * the code after address `from`; or 0. */
uint64_t sr_code_find_call(const struct sr_section *code, uint64_t from, uint64_t target);
uint64_t sr_code_find_reference(const struct sr_section *code, uint64_t from, uint64_t target);

/* Recognizes the code that signal handlers and makecontext's functions return to. */
bool sr_code_trampoline_row(const struct sr_memory *memory, uint64_t pc, struct sr_row *row);

/* Recognizes a new thread's first instructions, which glibc's tables leave out. */
bool sr_code_starts_thread(const struct sr_memory *memory, const struct sr_registers *registers);

/* Follows the code from `pc` to where it leaves its function, and adds up what it does to the stack
 * on the way. It knows the plain instructions of start-up code, PLT entries and stubs. */
bool sr_code_row_from_exit(const struct sr_memory *memory, uint64_t pc, struct sr_row *row);

/* The same, but an indirect jump, which may stay within the function, counts as leaving it only
 * once the caller's frame pointer is restored. */
bool sr_code_row_from_sure_exit(const struct sr_memory *memory, uint64_t pc, struct sr_row *row);

/* The row of a function that has set the frame pointer. */
void sr_code_frame_pointer_row(struct sr_row *row);

enum sr_framing {
    SR_FRAMED, /* or nothing speaks against it */
    SR_FRAMELESS,
    SR_FRAMING_UNSURE,
};

/* For an interrupted PC in code that links frame records: the row, if the frame pointer is the
 * caller's, as in a prologue, an epilogue or a leaf without a frame. */
enum sr_framing sr_code_frameless_row(const struct sr_memory *memory, uint64_t pc, uint64_t sp,
                                      struct sr_row *row);

/* How many bytes the function at `start` has reserved below its frame record by `pc`, for
 * variables of fixed size. The registers that it pushes are not counted. */
uint64_t sr_code_variables_size(const struct sr_memory *memory, uint64_t start, uint64_t pc);

/* Whether a function's code may lower the stack pointer by an amount that is not fixed. */
bool sr_code_resizes_frame(const struct sr_section *code);

/* The row of a Go function, from the frame size in Go's table. */
void sr_code_go_row(int32_t frame_size, struct sr_row *row);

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

/* Does what the instruction does in its own place. A call returns to that place. */
void sr_assemble_moved(struct sr_assembly *assembly, const struct sr_instruction *instruction);

/* The next three are for a function's entry, and leave its integer arguments alone.
 * `hook` gets the bits of `context` as a first floating-point argument, a double. */
void sr_assemble_hook_jump(struct sr_assembly *assembly, const void *hook, const void *context);

struct sr_countdown {
    int32_t offset, epoch_offset; /* of a uint64_t and a uint32_t, from sr_thread_record */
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
