#include "recorder/unwind/step.h"

#include "recorder/unwind/expression.h"

enum {
    MAX_SWITCHES = 256,
    LARGE_FRAME = 64 << 10, /* a longer step, or one downward, may have left the stack */
    ENTRY_CODE_SIZE = 128,  /* of _start, in a program or the loader */
    ADDRESS_BITS = 56,
    PLT_PUSHES = 16, /* with a link register */
};

#if SR_HAS_LINK_REGISTER
/* The PLT pushes two words before it jumps to the loader, and glibc's table for lazy binding counts
 * from below them. No other has its return address above the CFA. */
static bool find_mended_row(const struct sr_cfi *cfi, const struct sr_fde *fde, uint64_t address,
                            struct sr_cfi_scratch *scratch, struct sr_row *row)
{
    if (!sr_cfi_row(cfi, fde, address, scratch, row))
        return false;
    struct sr_location *pc = &row->saved[SR_PC];
    if (pc->where != SR_AT_OFFSET || pc->value != 8 || row->interrupts ||
        row->cfa_offset > INT32_MAX - PLT_PUSHES)
        return true;
    row->cfa_offset += PLT_PUSHES;
    for (struct sr_location *saved = row->saved; saved < row->saved + SR_REGISTER_COUNT; saved++)
        if (saved->where == SR_AT_OFFSET && saved->value >= INT32_MIN + PLT_PUSHES)
            saved->value -= PLT_PUSHES;
    if (!sr_row_has_frame(row))
        *pc = (struct sr_location){SR_IN_REGISTER, SR_LR};
    return true;
}

/* A table that makes a frame and never takes it down is right only at calls. LLVM wrote such tables
 * until version 15, and so do authors of assembly. One that has its frame from the start is of a
 * function's cold part, which leaves by a jump that is no tail call. */
static bool find_interrupted_row(const struct sr_cfi *cfi, const struct sr_fde *fde, uint64_t bias,
                                 uint64_t pc, const struct sr_memory *memory,
                                 struct sr_cfi_scratch *scratch, struct sr_row *row)
{
    bool is_only_for_calls = sr_cfi_row(cfi, fde, fde->end - 1, scratch, row) &&
                             !scratch->has_epilogue && sr_row_has_frame(row) &&
                             scratch->row_start > fde->start;
    bool is_entered_from_plt = row->cfa_offset == -PLT_PUSHES;
    if (!find_mended_row(cfi, fde, pc - bias, scratch, row))
        return false;
    if (is_entered_from_plt) {
        if (scratch->row_start == fde->start && !sr_row_has_frame(row))
            row->cfa_offset = PLT_PUSHES;
    } else if (is_only_for_calls && !row->interrupts && !sr_row_is_root(row)) {
        sr_code_mend_row(memory, fde->start + bias, fde->end + bias, pc, row);
        scratch->row_start = pc - bias;
        scratch->row_end = pc - bias + 1;
    }
    return true;
}
#endif

bool sr_find_row(const struct sr_cfi *cfi, uint64_t bias, uint64_t pc, bool exact,
                 const struct sr_memory *memory, struct sr_cfi_scratch *scratch, struct sr_row *row)
{
    uint64_t address = pc - !exact - bias;
    struct sr_fde fde;
    bool found = cfi && sr_cfi_find(cfi, address, &fde);
    /* The byte before a trampoline may be the last of an unrelated function. */
    if ((!found || fde.end == pc - bias) && sr_code_trampoline_row(memory, pc, row))
        return true;
#if SR_HAS_LINK_REGISTER
    return found && (exact ? find_interrupted_row(cfi, &fde, bias, pc, memory, scratch, row)
                           : find_mended_row(cfi, &fde, address, scratch, row));
#else
    return found && sr_cfi_row(cfi, &fde, address, scratch, row);
#endif
}

static bool find_cfa(const struct sr_registers *registers, const struct sr_row *row,
                     const struct sr_memory *memory, uint64_t *cfa)
{
    if (row->cfa.where == SR_IS_EXPRESSION)
        return sr_evaluate(row, row->cfa.value, registers, memory, NULL, cfa);
    if (!sr_register_is_known(registers, (uint64_t)row->cfa.value))
        return false;
    *cfa = registers->value[row->cfa.value] + (uint64_t)row->cfa_offset;
    return true;
}

static bool copy_register(const struct sr_registers *registers, uint64_t number, uint64_t *value)
{
    if (!sr_register_is_known(registers, number))
        return false;
    *value = registers->value[number];
    return true;
}

/* At the end of a function that realigns its stack, gcc goes on locating saved registers through a
 * frame pointer that is the caller's again. They then seem to lie outside the frame. */
static bool is_stale_slot(const struct sr_registers *registers, const struct sr_row *row,
                          unsigned number, uint64_t cfa, uint64_t address)
{
    return !row->interrupts && row->cfa.where == SR_IN_REGISTER && number != SR_PC &&
           number != SR_SP && (address < registers->value[SR_SP] || address >= cfa);
}

