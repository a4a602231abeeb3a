/* Finds a frame's size by reading its code as far as a return or a tail call. The vDSO and the PLT
 * have no tables, and those of LLVM before 15 are wrong in every prologue and epilogue. */
#include "common/arch/aarch64/code_reader.h"

#define PUSH_X16_X30 0xa9bf7bf0u

enum {
    MAX_INSTRUCTIONS = 256,
    MAX_BLOCK = 32, /* of a prologue or an epilogue, in instructions */
    MAX_BRANCHES = 32,
    MAX_STORES = 16,
    MAX_ADJUSTMENT = 1 << 24,
    FIRST_PRESERVED = 19,
};

enum outcome {
    GO_ON,
    LEFT,
    UNKNOWN
};

struct store {
    int32_t offset;
    struct sr_location value;
};

struct path {
    const struct sr_memory *memory;
    uint64_t pc;
    uint64_t start, end; /* of the function, if it has a table; the path then ends at a call */
    bool distrusts_jumps, has_released;
    /* Offsets count from the first value of the stack pointer, or of the frame pointer once the
     * former has been set from it. */
    int32_t origin, sp, fp;
    bool has_set_fp;
    struct sr_location saved[SR_LR + 1 - FIRST_PRESERVED];
    struct store stores[MAX_STORES]; /* the path's own, which are not on the real stack yet */
    uint32_t branches[MAX_BRANCHES]; /* that it has passed once */
    unsigned store_count, branch_count;
};

static bool is_preserved(unsigned number)
{
    return number >= FIRST_PRESERVED && number <= SR_LR;
}

static struct sr_location *location_of(struct path *path, unsigned number)
{
    return &path->saved[number - FIRST_PRESERVED];
}

static void overwrite(struct path *path, unsigned number)
{
    if (is_preserved(number))
        location_of(path, number)->where = SR_UNDEFINED;
    path->has_set_fp &= number != SR_FP;
}

static enum outcome set_sp(struct path *path, int64_t offset)
{
    if (offset < -MAX_ADJUSTMENT || offset > MAX_ADJUSTMENT)
        return UNKNOWN;
    path->has_released |= offset > path->sp;
    path->sp = (int32_t)offset;
    return GO_ON;
}

static void load(struct path *path, unsigned number, int32_t offset)
{
    overwrite(path, number);
    *location_of(path, number) = (struct sr_location){SR_AT_OFFSET, offset};
    for (unsigned i = 0; i < path->store_count; i++)
        if (path->stores[i].offset == offset)
            *location_of(path, number) = path->stores[i].value;
}

static bool store(struct path *path, unsigned number, int32_t offset)
{
    struct sr_location value = *location_of(path, number);
    if (value.where == SR_UNDEFINED) /* a variable */
        return true;
    if (path->store_count == MAX_STORES)
        return false;
    if (value.where == SR_UNCHANGED)
        value = (struct sr_location){SR_IN_REGISTER, (int32_t)number};
    path->stores[path->store_count++] = (struct store){offset, value};
    return true;
}

static enum outcome follow_transfer(struct path *path, unsigned base, const struct transfer *moved)
{
    for (unsigned i = 0; i < moved->count; i++) {
        unsigned number = moved->registers[i];
        int32_t offset = path->sp + (int32_t)moved->offset + 8 * (int32_t)i;
        if (!is_preserved(number))
            continue;
        if (moved->loads && base == SR_SP)
            load(path, number, offset);
        else if (moved->loads)
            overwrite(path, number);
        else if (base == SR_SP && !store(path, number, offset))
            return UNKNOWN;
    }
    return base == SR_SP ? set_sp(path, path->sp + moved->writeback) : GO_ON;
}

static enum outcome set_sp_from_fp(struct path *path, int64_t distance)
{
    if (path->has_set_fp)
        return set_sp(path, path->fp + distance);
    if (location_of(path, SR_FP)->where != SR_UNCHANGED)
        return UNKNOWN;
    for (unsigned number = FIRST_PRESERVED; number <= SR_LR; number++)
        if (location_of(path, number)->where == SR_AT_OFFSET)
            overwrite(path, number);
    path->origin = SR_FP;
    path->store_count = 0;
    return set_sp(path, distance);
}

static enum outcome follow_addition(struct path *path, uint32_t code)
{
    unsigned to = target_register(code), from = base_register(code);
    if (to == SR_SP && from == SR_SP)
        return set_sp(path, path->sp + added_constant(code));
    if (to == SR_SP)
        return from == SR_FP ? set_sp_from_fp(path, added_constant(code)) : UNKNOWN;
    overwrite(path, to);
    if (to == SR_FP && from == SR_SP) {
        path->has_set_fp = true;
        path->fp = path->sp + (int32_t)added_constant(code);
    }
    return GO_ON;
}

/* Either way has the same frame. Going the other way the second time leads out of a loop. */
static enum outcome follow_branch(struct path *path, uint32_t code, uint64_t address)
{
    for (unsigned i = 0; i < path->branch_count; i++) {
        if (path->branches[i] == (uint32_t)address) {
            path->branches[i] = path->branches[--path->branch_count];
            path->pc = branch_target(code, address);
            return GO_ON;
        }
    }
    if (path->branch_count == MAX_BRANCHES)
        return UNKNOWN;
    path->branches[path->branch_count++] = (uint32_t)address;
    return GO_ON;
}

