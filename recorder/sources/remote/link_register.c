/* Of a sleeping thread the kernel does not show the link register, and a function that only makes a
 * system call has its return address nowhere else. But its caller has saved its own. That one
 * follows a call of the caller, whose code in turn has the call that is sought. The caller's row
 * must then place the saved address just where it was found. */
#include <stdlib.h>

#include "common/arch/decoder.h"
#include "recorder/sources/remote/frames.h"

#if SR_HAS_LINK_REGISTER

enum {
    MOST_SEARCHED = 64 << 10, /* bytes of the stack */
    MOST_TRIED = 256,         /* return addresses among them */
    LARGEST_FUNCTION = 128 << 10,
    MOST_HOPS = 3,       /* through PLT entries and veneers */
    MOST_TAIL_CALLS = 2, /* on the way to the caller */
    LONGEST_STUB = 32,
    INSTRUCTION = 4,
    MOST_INDIRECT = 8, /* among those */
    THREAD_RECORD_REACH = 8192,
    STALE_REACH = 512,
};

struct search {
    struct remote_walk *walk;
    uint64_t leaf;     /* its start */
    uint64_t sp, slot; /* the caller's, and where its return address seems to be */
    struct found_call *found;
};

struct function {
    const struct region *region;
    struct sr_section code;
};

/* The caller frees the code. It is empty unless a table has a function at the address. */
static struct function read_function(const struct remote_walk *walk, uint64_t address)
{
    struct function function = {.region = space_find(walk->sample->space, address)};
    uint64_t start, end;
    if (!remote_find_function(function.region, address, &start, &end) ||
        end - start > LARGEST_FUNCTION)
        return function;
    uint8_t *code = malloc(end - start);
    bool is_read = code && sr_read(&walk->memory, start, code, end - start);
    function.code = (struct sr_section){code, is_read ? end - start : 0, start};
    return function;
}

static uint64_t destination_of(const struct search *search, struct jump jump)
{
    const struct remote_walk *walk = search->walk;
    for (int hops = 0;; hops++) {
        uint8_t code[LONGEST_STUB];
        uint64_t target = jump.target;
        if (jump.through_slot &&
            !proc_read_memory(walk->sample->tid, jump.target, &target, sizeof target))
            return 0;
        target = sr_strip_signature(&walk->memory, target);
        if (target == search->leaf || hops == MOST_HOPS ||
            !sr_read(&walk->memory, target, code, sizeof code) ||
            !decoder_for(SAMPLED_MACHINE)->jump(cursor_over(code, sizeof code), target, &jump) ||
            jump.is_conditional)
            return target;
    }
}

/* Finds the next call, or else jump out of the function, that ends after `*end`. */
static bool next_branch(const struct search *search, const struct sr_section *code, bool is_call,
                        uint64_t *end, uint64_t *destination)
{
    const struct code_decoder *decoder = decoder_for(SAMPLED_MACHINE);
    for (*end += INSTRUCTION; *end - code->address <= code->size; *end += INSTRUCTION) {
        size_t size = *end - code->address;
        struct cursor before =
            cursor_from(cursor_over(code->data, size),
                        size > decoder->look_back ? size - decoder->look_back : 0);
        struct jump jump;
        if (decoder->branch_before(before, *end, is_call, &jump) &&
            (is_call || jump.target - code->address >= code->size)) {
            *destination = destination_of(search, jump);
            return true;
        }
    }
    return false;
}

static bool jumps_to_leaf(const struct search *search, uint64_t address)
{
    struct function function = read_function(search->walk, address);
    uint64_t end = function.code.address, destination = 0;
    while (destination != search->leaf &&
           next_branch(search, &function.code, false, &end, &destination))
        continue;
    free((void *)function.code.data);
    return destination == search->leaf;
}