static bool recover(const struct sr_registers *registers, const struct sr_row *row, unsigned number,
                    uint64_t cfa, const struct sr_memory *memory, uint64_t *value)
{
    struct sr_location location = row->saved[number];
    uint64_t address = cfa + (uint64_t)location.value;
    switch (location.where) {
    case SR_UNCHANGED:
        return number != SR_PC && copy_register(registers, number, value);
    case SR_IN_REGISTER:
        return copy_register(registers, (uint64_t)location.value, value);
    case SR_IS_OFFSET:
        *value = address;
        return true;
    case SR_AT_OFFSET:
        if (sr_read(memory, address, value, sizeof *value))
            return true;
        /* Compilers do not say that an epilogue has popped a register, and a copied stack lacks
         * what lies below the stack pointer. */
        return number != SR_PC && address < registers->value[SR_SP] &&
               copy_register(registers, number, value);
    case SR_IS_EXPRESSION:
        return sr_evaluate(row, location.value, registers, memory, &cfa, value);
    case SR_AT_EXPRESSION:
        if (!sr_evaluate(row, location.value, registers, memory, &cfa, &address))
            return false;
        if (is_stale_slot(registers, row, number, cfa, address))
            return copy_register(registers, number, value);
        return sr_read(memory, address, value, sizeof *value);
    default:
        return false;
    }
}

static bool recover_caller(const struct sr_registers *registers, const struct sr_row *row,
                           const struct sr_memory *memory, struct sr_registers *caller)
{
    uint64_t cfa;
    if (!find_cfa(registers, row, memory, &cfa))
        return false;
    *caller = (struct sr_registers){0};
    for (unsigned number = 0; number < SR_REGISTER_COUNT; number++)
        if (recover(registers, row, number, cfa, memory, &caller->value[number]))
            caller->known |= SR_REGISTER_BIT(number);
    if (row->saved[SR_SP].where == SR_UNCHANGED)
        caller->value[SR_SP] = cfa;
    if (SR_SIGNS_ADDRESSES && !row->interrupts)
        caller->value[SR_PC] = sr_strip_signature(memory, caller->value[SR_PC]);
    return sr_register_is_known(caller, SR_PC) && sr_register_is_known(caller, SR_SP) &&
           caller->value[SR_PC] >> ADDRESS_BITS == 0;
}

/* A caller's frame lies above its callee's, unless the callee has moved to another stack, as signal
 * handlers and split stacks do. Such a move never leads back into frames already seen. */
static bool move(struct sr_position *position, const struct sr_row *row,
                 const struct sr_registers *caller)
{
    uint64_t from = position->registers.value[SR_SP], to = caller->value[SR_SP];
    if (!row->interrupts && (to % 8 != 0 || caller->value[SR_PC] == 0))
        return false;
    /* The return address is then in a register: in vfork, or in a leaf with a link register. */
    bool holds_no_stack = to == from && position->exact && !row->interrupts;
    if (to <= from && !holds_no_stack) {
        if (to >= position->stack_start || position->switches == MAX_SWITCHES)
            return false;
        position->switches++;
    }
    if (row->interrupts || to - from > LARGE_FRAME)
        position->stack_start = to;
    position->registers = *caller;
    position->exact = row->interrupts;
    return true;
}

/* If the frame has a record and the frame pointer leads to it, the row tells how far below it the
 * stack pointer is. A function that only saves the frame pointer still has the saved value. */
static uint64_t sp_below_record(const struct sr_registers *registers, const struct sr_row *row,
                                const struct sr_memory *memory)
{
    uint64_t least = registers->value[SR_SP], fp = registers->value[SR_FP], saved;
    struct sr_location record = row->saved[SR_FP], pc = row->saved[SR_PC];
    if (row->cfa.where != SR_IN_REGISTER || row->cfa.value != SR_SP || row->interrupts ||
        record.where != SR_AT_OFFSET || pc.where != SR_AT_OFFSET || pc.value - 8 != record.value ||
        !sr_register_is_known(registers, SR_FP))
        return least;
    uint64_t height = (uint64_t)row->cfa_offset + (uint64_t)record.value;
    bool only_saves = sr_read(memory, least + height, &saved, sizeof saved) && saved == fp;
    return !only_saves && fp - height - least <= SR_LARGEST_GUESSED_FRAME ? fp - height : least;
}

enum sr_step sr_step(struct sr_position *position, const struct sr_row *row,
                     const struct sr_memory *memory)
{
    if (sr_row_is_root(row))
        return SR_AT_ROOT;
    /* There the C library's table takes a new thread for its parent. */
    if (SR_HAS_LINK_REGISTER && position->exact &&
        sr_code_starts_thread(memory, &position->registers))
        return SR_AT_ROOT;
    struct sr_registers caller, settled;
    const struct sr_registers *registers = &position->registers;
    if (sr_position_lacks_sp(position)) {
        settled = *registers;
        settled.value[SR_SP] = sp_below_record(registers, row, memory);
        registers = &settled;
    }
    return recover_caller(registers, row, memory, &caller) && move(position, row, &caller)
               ? SR_STEPPED
               : SR_STUCK;
}

