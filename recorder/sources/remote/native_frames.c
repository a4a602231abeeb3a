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

static bool find_row_in_tables(struct remote_walk *walk, const struct region *region)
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

/* The vDSO of another machine is seldom at hand. Other code returns to it only from a handler. */
static bool find_row_in_absent_vdso(struct remote_walk *walk, const struct region *region)
{
#if SR_HAS_LINK_REGISTER
    if (region && region->module && (region->module->flags & REEL_MODULE_VDSO) && !region->file &&
        !walk->position.exact && !walk->position.guessed &&
        walk->frames[walk->depth - 1].module != region->module) {
        sr_code_signal_return_row(&walk->row);
        return walk->row.is_trampoline = true;
    }
#endif
    (void)walk, (void)region;
    return false;
}

bool remote_find_row(struct remote_walk *walk, const struct region *region)
{
    return find_row_in_tables(walk, region) || find_row_in_absent_vdso(walk, region) ||
           (region && region->file &&
            mapped_file_load_debug_file(region->file, region->module->path) &&
            find_row_in_tables(walk, region));
}

bool remote_find_function(const struct region *region, uint64_t address, uint64_t *start,
                          uint64_t *end)
{
    if (!region || !region->file)
        return false;
    mapped_file_load_tables(region->file);
    const struct mapped_file *file = region->file;
    uint64_t bias = region->module->bias;
    struct go_function function;
    struct sr_fde fde;
    if (go_table_find(&file->go, address - bias, &function))
        fde = (struct sr_fde){.start = function.start, .end = function.end};
    else if (!sr_cfi_find(&file->eh_frame, address - bias, &fde) &&
             !sr_cfi_find(&file->debug_frame, address - bias, &fde))
        return false;
    *start = bias + fde.start;
    *end = bias + fde.end;
    return true;
}

static uint64_t entry_of(const struct region *region)
{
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
