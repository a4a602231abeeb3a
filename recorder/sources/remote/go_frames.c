/* Go's frames are stepped by their sizes, which is right in frameless leaves and prologues too. But
 * the runtime often works on a system stack, while the goroutine that it works for is on another,
 * which is not in the copy. The frame pointers lead there, and the kernel followed them when it
 * took the sample, so the walk goes on along that chain. */
#include "recorder/sources/remote/frames.h"

enum {
    LARGEST_SEARCHED_FUNCTION = 32 << 10
};

struct go_frame {
    const struct region *region;
    struct go_function function;
};

static bool is_named(const struct go_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

/* mcall and morestack leave their goroutine for good: it may be running elsewhere already. */
static bool is_root(const struct go_function *function)
{
    return is_named(function, "runtime.goexit") || is_named(function, "runtime.mcall") ||
           is_named(function, "runtime.morestack") ||
           (function->is_outermost && !is_named(function, "runtime.sigtramp"));
}

/* A signal handler makes it look as if the interrupted instruction had called these. */
static bool is_injected(const struct go_function *function)
{
    return is_named(function, "runtime.asyncPreempt") || is_named(function, "runtime.sigpanic");
}

static bool find_frame(const struct remote_walk *walk, uint64_t address, struct go_frame *frame)
{
    frame->region = space_find(walk->sample->space, address);
    return frame->region && frame->region->file &&
           go_table_find(&frame->region->file->go, address - frame->region->module->bias,
                         &frame->function);
}

static uint64_t start_of(const struct go_frame *frame)
{
    return frame->region->module->bias + frame->function.start;
}

/* The rest of the kernel's chain from the frame record at `fp`, if the chain passes through it. */
static bool find_in_chain(struct remote_walk *walk, uint64_t fp, struct cursor *rest)
{
    *rest = walk->chain;
    uint64_t record = walk->chain_record;
    while (record != fp && cursor_left(rest)) {
        if (!sr_read(&walk->memory, record, &record, sizeof record))
            return false;
        cursor_take(rest, sizeof record);
    }
    return cursor_left(rest) > 0;
}

/* Finds where `caller` calls `callee`. Of several such calls it takes the one after the mention of
 * `closure`, if there is that; failing all, the function's start, as an exact address. */
static bool find_call(const struct go_frame *caller, uint64_t callee, uint64_t closure,
                      struct reel_frame *frame)
{
    uint8_t code[LARGEST_SEARCHED_FUNCTION];
    uint64_t start = start_of(caller), size = caller->function.end - caller->function.start;
    if (size > sizeof code ||
        !mapped_file_read(caller->region->file, caller->function.start, code, size))
        return false;
    struct sr_section function = {code, size, start};
    uint64_t first = sr_code_find_call(&function, start, callee);
    if (!first)
        return false;
    uint64_t pc = first;
    if (sr_code_find_call(&function, first, callee)) {
        uint64_t mention = sr_code_find_reference(&function, start, closure);
        pc = mention ? sr_code_find_call(&function, mention, callee) : 0;
    }
    *frame = (struct reel_frame){.pc = pc ? pc : start, .exact = !pc};
    return true;
}

/* The chain skips the caller of a function that has no frame record. That caller is the function
 * that the chain's next address follows a call to, or the one whose closure is being run. */
static bool restore_caller(struct remote_walk *walk, const struct go_frame *frame, uint64_t next_pc)
{
    struct go_frame caller, closure;
    bool has_closure =
        walk->depth >= 2 &&
        find_frame(walk, walk->frames[walk->depth - 2].pc - 1 + walk->frames[walk->depth - 2].exact,
                   &closure);
    uint64_t closure_start = has_closure ? start_of(&closure) : 0;
    struct reel_frame call;
    bool found = find_frame(walk, sr_code_call_target(&walk->memory, next_pc), &caller) &&
                 find_call(&caller, start_of(frame), closure_start, &call);
    if (!found && has_closure) {
        caller.region = closure.region;
        found = go_table_parent(&closure.region->file->go, &closure.function, &caller.function) &&
                find_call(&caller, start_of(frame), closure_start, &call);
    }
    return found && remote_append(walk, caller.region, call.pc, call.exact);
}

/* Before 1.21, Go for AArch64 does not adjust the frame pointers in a stack that it moves. They
 * then lead into the old stack, which another goroutine may have by now. */
static bool may_have_called(const struct remote_walk *walk, const struct go_frame *callee,
                            uint64_t pc)
{
    uint64_t target = sr_code_call_target(&walk->memory, pc);
    return !target || target == start_of(callee);
}

static enum sr_step follow_chain(struct remote_walk *walk, const struct go_frame *from,
                                 bool has_record)
{
    const struct sr_registers *registers = &walk->position.registers;
    struct cursor chain;
    if (!sr_register_is_known(registers, SR_FP) ||
        !find_in_chain(walk, registers->value[SR_FP], &chain))
        return SR_STUCK;
    struct go_frame frame = *from;
    while (cursor_left(&chain)) {
        bool exact = is_injected(&frame.function);
        uint64_t pc = sr_strip_signature(&walk->memory, cursor_fixed(&chain, 8));
        bool skips_caller =
            !has_record && sr_code_call_target(&walk->memory, pc) != start_of(&frame);
        if (SR_HAS_LINK_REGISTER && has_record && !exact && !may_have_called(walk, &frame, pc))
            return SR_STUCK;
        if ((skips_caller && !restore_caller(walk, &frame, pc)) ||
            !find_frame(walk, pc - !exact, &frame) || !remote_append(walk, frame.region, pc, exact))
            return SR_STUCK;
        if (is_root(&frame.function))
            return SR_AT_ROOT;
        uint64_t address = pc - !exact - frame.region->module->bias;
        has_record = go_table_frame_size(&frame.region->file->go, &frame.function, address) > 0;
    }
    walk->outran_copy = true;
    return SR_STUCK;
}

/* The signal trampoline is a Go function too, of which Go's tables know nothing special. */
static bool find_signal_row(struct remote_walk *walk, const struct go_frame *frame)
{
    return strncmp(frame->function.name, "runtime.sigreturn", 17) == 0 &&
           sr_code_trampoline_row(&walk->memory, walk->position.registers.value[SR_PC], &walk->row);
}

/* After a switch the frame's size leads to an arbitrary word of the other stack. */
static bool returns_to_its_caller(struct remote_walk *walk, const struct go_frame *frame)
{
    struct sr_position caller = walk->position;
    return sr_step(&caller, &walk->row, &walk->memory) == SR_STEPPED &&
           sr_code_call_target(&walk->memory, caller.registers.value[SR_PC]) == start_of(frame);
}

/* Around a call of duffzero or duffcopy, a function keeps a second frame record just below its
 * stack pointer, where the copy does not reach. That record points to the function's own. */
static void leave_second_record(struct remote_walk *walk, uint64_t own_record)
{
    uint64_t *registers = walk->position.registers.value;
    if (registers[SR_FP] != SR_GO_DUFF_RECORD(registers[SR_SP]))
        return;
    if (walk->chain_record == registers[SR_FP]) {
        cursor_take(&walk->chain, sizeof own_record);
        walk->chain_record = own_record;
    }
    registers[SR_FP] = own_record;
}

/* With a link register, the handler has pushed that of the interrupted function. */
static void undo_injection(struct sr_row *row)
{
    row->interrupts = true;
#if SR_HAS_LINK_REGISTER
    row->saved[SR_LR] = (struct sr_location){SR_AT_OFFSET, 0};
    row->saved[SR_SP] = (struct sr_location){SR_IS_OFFSET, 16};
#endif
}

/* On AArch64 a record begins just below its frame, so a copy lacks the innermost. A caller in Go
 * has its own in the same place, and the chain goes on from there. */
static enum sr_step step_past_record(struct remote_walk *walk, const struct region *region,
                                     uint64_t record, uint64_t cfa)
{
    bool is_copied = record >= walk->sample->registers.value[SR_SP] || !SR_HAS_LINK_REGISTER;
    if (is_copied) {
        walk->row.saved[SR_FP] = (struct sr_location){SR_AT_OFFSET, (int32_t)(record - cfa)};
        return remote_step(walk, region);
    }
    int32_t pushed = walk->row.interrupts ? 16 : 0;
    walk->row.saved[SR_FP] = (struct sr_location){SR_IS_OFFSET, pushed - 8};
    enum sr_step outcome = remote_step(walk, region);
    if (outcome == SR_STEPPED && walk->chain_record == record) {
        cursor_take(&walk->chain, sizeof record);
        walk->chain_record = walk->position.registers.value[SR_FP];
    }
    return outcome;
}

enum sr_step go_step(struct remote_walk *walk, const struct region *region,
                     const struct go_function *function)
{
    struct sr_position *position = &walk->position;
    const uint64_t *registers = position->registers.value;
    struct go_frame frame = {region, *function};
    if (find_signal_row(walk, &frame))
        return remote_append(walk, region, registers[SR_PC], true)
                   ? sr_step(position, &walk->row, &walk->memory)
                   : SR_STUCK;
    if (!remote_append(walk, region, registers[SR_PC], position->exact))
        return SR_STUCK;
    if (is_root(function))
        return SR_AT_ROOT;
    if (!remote_find_go_row(walk, region, function))
        return sr_step_without_row(position, true, 0, &walk->memory, &walk->row);

    /* Go's tables leave out the frame pointer. Once it is set, it points to its old value. */
    uint64_t cfa = registers[SR_SP] + (uint64_t)walk->row.cfa_offset;
    uint64_t record = SR_GO_FRAME_RECORD(registers[SR_SP], cfa);
    bool has_frame = walk->row.cfa_offset > SR_CALL_PUSHES;
    if (has_frame)
        leave_second_record(walk, record);
    bool has_record = has_frame && registers[SR_FP] == record;
    if (is_injected(function))
        undo_injection(&walk->row);

    if (function->switches_stack && !returns_to_its_caller(walk, &frame))
        return follow_chain(walk, &frame, has_frame);
    if ((has_record ? step_past_record(walk, region, record, cfa) : remote_step(walk, region)) ==
        SR_STEPPED)
        return SR_STEPPED;
    /* Only in its prologue or epilogue does a function with a frame lack its record. */
    if (has_frame && !has_record && !position->exact)
        return SR_STUCK;
    return follow_chain(walk, &frame, has_record);
}