/* Takes a step by a row that comes from no table, if it leads to just after a call. Within a chain
 * that holds it need not. */
static bool try_row(struct sr_position *position, const struct sr_row *row,
                    const struct sr_memory *memory, uint64_t alignment, bool is_chained)
{
    uint64_t cfa, sp = position->registers.value[SR_SP];
    struct sr_registers caller;
    bool needs_stack = row->saved[SR_PC].where == SR_AT_OFFSET;
    return find_cfa(&position->registers, row, memory, &cfa) &&
           (needs_stack ? cfa > sp : cfa >= sp) && cfa - sp <= SR_LARGEST_GUESSED_FRAME &&
           cfa % alignment == 0 && recover_caller(&position->registers, row, memory, &caller) &&
           (is_chained || sr_code_follows_call(memory, caller.value[SR_PC])) &&
           move(position, row, &caller);
}

static enum sr_code code_at(const struct sr_memory *memory, uint64_t address)
{
    return memory->code_at ? memory->code_at(memory->context, address) : SR_CODE_NONE;
}

static bool step_by_frame_pointer(struct sr_position *position, const struct sr_memory *memory,
                                  struct sr_row *row)
{
    struct sr_run *run = &position->run;
    uint64_t record = position->registers.value[SR_FP], address = sr_position_address(position);
    if (!sr_register_is_known(&position->registers, SR_FP) ||
        record - position->registers.value[SR_SP] > SR_LARGEST_GUESSED_FRAME)
        return false;
    if (record > run->chain.last_record)
        run->chain = sr_chain_follow(memory, record);
    sr_code_frame_pointer_row(row);
    if (!try_row(position, row, memory, 8, run->chain.holds))
        return false;
    /* V8's builtins are generated code too, though they lie in its file. */
    run->is_of_runtime =
        run->is_of_runtime || (run->is_chained && sr_chain_enters_v8(memory, address, record));
    run->is_chained = run->chain.holds;
    run->was_guessed |= !run->chain.holds;
    return true;
}

/* Compiled code calls generated code through a pointer. If it has called a module, the frame
 * pointer may have been that of the function there. */
static bool may_have_skipped_frames(const struct sr_position *position,
                                    const struct sr_memory *memory)
{
    uint64_t pc = position->registers.value[SR_PC];
    if (code_at(memory, pc - 1) != SR_CODE_OF_MODULE)
        return false;
    uint64_t target = sr_code_call_target(memory, pc);
    return target && code_at(memory, target) == SR_CODE_OF_MODULE;
}

/* Where the code does not tell, the frame pointer is followed: that may skip a caller, whereas the
 * top of the stack may invent one. */
static bool step_if_frameless(struct sr_position *position, const struct sr_memory *memory,
                              struct sr_row *row)
{
    const uint64_t *registers = position->registers.value;
    enum sr_framing framing =
        sr_code_frameless_row(memory, registers[SR_PC], registers[SR_SP], row);
    position->run.was_guessed |= framing == SR_FRAMING_UNSURE;
    return framing == SR_FRAMELESS && try_row(position, row, memory, 8, false);
}

enum sr_step sr_step_without_row(struct sr_position *position, bool in_module, uint64_t entry,
                                 const struct sr_memory *memory, struct sr_row *scratch)
{
    uint64_t pc = position->registers.value[SR_PC];
    if (position->exact && sr_code_starts_thread(memory, &position->registers))
        return SR_AT_ROOT;
    struct sr_run *run = &position->run;
    if (run->next_sp != position->registers.value[SR_SP])
        *run = (struct sr_run){.was_guessed = position->guessed};
    bool is_generated =
        !in_module && code_at(memory, sr_position_address(position)) == SR_CODE_GENERATED;
    bool is_linked = run->is_chained && (run->is_of_runtime || is_generated);
    run->is_of_runtime |= is_generated;

    /* Reading on past a call that never returns would end with a misaligned stack. */
    bool knows_size = false;
    if (!is_linked && !sr_position_lacks_sp(position) &&
        (is_generated ? sr_code_row_from_sure_exit(memory, pc, scratch)
                      : sr_code_row_from_exit(memory, pc, scratch)) &&
        try_row(position, scratch, memory, 16, false)) {
        run->was_guessed |= !in_module && !is_generated;
        run->is_chained = false;
        knows_size = true;
        position->guessed |= run->was_guessed;
    } else if (entry && pc - entry < ENTRY_CODE_SIZE) {
        return SR_AT_ROOT;
    } else if (position->exact && step_if_frameless(position, memory, scratch)) {
        position->guessed |= !is_generated;
    } else if (step_by_frame_pointer(position, memory, scratch)) {
        position->guessed =
            run->was_guessed || !run->is_of_runtime || may_have_skipped_frames(position, memory);
    } else {
        return SR_STUCK;
    }
    run->next_sp = position->registers.value[SR_SP];
#if SR_HAS_LINK_REGISTER
    run->sp_is_least = !knows_size;
#else
    (void)knows_size;
#endif
    return SR_STEPPED;
}
