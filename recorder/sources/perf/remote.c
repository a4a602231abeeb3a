#include "recorder/sources/perf/remote.h"

#include <sys/uio.h>

#include "recorder/sources/perf/go_frames.h"

enum {
    FARTHEST_FRAME = 8 << 20
};

/* Generated code is in no file. It seldom changes, and what is read there is only a guess. */
static bool read_live(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    return process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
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
    if (!region) {
        walk->outran_copy |= sample->stack_is_cut && offset < FARTHEST_FRAME;
        return false;
    }
    if (region->file)
        return mapped_file_read(region->file, address - region->module->bias, bytes, size);
    return read_live(sample->tid, address, bytes, size);
}

bool remote_append(struct remote_walk *walk, const struct region *region, uint64_t pc, bool exact)
{
    if (walk->depth == walk->capacity) {
        walk->ending = REEL_ENDING_DEPTH;
        return false;
    }
    walk->frames[walk->depth++] = (struct remote_frame){pc, region ? region->module : NULL, exact};
    return true;
}

bool remote_find_row(struct remote_walk *walk, const struct region *region)
{
    const struct sr_position *position = &walk->position;
    const struct mapped_file *file = region ? region->file : NULL;
    const struct sr_cfi *cfi = NULL;
    uint64_t bias = file ? region->module->bias : 0;
    if (file) {
        struct sr_fde fde;
        bool in_debug_frame =
            file->debug_frame.index_count &&
            !sr_cfi_find(&file->eh_frame, sr_position_address(position) - bias, &fde);
        cfi = in_debug_frame ? &file->debug_frame : &file->eh_frame;
    }
    return sr_find_row(cfi, bias, position->registers.value[SR_PC], position->exact, &walk->memory,
                       &walk->scratch, &walk->row);
}

static uint64_t entry_of(const struct region *region)
{
    const char *name = strrchr(region->module->path, '/');
    bool starts = (region->module->flags & REEL_MODULE_MAIN) || (name && !strncmp(name, "/ld-", 4));
    return starts ? region->module->bias + region->file->elf->header.e_entry : 0;
}

static enum sr_step step_native(struct remote_walk *walk, const struct region *region)
{
    struct sr_position *position = &walk->position;
    uint64_t pc = position->registers.value[SR_PC];
    bool has_row = remote_find_row(walk, region);
    bool exact = position->exact || (has_row && walk->row.is_trampoline);
    if ((!region && !exact) || !remote_append(walk, region, pc, exact))
        return SR_STUCK;
    if (has_row)
        return sr_step(position, &walk->row, &walk->memory);
    bool in_module = region && region->file;
    walk->met_unread_file |= region && region->module && !in_module;
    return sr_step_without_row(position, in_module, in_module ? entry_of(region) : 0, &walk->memory,
                               &walk->row);
}

static enum sr_step step(struct remote_walk *walk)
{
    uint64_t address = sr_position_address(&walk->position);
    const struct region *region = space_find(walk->sample->space, address);
    if (!region || !region->file)
        return step_native(walk, region);
    mapped_file_load_tables(region->file);
    struct go_function function;
    if (go_table_find(&region->file->go, address - region->module->bias, &function))
        return go_step(walk, region, &function);
    return step_native(walk, region);
}

void remote_unwind(struct remote_walk *walk, const struct remote_sample *sample)
{
    walk->sample = sample;
    walk->memory = (struct sr_memory){read_memory, walk};
    walk->position.registers = sample->registers;
    sr_position_begin(&walk->position, true);
    walk->chain = sample->chain;
    walk->chain_record = sample->registers.value[SR_FP];
    walk->depth = 0;
    walk->ending = REEL_ENDING_UNWIND;
    walk->met_unread_file = false;

    enum sr_step outcome;
    do {
        walk->outran_copy = false;
        outcome = step(walk);
    } while (outcome == SR_STEPPED);
    if (outcome == SR_AT_ROOT && !walk->position.guessed)
        walk->ending = REEL_ENDING_ROOT;
}
