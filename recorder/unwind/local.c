/* A walk of the calling process: quick where packed rules suffice, by full steps elsewhere. */
#include "recorder/unwind/local.h"

#include "recorder/unwind/moved_code.h"
#include "recorder/unwind/rules.h"
#include "recorder/unwind/walker.h"

enum {
    MAX_OWN_FRAMES = 16
};

size_t sr_walker_size(void)
{
    return sizeof(struct sr_walker);
}

struct sr_range sr_walker_own_stack(const struct sr_walker *walker)
{
    return walker->readable.own;
}

static struct sr_walker *walker_of(void *readable)
{
    return (void *)((char *)readable - offsetof(struct sr_walker, readable));
}

static enum sr_code code_at(void *readable, uint64_t address)
{
    struct sr_walker *walker = walker_of(readable);
    if (address < SR_SMALLEST_PAGE || address > SR_FRAME_ADDRESS)
        return SR_CODE_NONE;
    return sr_modules_find(&walker->modules, address) ? SR_CODE_OF_MODULE : SR_CODE_GENERATED;
}

static bool is_in_v8(void *readable, uint64_t address)
{
    const struct sr_module *module = sr_modules_find(&walker_of(readable)->modules, address);
    return module && sr_image_exports(&module->image, SR_V8_SYMBOL);
}

void sr_walker_init(struct sr_walker *walker)
{
    sr_readable_init(&walker->readable);
    walker->memory = (struct sr_memory){.read = sr_readable_read,
                                        .context = &walker->readable,
                                        .code_at = code_at,
                                        .is_in_v8 = is_in_v8};
    sr_memory_is_of_this_machine(&walker->memory);
    sr_modules_init(&walker->modules);
    walker->memo.count = 0;
}

/* Takes a full step, and gives the frame that it left; or 0, if that was no frame after all. */
static enum sr_step step_fully(struct sr_walker *walker, uint64_t *frame)
{
    struct sr_position *position = &walker->position;
    if (position->exact)
        position->registers.value[SR_PC] = sr_moved_code_origin(position->registers.value[SR_PC]);
    uint64_t pc = position->registers.value[SR_PC];
    *frame = 0;
    if (pc > SR_FRAME_ADDRESS)
        return SR_STUCK;
    const struct sr_module *module =
        sr_modules_find(&walker->modules, sr_position_address(position));
    bool is_vouched_for = module || sr_position_is_chained(position);
    bool has_row =
        (module || !is_vouched_for) && sr_walker_find_row(walker, module, pc, position->exact);
    bool exact = position->exact || (has_row && walker->row.is_trampoline);
    if (!is_vouched_for && !exact && !sr_code_follows_call(&walker->memory, pc))
        return SR_STUCK;

    *frame = pc | (exact ? SR_FRAME_EXACT : 0) | (module ? 0 : SR_FRAME_NO_MODULE);
    if (has_row)
        return sr_step(position, &walker->row, &walker->memory);
    walker->modules.may_be_junk = true;
    return sr_step_without_row(position, module != NULL, module ? sr_module_entry(module) : 0,
                               &walker->memory, &walker->row);
}

static enum reel_ending at_root(const struct sr_walker *walker)
{
    return walker->position.guessed ? REEL_ENDING_UNWIND : REEL_ENDING_ROOT;
}

static enum reel_ending walk(struct sr_walker *walker, bool quickly, struct sr_trace *trace)
{
    const struct sr_position *position = &walker->position;
    trace->depth = 0;
    if (quickly && position->exact)
        sr_step_leaf_quickly(walker, trace);
    for (;;) {
        if (quickly && !position->exact && sr_register_is_known(&position->registers, SR_FP) &&
            !sr_position_lacks_sp(position) && sr_walk_quickly(walker, trace))
            return at_root(walker);
        if (trace->depth == trace->capacity)
            return position->registers.value[SR_PC] ? REEL_ENDING_DEPTH : REEL_ENDING_UNWIND;

        uint64_t frame;
        if (trace->stack_pointers)
            trace->stack_pointers[trace->depth] = position->registers.value[SR_SP];
        walker->row.cfa.where = SR_UNDEFINED;
        enum sr_step step = step_fully(walker, &frame);
        if (frame)
            trace->frames[trace->depth++] = frame;
        if (step != SR_STEPPED)
            return step == SR_AT_ROOT ? at_root(walker) : REEL_ENDING_UNWIND;
    }
}