/* Whether the frame that returns to `pc` would have saved its own return address in the slot. */
static bool explains_slot(const struct search *search, const struct function *caller, uint64_t pc)
{
    struct remote_walk *walk = search->walk;
    walk->position.registers.value[SR_PC] = pc;
    walk->position.exact = false;
    const struct region *region = caller->region;
    struct go_function go;
    if (go_table_find(&region->file->go, pc - 1 - region->module->bias, &go)
            ? !remote_find_go_row(walk, region, &go)
            : !remote_find_row(walk, region))
        return false;
    const struct sr_row *row = &walk->row;
    if (row->cfa.where != SR_IN_REGISTER || row->saved[SR_PC].where != SR_AT_OFFSET)
        return false;
    uint64_t base = search->slot - (uint64_t)row->saved[SR_PC].value - (uint64_t)row->cfa_offset;
    if (row->cfa.value != SR_FP)
        return row->cfa.value == SR_SP && base == search->sp;
    uint64_t lowest = search->sp + sr_code_variables_size(&walk->memory, caller->code.address, pc);
    return base == lowest || (base > lowest && sr_code_resizes_frame(&caller->code));
}

static void find_calls(const struct search *search, const struct function *caller)
{
    struct found_call *found = search->found;
    uint64_t end = caller->code.address, destination;
    while (!found->vague_start && next_branch(search, &caller->code, true, &end, &destination)) {
        if (destination != search->leaf && !jumps_to_leaf(search, destination))
            continue;
        found->has_calls = true;
        if (found->pc)
            found->vague_start = caller->code.address;
        else if (explains_slot(search, caller, end))
            found->pc = end;
    }
}

static void search_function(const struct search *search, uint64_t address, int tail_calls)
{
    struct function caller = read_function(search->walk, address);
    find_calls(search, &caller);
    uint64_t end = caller.code.address, destination;
    while (!search->found->pc && tail_calls < MOST_TAIL_CALLS &&
           next_branch(search, &caller.code, false, &end, &destination))
        search_function(search, destination, tail_calls + 1);
    free((void *)caller.code.data);
}

static uint64_t function_called(const struct search *search, uint64_t pc)
{
    const struct sr_memory *memory = &search->walk->memory;
    uint64_t slot = sr_code_call_slot(memory, pc);
    struct jump call = {.target = slot ?: sr_code_call_target(memory, pc), .through_slot = slot};
    return call.target ? destination_of(search, call) : 0;
}

/* What a word on the stack is taken for. */
enum clue {
    CALLERS_RETURN,
    CALLERS_START,
    RETURN_TO_CALLER,
};

/* Reading the code takes many system calls, and threads mostly sleep in the same few places, so the
 * result is kept. */
static struct found_call try_word(struct search *search, uint64_t word, enum clue clue)
{
    struct remote_walk *walk = search->walk;
    word = sr_strip_signature(&walk->memory, word);
    const struct region *region = word % INSTRUCTION ? NULL : space_find(walk->sample->space, word);
    if (!region)
        return (struct found_call){0};
    uint64_t facts[] = {search->leaf, word + clue, (uintptr_t)region->module};
    uint64_t key = reel_hash_bytes(facts, sizeof facts, 0), height = search->slot - search->sp;
    struct found_call *found = &walk->found_calls[key % REEL_COUNT_OF(walk->found_calls)];
    if (found->key == key && (!found->has_calls || found->height == height))
        return *found;
    *found = (struct found_call){key, sr_code_follows_call(&walk->memory, word), .height = height};
    search->found = found;
    uint64_t caller = clue == CALLERS_RETURN ? function_called(search, word) : word, start, end;
    found->is_indirect = found->follows_call && !caller;
    struct sr_position position = walk->position;
    struct sr_row row = walk->row;
    if (clue != CALLERS_START ||
        (remote_find_function(region, word, &start, &end) && start == word))
        search_function(search, caller, clue == RETURN_TO_CALLER ? MOST_TAIL_CALLS : 0);
    walk->position = position;
    walk->row = row;
    return *found;
}

/* The record above this one, or 0 if this cannot be one. */
static uint64_t next_record(const struct remote_walk *walk, uint64_t record)
{
    uint64_t next;
    return sr_read(&walk->memory, record, &next, sizeof next) && next % 8 == 0 &&
                   next - record - 1 < SR_LARGEST_GUESSED_FRAME
               ? next
               : 0;
}

/* For a caller that was itself called through a pointer, as `main` and a thread's function are. The
 * pointer may still be in the frame above, or in the thread's record at the top of its stack. */