static enum outcome follow_indirect_jump(struct path *path, uint64_t address)
{
    if (path->end)
        return path->has_released ? LEFT : UNKNOWN;
    if (path->distrusts_jumps && location_of(path, SR_FP)->where != SR_AT_OFFSET)
        return UNKNOWN;
    /* The first PLT entry jumps to the loader with two words on the stack. */
    if (instruction_at(path->memory, address - 4 * INSTRUCTION_SIZE) == PUSH_X16_X30)
        set_sp(path, path->sp + 16);
    return LEFT;
}

static bool is_in_function(const struct path *path, uint64_t address)
{
    return !path->end || (address >= path->start && address < path->end);
}

static enum outcome follow_instruction(struct path *path)
{
    uint64_t address = path->pc;
    uint32_t code = is_in_function(path, address) ? instruction_at(path->memory, address) : 0;
    path->pc += INSTRUCTION_SIZE;
    struct transfer transfer;
    if (is_return(code))
        return LEFT;
    if (is_indirect_jump(code))
        return follow_indirect_jump(path, address);
    if (never_goes_on(code) || computes_stack_pointer(code))
        return UNKNOWN;
    if (is_direct_jump(code)) {
        path->pc = branch_target(code, address);
        return is_in_function(path, path->pc) ? GO_ON : LEFT;
    }
    if (is_conditional_branch(code))
        return follow_branch(path, code, address);
    if (is_any_call(code)) {
        overwrite(path, SR_LR);
        return path->end ? UNKNOWN : GO_ON;
    }
    if (adds_constant(code))
        return follow_addition(path, code);
    if (decode_transfer(code, &transfer))
        return follow_transfer(path, base_register(code), &transfer);
    bool computes_integer = field(code, 26, 3) == 4 || field(code, 25, 3) == 5;
    if (computes_integer)
        overwrite(path, target_register(code));
    return GO_ON;
}

static struct path path_from(const struct sr_memory *memory, uint64_t pc)
{
    return (struct path){.memory = memory, .pc = pc, .origin = SR_SP};
}

/* `row` changes only if there is a way out. */
static bool follow_to_exit(struct path *path, struct sr_row *row)
{
    enum outcome outcome = GO_ON;
    for (unsigned count = 0; count < MAX_INSTRUCTIONS && outcome == GO_ON; count++)
        outcome = follow_instruction(path);
    if (outcome != LEFT || path->sp < 0 || location_of(path, SR_LR)->where == SR_UNDEFINED)
        return false;

    init_leaf_row(row);
    row->cfa.value = path->origin;
    row->cfa_offset = path->sp;
    for (unsigned number = FIRST_PRESERVED; number <= SR_LR; number++) {
        struct sr_location location = *location_of(path, number);
        location.value -= location.where == SR_AT_OFFSET ? path->sp : 0;
        if (location.where != SR_UNCHANGED)
            row->saved[number == SR_LR ? SR_PC : number] = location;
    }
    return true;
}

bool sr_code_row_from_exit(const struct sr_memory *memory, uint64_t pc, struct sr_row *row)
{
    struct path path = path_from(memory, pc);
    return follow_to_exit(&path, row);
}

bool sr_code_row_from_sure_exit(const struct sr_memory *memory, uint64_t pc, struct sr_row *row)
{
    struct path path = path_from(memory, pc);
    path.distrusts_jumps = true;
    return follow_to_exit(&path, row);
}

/* Follows the instructions that have run since the last branch. */
static bool follow_block_up_to(struct path *path, uint64_t start, uint64_t pc)
{
    while (path->pc > start && pc - path->pc < MAX_BLOCK * INSTRUCTION_SIZE &&
           !ends_block(instruction_at(path->memory, path->pc - INSTRUCTION_SIZE)))
        path->pc -= INSTRUCTION_SIZE;
    bool is_understood = true;
    while (path->pc < pc)
        is_understood &= follow_instruction(path) == GO_ON;
    return is_understood;
}

void sr_code_mend_row(const struct sr_memory *memory, uint64_t start, uint64_t end, uint64_t pc,
                      struct sr_row *row)
{
    struct path path = path_from(memory, pc);
    bool is_understood = follow_block_up_to(&path, start, pc);
    if (sr_row_has_frame(row)) {
        bool has_released = path.has_released;
        path = path_from(memory, pc);
        path.start = start;
        path.end = end;
        path.has_released = has_released;
        follow_to_exit(&path, row);
    } else if ((is_understood || path.has_set_fp) && path.origin == SR_SP && path.sp < 0) {
        row->cfa.value = path.has_set_fp ? SR_FP : SR_SP;
        row->cfa_offset = path.has_set_fp ? -path.fp : -path.sp;
        for (const struct store *at = path.stores; at < path.stores + path.store_count; at++)
            if (at->value.where == SR_IN_REGISTER && at->value.value != SR_LR)
                row->saved[at->value.value] = (struct sr_location){SR_AT_OFFSET, at->offset};
    }
}
