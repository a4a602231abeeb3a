/* Of a sleeping thread the kernel shows only the stack pointer and the PC. If no callee has saved
 * the frame pointer, a function that is unwound by it needs its frame record found on the stack.
 * The function's variables may hold the remains of older records, so the search starts above
 * them, as far as its first instructions tell. */
#include "recorder/sources/remote/frames.h"

enum {
    MOST_SEARCHED = 64 << 10,
    LARGEST_FUNCTION = 16 << 10,
    SMALL_FRAME = 128,
    ALIGNMENT = SR_HAS_LINK_REGISTER ? 8 : 16, /* of a frame record */
};

/* The bytes between the frame record and the lowest register that the row has saved. With a link
 * register, room for those is made together with the variables'. */
static uint64_t saved_size(const struct sr_row *row)
{
    int64_t lowest = -row->cfa_offset;
    for (unsigned number = 0; number < SR_REGISTER_COUNT; number++)
        if (row->saved[number].where == SR_AT_OFFSET && row->saved[number].value < lowest)
            lowest = row->saved[number].value;
    return (uint64_t)(-row->cfa_offset - lowest);
}

/* Its run-time address, or 0. `is_fixed` says whether its frame always has one size. */
static uint64_t find_function(const struct remote_walk *walk, const struct region *region,
                              bool *is_fixed)
{
    uint64_t start, end;
    if (!remote_find_function(region, sr_position_address(&walk->position), &start, &end))
        return 0;
    uint8_t code[LARGEST_FUNCTION];
    size_t size = end - start;
    *is_fixed = size <= sizeof code && sr_read(&walk->memory, start, code, size) &&
                !sr_code_resizes_frame(&(struct sr_section){code, size, start});
    return start;
}

enum evidence {
    NO_CALL,
    CALLS_ANOTHER,
    MAY_CALL_IT, /* through a register */
    CALLS_IT,
};

static enum evidence weigh_record(struct remote_walk *walk, uint64_t start, uint64_t record)
{
    uint64_t pc;
    if (!sr_read(&walk->memory, record + sizeof pc, &pc, sizeof pc))
        return NO_CALL;
    pc = sr_strip_signature(&walk->memory, pc);
    const struct region *caller = space_find(walk->sample->space, pc - 1);
    /* Generated code may jump, and have pushed the address itself. */
    if (caller && !caller->module)
        return sr_chain_follow(&walk->memory, record).holds ? MAY_CALL_IT : NO_CALL;
    if (!caller || !sr_code_follows_call(&walk->memory, pc))
        return NO_CALL;
    uint64_t target = sr_code_call_target(&walk->memory, pc);
    uint64_t slot = target == start ? 0 : sr_code_call_slot(&walk->memory, pc);
    if (!start || (slot && !proc_read_memory(walk->sample->tid, slot, &target, sizeof target)))
        return MAY_CALL_IT;
    return !target ? MAY_CALL_IT : target == start ? CALLS_IT : CALLS_ANOTHER;
}

/* Whether the record at `outer` may be that of an earlier call of the function which is still under
 * way. A return address in the function then lies between the two. */
static bool may_recur(struct remote_walk *walk, const struct region *region, uint64_t inner,
                      uint64_t outer)
{
    uint64_t start, end, word;
    if (!remote_find_function(region, sr_position_address(&walk->position), &start, &end))
        return true;
    for (; inner < outer; inner += sizeof word)
        if (!sr_read(&walk->memory, inner, &word, sizeof word) ||
            sr_strip_signature(&walk->memory, word) - start - 1 < end - start)
            return true;
    return false;
}

static void set_frame_pointer(struct sr_position *position, uint64_t record, bool is_guess)
{
    position->registers.value[SR_FP] = record;
    position->registers.known |= SR_REGISTER_BIT(SR_FP);
    position->guessed |= is_guess;
    position->run.was_guessed |= is_guess;
}

/* The stubs through which generated code makes native calls have small frames, with little room for
 * the remains of others. Its frames need not be aligned as the ABI's are. */
static void find_in_generated_code(struct remote_walk *walk)
{
    uint64_t sp = walk->position.registers.value[SR_SP], word;
    for (uint64_t record = sp;
         record - sp < MOST_SEARCHED && sr_read(&walk->memory, record, &word, sizeof word);
         record += sizeof word) {
        if (sr_chain_follow(&walk->memory, record).holds) {
            set_frame_pointer(&walk->position, record, record - sp > SMALL_FRAME);
            return;
        }
    }
}

void remote_find_frame_pointer(struct remote_walk *walk, const struct region *region, bool has_row)
{
    if (!region->module) {
        find_in_generated_code(walk);
        return;
    }
    struct sr_position *position = &walk->position;
    const uint64_t *registers = position->registers.value;
    bool is_fixed = false;
    uint64_t start = has_row && region->file ? find_function(walk, region, &is_fixed) : 0;
    uint64_t lowest = registers[SR_SP];
    if (start)
        lowest += (SR_HAS_LINK_REGISTER ? 0 : saved_size(&walk->row)) +
                  sr_code_variables_size(&walk->memory, start, registers[SR_PC]);
    uint64_t first = (lowest + ALIGNMENT - 1) & -(uint64_t)ALIGNMENT, word, possible = 0;
    for (uint64_t record = first; record - first < MOST_SEARCHED && (start || !possible) &&
                                  sr_read(&walk->memory, record, &word, sizeof word);
         record += ALIGNMENT) {
        enum evidence evidence = weigh_record(walk, start, record);
        /* Where the code says that it is, a tail call explains a call of another function. */
        if (evidence == CALLS_IT || (is_fixed && record == lowest && evidence != NO_CALL)) {
            set_frame_pointer(
                position, record,
                possible && (!SR_HAS_LINK_REGISTER || may_recur(walk, region, possible, record)));
            return;
        }
        if (evidence == MAY_CALL_IT && !possible)
            possible = record;
    }
    if (possible)
        set_frame_pointer(position, possible, true);
}
