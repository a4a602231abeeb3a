#include "recorder/sources/remote/walk.h"

#include <errno.h>
#include <stdlib.h>

#include "recorder/sources/remote/frames.h"

#ifndef SR_UNWOUND_REGISTERS
#include "common/arch/arch.h"
#endif

enum {
    FARTHEST_FRAME = 8 << 20
};

bool remote_walk_init(struct remote_walk *walk, uint32_t capacity)
{
    walk->capacity = capacity;
    walk->frames = calloc(capacity, sizeof *walk->frames);
    walk->stack_pointers = calloc(capacity, sizeof *walk->stack_pointers);
    return walk->frames && walk->stack_pointers;
}

void remote_walk_deinit(struct remote_walk *walk)
{
    free(walk->frames);
    free(walk->stack_pointers);
}

/* A copy lacks what is below the stack pointer, beyond an untouched page, or on the stack that a
 * signal has left. After a guess, an address there may as well be nonsense. */
static bool is_on_stack(const struct remote_walk *walk, uint64_t address)
{
    uint64_t lowest = walk->position.registers.value[SR_SP] - SR_RED_ZONE;
    return address - lowest < FARTHEST_FRAME &&
           (walk->sample->stack_is_cut || !walk->position.guessed);
}

/* Only the blocks that the walk needs are read, so no other memory of the program is touched. */
static bool read_block(pid_t tid, struct remote_block *block, size_t block_size, uint64_t address,
                       void *bytes, size_t size)
{
    uint64_t offset = address % block_size, start = address - offset;
    if (offset + size > block_size)
        return proc_read_memory(tid, address, bytes, size);
    if (start != block->address || !start) {
        block->address = 0;
        if (!proc_read_memory(tid, start, block->bytes, block_size))
            return false;
        block->address = start;
    }
    memcpy(bytes, block->bytes + offset, size);
    return true;
}

static bool read_live_stack(struct remote_walk *walk, uint64_t address, void *bytes, size_t size)
{
    if (read_block(walk->sample->tid, &walk->live_stack, REMOTE_PAGE_SIZE, address, bytes, size))
        return true;
    walk->was_refused |= errno == EPERM || errno == ENOSYS;
    return false;
}

/* The stack has changed since the sample, so of that only the copy may be read. */
static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    struct remote_walk *walk = context;
    const struct remote_sample *sample = walk->sample;
    uint64_t offset = address - sample->registers.value[SR_SP];
    size_t copied = cursor_left(&sample->stack);
    if (offset < copied && size <= copied - offset) {
        memcpy(bytes, sample->stack.at + offset, size);
        return true;
    }
    const struct region *region = space_find(sample->space, address);
    if (!region && sample->is_live)
        return address - (walk->position.registers.value[SR_SP] - SR_RED_ZONE) < FARTHEST_FRAME &&
               read_live_stack(walk, address, bytes, size);
    if (!region) {
        walk->outran_copy |= is_on_stack(walk, address);
        return false;
    }
    if (region->file)
        return mapped_file_read(region->file, address - region->module->bias, bytes, size);
    /* Generated code is in no file. It seldom changes between a sample and its decoding. */
    return sample->tid &&
           read_block(sample->tid, &walk->generated_code, REMOTE_CODE_SIZE, address, bytes, size);
}

static enum sr_code code_at(void *context, uint64_t address)
{
    const struct region *region =
        space_find(((struct remote_walk *)context)->sample->space, address);
    return !region ? SR_CODE_NONE : region->module ? SR_CODE_OF_MODULE : SR_CODE_GENERATED;
}

static bool is_in_v8(void *context, uint64_t address)
{
    const struct region *region =
        space_find(((struct remote_walk *)context)->sample->space, address);
    return region && region->file && mapped_file_has_v8(region->file);
}

static enum sr_step step(struct remote_walk *walk)
{
    uint64_t *pc = &walk->position.registers.value[SR_PC];
    if (walk->position.exact)
        *pc = space_origin(walk->sample->space, *pc);
    uint64_t address = sr_position_address(&walk->position);
    const struct region *region = space_find(walk->sample->space, address);
    if (!region || !region->file)
        return native_step(walk, region);
    mapped_file_load_tables(region->file);
    if (region->file->python.is_python && !walk->python)
        walk->python = region;
    struct go_function function;
    if (go_table_find(&region->file->go, address - region->module->bias, &function))
        return go_step(walk, region, &function);
    return native_step(walk, region);
}

uint64_t remote_signature_mask(const struct address_space *space)
{
    size_t count = SR_SIGNS_ADDRESSES ? space->regions.count : 0;
    while (count && space->regions.items[count - 1].start > LARGEST_USER_ADDRESS)
        count--;
    return count ? signature_mask_above(space->regions.items[count - 1].end - 1) : 0;
}

void remote_unwind(struct remote_walk *walk, const struct remote_sample *sample)
{
    walk->sample = sample;
    walk->memory = (struct sr_memory){
        .read = read_memory, .context = walk, .code_at = code_at, .is_in_v8 = is_in_v8};
#if SR_SIGNS_ADDRESSES
    walk->memory.signature_mask = remote_signature_mask(sample->space);
#endif
#if defined(SR_VECTOR_LENGTH) && !defined(SR_UNWOUND_REGISTERS)
    walk->memory.vector_length = sr_own_vector_length; /* few programs choose another */
#endif
    walk->position.registers = sample->registers;
    sr_position_begin(&walk->position, true);
    walk->chain = sample->chain;
    walk->chain_record = sample->registers.value[SR_FP];
    walk->depth = 0;
    walk->ending = REEL_ENDING_UNWIND;
    walk->met_unread_file = walk->was_refused = false;
    walk->live_stack.address = walk->generated_code.address = 0;
    walk->python = NULL;
    walk->vague_caller = 0;

    enum sr_step outcome;
    do {
        walk->outran_copy = false;
        outcome = step(walk);
    } while (outcome == SR_STEPPED);
    if (outcome == SR_AT_ROOT && !walk->position.guessed)
        walk->ending = REEL_ENDING_ROOT;
    /* Any one of the calls serves to unwind, but would be a guess at the line. */
    if (walk->vague_caller && walk->depth > 1) {
        walk->frames[1].pc = walk->vague_caller;
        walk->frames[1].exact = true;
    }
}
