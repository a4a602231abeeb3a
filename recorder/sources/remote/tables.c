/* What the tables of a process's files say of an address. */
#include "recorder/sources/remote/frames.h"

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

bool remote_find_go_row(struct remote_walk *walk, const struct region *region,
                        const struct go_function *function)
{
    const struct mapped_file *file = region->file;
    if (file->debug_frame.index_count && remote_find_row(walk, region) &&
        !sr_row_is_root(&walk->row))
        return true;
    uint64_t address = sr_position_address(&walk->position) - region->module->bias;
    int32_t size = go_table_frame_size(&file->go, function, address);
    sr_code_go_row(size, &walk->row);
    return size >= 0;
}
