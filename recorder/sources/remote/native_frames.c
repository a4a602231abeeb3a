#include "recorder/sources/remote/frames.h"

bool remote_append(struct remote_walk *walk, const struct region *region, uint64_t pc, bool exact)
{
    if (walk->depth == walk->capacity) {
        walk->ending = REEL_ENDING_DEPTH;
        return false;
    }
    walk->stack_pointers[walk->depth] = walk->position.registers.value[SR_SP];
    walk->frames[walk->depth++] =
        (struct reel_frame){.pc = pc, .module = region ? region->module : NULL, .exact = exact};
    return true;
}

static uint64_t entry_of(const struct region *region)
{
    if (!region->module)
        return 0;
    const char *name = strrchr(region->module->path, '/');
    bool starts = (region->module->flags & REEL_MODULE_MAIN) || (name && !strncmp(name, "/ld-", 4));
    return starts ? region->module->bias + region->file->elf->header.e_entry : 0;
}

enum sr_step native_step(struct remote_walk *walk, const struct region *region)
{
    struct sr_position *position = &walk->position;
    uint64_t pc = position->registers.value[SR_PC];
    bool is_linked = region && !region->file && sr_position_is_chained(position);
    bool has_row = !is_linked && remote_find_row(walk, region);
    bool exact = position->exact || (has_row && walk->row.is_trampoline);
    if ((!region && !exact) || !remote_append(walk, region, pc, exact))
        return SR_STUCK;
    bool needs_frame_pointer =
        has_row ? walk->row.cfa.where == SR_IN_REGISTER && walk->row.cfa.value == SR_FP
                : region && !region->module;
    if (walk->sample->is_live && region && needs_frame_pointer &&
        !sr_register_is_known(&position->registers, SR_FP))
        remote_find_frame_pointer(walk, region, has_row);
    if (has_row)
        return remote_step(walk, region);
    bool in_module = region && region->file;
    walk->met_unread_file |= region && region->module && !in_module;
    return sr_step_without_row(position, in_module, in_module ? entry_of(region) : 0, &walk->memory,
                               &walk->row);
}