/* The quick walk drops all registers but three. Did the last step fail for want of another? */
static bool lacked_register(const struct sr_walker *walker)
{
    const struct sr_registers *registers = &walker->position.registers;
    const struct sr_row *row = &walker->row;
    if (walker->position.guessed || sr_row_is_root(row))
        return false;
    if (row->cfa.where == SR_IN_REGISTER)
        return !sr_register_is_known(registers, (uint64_t)row->cfa.value) ||
               row->saved[SR_PC].where != SR_AT_OFFSET;
    return row->cfa.where == SR_IS_EXPRESSION;
}

static void begin_walk(struct sr_walker *walker)
{
    sr_readable_begin_walk(&walker->readable);
    sr_modules_begin_walk(&walker->modules);
}

static void start_at_caller(struct sr_walker *walker, const struct sr_caller *caller)
{
    struct sr_registers *registers = &walker->position.registers;
    registers->value[SR_PC] = caller->pc;
    registers->value[SR_SP] = caller->sp;
    registers->value[SR_FP] = caller->fp;
    registers->known = SR_WALK_REGISTERS;
    sr_position_begin(&walker->position, false);
}

/* Unwinds the recorder's own frames, to learn the rest of the caller's registers. */
static __attribute__((noinline, cold)) void walk_with_all_registers(struct sr_walker *walker,
                                                                    const struct sr_caller *caller,
                                                                    struct sr_trace *trace)
{
    struct sr_registers *registers = &walker->position.registers;
    registers->known = sr_registers_here(registers->value);
    sr_position_begin(&walker->position, true);
    uint64_t frame;
    for (unsigned count = 0; count < MAX_OWN_FRAMES && registers->value[SR_SP] != caller->sp;
         count++)
        if (step_fully(walker, &frame) != SR_STEPPED)
            break;
    if (registers->value[SR_SP] != caller->sp || registers->value[SR_PC] != caller->pc)
        start_at_caller(walker, caller);
    trace->ending = walk(walker, false, trace);
}

void sr_unwind_caller(struct sr_walker *walker, const struct sr_caller *caller,
                      struct sr_trace *trace)
{
    begin_walk(walker);
    start_at_caller(walker, caller);
    trace->ending = walk(walker, true, trace);
    if (trace->ending == REEL_ENDING_UNWIND && lacked_register(walker))
        walk_with_all_registers(walker, caller, trace);
}

static void walk_context(struct sr_walker *walker, const ucontext_t *context, bool quickly,
                         struct sr_trace *trace)
{
    struct sr_registers *registers = &walker->position.registers;
    for (unsigned number = 0; number < SR_REGISTER_COUNT; number++)
        memcpy(&registers->value[number], (const char *)context + sr_context_offset(number), 8);
    registers->known = SR_ALL_REGISTERS;
    sr_position_begin(&walker->position, true);
    trace->ending = walk(walker, quickly, trace);
}

void sr_unwind_signal(struct sr_walker *walker, const ucontext_t *context, struct sr_trace *trace)
{
    begin_walk(walker);
    walk_context(walker, context, true, trace);
    if (trace->ending == REEL_ENDING_UNWIND && lacked_register(walker))
        walk_context(walker, context, false, trace);
}

void sr_unwind_adopt(struct sr_walker *walker, struct sr_trace *trace)
{
    begin_walk(walker);
    for (uint64_t *frame = trace->frames; frame < trace->frames + trace->depth; frame++) {
        uint64_t address = (*frame & SR_FRAME_ADDRESS) - !(*frame & SR_FRAME_EXACT);
        walker->modules.may_be_junk = true;
        if (!sr_rule_find(address + 1, walker->modules.stamp) &&
            !sr_modules_find(&walker->modules, address))
            *frame |= SR_FRAME_NO_MODULE;
    }
}
