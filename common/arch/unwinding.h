/* What an unwinder knows of the processor whose stacks it walks. That is the one that it runs on,
 * unless SR_UNWOUND_REGISTERS names another's registers.h: to read the stacks in a perf.data file,
 * the unwinder is compiled once more for each. So this and all that defines it is plain C. */
#ifndef STACKREEL_COMMON_ARCH_UNWINDING_H
#define STACKREEL_COMMON_ARCH_UNWINDING_H

#include "common/cursor.h"

#if defined(SR_UNWOUND_REGISTERS)
#include SR_UNWOUND_REGISTERS
#elif defined(__x86_64__)
#include "common/arch/x86_64/registers.h"
#elif defined(__aarch64__)
#include "common/arch/aarch64/registers.h"
#else
#error "Stackreel does not support this processor: common/arch/ has no folder for it"
#endif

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

static inline bool sr_row_has_frame(const struct sr_row *row)
{
    return row->cfa.where != SR_IN_REGISTER || row->cfa.value != SR_SP || row->cfa_offset != 0;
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
#if SR_SIGNS_ADDRESSES
    uint64_t signature_mask; /* the bits of a return address that authenticate it */
#endif
#ifdef SR_VECTOR_LENGTH
    uint64_t (*vector_length)(void); /* that register's value, or 0; may be NULL */
#endif
};

static inline uint64_t sr_strip_signature(const struct sr_memory *memory, uint64_t address)
{
#if SR_SIGNS_ADDRESSES
    return address & ~memory->signature_mask;
#else
    (void)memory;
    return address;
#endif
}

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

#if SR_HAS_LINK_REGISTER
/* Corrects the row for an interrupted PC in the function from `start` to `end`, whose table holds
 * only at its calls. */
void sr_code_mend_row(const struct sr_memory *memory, uint64_t start, uint64_t end, uint64_t pc,
                      struct sr_row *row);

/* The row of the signal trampoline, which is in the vDSO. */
void sr_code_signal_return_row(struct sr_row *row);
#endif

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

#endif