static struct found_call find_by_pointer(struct search *search)
{
    const struct remote_walk *walk = search->walk;
    uint64_t above = next_record(walk, search->slot - 8), word;
    uint64_t end = next_record(walk, above) ?: above + THREAD_RECORD_REACH;
    struct found_call only = {0};
    for (uint64_t place = above; place < end && place - above < MOST_SEARCHED &&
                                 sr_read(&walk->memory, place, &word, sizeof word);
         place += sizeof word) {
        struct found_call found = try_word(search, word, CALLERS_START);
        if (found.pc && only.pc && found.pc != only.pc)
            return (struct found_call){0};
        only = found.pc ? found : only;
    }
    return only;
}

/* Or else what it called last has left a record below the stack, which points to its own. That of
 * another function, which ran there before, mostly gives itself away by lying after the call. */
static struct found_call find_by_remains(struct search *search)
{
    const struct remote_walk *walk = search->walk;
    uint64_t words[STALE_REACH / 8];
    if (!proc_read_memory(walk->sample->tid, search->sp - sizeof words, words, sizeof words))
        return (struct found_call){0};
    for (size_t i = REEL_COUNT_OF(words) - 1; i > 0; i--) {
        if (words[i - 1] != search->slot - 8)
            continue;
        struct found_call found = try_word(search, words[i], RETURN_TO_CALLER);
        if (found.follows_call)
            return found.vague_start || sr_strip_signature(&walk->memory, words[i]) < found.pc
                       ? found
                       : (struct found_call){0};
    }
    return (struct found_call){0};
}

/* If it finds none, the slot is left in what seems to be the caller's record, or else at 0. Records
 * of calls that have returned may lie below that, but none where the frame begins. */
static struct found_call find_caller(struct search *search)
{
    const struct remote_walk *walk = search->walk;
    uint64_t likeliest = 0, word;
    int tried = 0, indirect = 0;
    for (search->slot = search->sp;
         search->slot - search->sp < MOST_SEARCHED && tried < MOST_TRIED &&
         indirect < MOST_INDIRECT && sr_read(&walk->memory, search->slot, &word, sizeof word);
         search->slot += sizeof word) {
        struct found_call found = try_word(search, word, CALLERS_RETURN);
        if (found.pc)
            return found;
        tried += found.follows_call;
        if (!found.follows_call || !next_record(walk, search->slot - 8))
            continue;
        if (!likeliest && (found.is_indirect || search->slot <= search->sp + 8))
            likeliest = search->slot;
        indirect += found.is_indirect;
        if (found.is_indirect &&
            ((found = find_by_pointer(search)).pc || (found = find_by_remains(search)).pc))
            return found;
    }
    search->slot = likeliest;
    return (struct found_call){0};
}

static void set_register(struct remote_walk *walk, unsigned number, uint64_t value)
{
    walk->position.registers.value[number] = value;
    walk->position.registers.known |= SR_REGISTER_BIT(number);
}

static enum sr_step step_by_search(struct remote_walk *walk, const struct region *region)
{
    const uint64_t *registers = walk->position.registers.value;
    struct search search = {walk, .sp = registers[SR_SP] + (uint64_t)walk->row.cfa_offset};
    uint64_t end;
    if (!remote_find_function(region, registers[SR_PC], &search.leaf, &end))
        return SR_STUCK;
    struct found_call found = find_caller(&search);
    if (search.slot && next_record(walk, search.slot - 8))
        set_register(walk, SR_FP, search.slot - 8);
    if (!found.pc) /* the walk goes on without the caller, and counts as a guess */
        return sr_step_without_row(&walk->position, true, 0, &walk->memory, &walk->row);
    set_register(walk, SR_LR, found.pc);
    walk->vague_caller = found.vague_start;
    return sr_step(&walk->position, &walk->row, &walk->memory);
}

#endif

enum sr_step remote_step(struct remote_walk *walk, const struct region *region)
{
#if SR_HAS_LINK_REGISTER
    if (walk->sample->is_live && walk->depth == 1 && walk->row.cfa.value == SR_SP &&
        walk->row.saved[SR_PC].where == SR_IN_REGISTER && walk->row.saved[SR_PC].value == SR_LR &&
        !sr_register_is_known(&walk->position.registers, SR_LR))
        return step_by_search(walk, region);
#else
    (void)region;
#endif
    return sr_step(&walk->position, &walk->row, &walk->memory);
}
