#include "recorder/host/interpose/patch.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "recorder/common/map.h"
#include "recorder/host/interpose/page_swap.h"

enum {
    MOST_COPIED = 48, /* instructions */
    /* For each target: bytes of code, and instructions. */
    PROLOGUE_ROOM = 256,
    PROLOGUE_COUNT = 48,
    PLAIN_ROOM = PROLOGUE_ROOM + 128,
    PLAIN_COUNT = PROLOGUE_COUNT + 16,
    TESTED_ROOM = PROLOGUE_ROOM + 256 + 16 * MOST_COPIED,
    TESTED_COUNT = PROLOGUE_COUNT + 32 + MOST_COPIED,
    CACHE_LINE = 64,
    LOWEST_ADDRESS = 1 << 20, /* a null pointer with an offset must still fault */
};

struct job {
    struct sr_patch_request request;
    struct sr_patches *patches;
    struct sr_assembly assembly;
    struct sr_patch_sites sites; /* one for each target, as are the next two */
    uint64_t *first_entered;     /* the lowest address past its entry that a branch leads to */
    struct sr_prologue *prologues;
    const char *culprit;
};

static bool decode(const struct job *job, uint64_t address, struct sr_instruction *instruction)
{
    return sr_decode_in(job->request.image, address, instruction);
}

/* Such a one needs no hook of its own, and is often too short for one. */
static bool only_jumps_to_another(const struct job *job, const struct sr_patch_target *target)
{
    struct sr_instruction first;
    if (!decode(job, target->code.start, &first) ||
        (first.is_landing && !decode(job, first.end, &first)) || first.flow != SR_LEAVES)
        return false;
    for (size_t i = 0; i < job->request.count; i++) {
        const struct sr_patch_target *other = &job->request.targets[i];
        if (other != target && other->hook && other->code.start == first.target)
            return true;
    }
    return false;
}

/* False if the function cannot be read. */
static bool note_branches(struct job *job, const struct sr_patch_target *target)
{
    struct sr_instruction next;
    for (uint64_t at = target->code.start; at < target->code.end; at = next.end) {
        if (!decode(job, at, &next))
            return false;
        for (size_t i = 0; next.target && i < job->request.count; i++) {
            struct sr_range code = job->request.targets[i].code;
            if (next.target != code.start && sr_range_has(code, next.target))
                job->first_entered[i] = MIN(job->first_entered[i] ?: code.end, next.target);
        }
    }
    return true;
}

/* A site that is not at the entry is kept. */
static enum sr_patching choose_site(struct job *job, size_t index)
{
    const struct sr_patch_target *target = &job->request.targets[index];
    uint64_t start = target->code.start, entered = job->first_entered[index];
    struct sr_patch_site *site = &job->sites.items[index];
    if (!target->hook || site->bytes.start > start || only_jumps_to_another(job, target))
        return SR_PATCHED;
    *site = (struct sr_patch_site){0};
    if (sr_patch_site_find(&job->sites, (struct sr_range){start, entered ?: target->code.end}, site,
                           &job->prologues[index]))
        return SR_PATCHED;
    if (entered && entered < start + SR_JUMP_SIZE)
        return SR_PATCH_UNSAFE;
    if (job->request.is_running)
        return SR_PATCH_TOO_LATE;
    return sr_patch_site_take_entry(&job->sites, start, site) ? SR_PATCHED : SR_PATCH_UNSAFE;
}

/* Branches out of the copy go to the function's own code, all of which stays but for the jump. */
static bool move_instructions(struct job *job, const struct sr_patch_target *target,
                              uint64_t overwritten_end, unsigned most)
{
    struct sr_assembly *assembly = &job->assembly;
    uint64_t at = target->code.start;
    struct sr_instruction next;
    for (unsigned count = 0;; count++, at = next.end) {
        bool is_movable = at < target->code.end && decode(job, at, &next) && next.is_movable;
        if (at >= overwritten_end && (count >= most || !is_movable || next.flow == SR_CALLS))
            break;
        if (!is_movable)
            return false;
        sr_assemble_moved(assembly, &next);
        if (next.flow == SR_CALLS)
            return next.end >= overwritten_end;
        if (next.flow == SR_LEAVES)
            return sr_is_padding_in(job->request.image, next.end, overwritten_end);
    }
    assembly->origin = at;
    sr_assemble_jump(assembly, at);
    return true;
}

static bool assemble_trampoline(struct job *job, size_t index)
{
    const struct sr_patch_target *target = &job->request.targets[index];
    struct sr_patch_site *site = &job->sites.items[index];
    struct sr_assembly *assembly = &job->assembly;
    struct sr_patch *patch = &job->patches->items[index];
    assembly->function = assembly->origin = patch->function = target->code.start;
    patch->name_if_at_entry = site->bytes.start == patch->function ? target->name : NULL;
    patch->jump = site->island ?: site->bytes.start;
    uint64_t to_hook = 0;
    if (target->assemble_test) {
        /* The way to the hook takes under half a line, and the test then begins the next. */
        assembly->at += (CACHE_LINE / 2 - (uintptr_t)assembly->at) % CACHE_LINE;
        to_hook = (uint64_t)assembly->at;
        sr_assemble_hook_jump(assembly, target->hook, patch);
        assembly->at += -(uintptr_t)assembly->at % CACHE_LINE;
    }
    site->trampoline = (uint64_t)assembly->at;
    sr_assemble_undoing(assembly, &job->prologues[index]);
    if (target->assemble_test)
        target->assemble_test(assembly, patch, to_hook);
    else
        sr_assemble_hook_jump(assembly, target->hook, patch);
    patch->original = assembly->at;
    sr_assemble_landing(assembly);
    unsigned most = target->assemble_test && job->request.copies_fast_paths ? MOST_COPIED : 0;
    return move_instructions(job, target, site->bytes.end, most) && !assembly->failed;
}

/* Below the module, since the program's break grows upwards from its end. */
static uint8_t *map_near(struct sr_range module, uint64_t last_jump, size_t size)
{
    uint64_t gap = 0;
    do {
        bool has_room = module.start >= LOWEST_ADDRESS + gap + size;
        long address = sr_call(SYS_mmap, has_room ? (long)(module.start - gap - size) : 0,
                               (long)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (address < 0)
            return NULL;
        uint64_t start = (uint64_t)address;
        uint64_t lowest = MIN(module.start, start);
        if (MAX(last_jump, start + size) - lowest < SR_JUMP_REACH &&
            MAX(module.end, start + size) - lowest < SR_OPERAND_REACH)
            return (uint8_t *)start;
        sr_unmap((void *)start, size);
        gap = 2 * gap + size;
    } while (gap < SR_JUMP_REACH);
    return NULL;
}

static bool lay_out(struct job *job)
{
    const struct sr_patch_request *request = &job->request;
    size_t count = request->count, code_size = 0, moved_count = 0;
    uint64_t last_jump = 0;
    for (size_t i = 0; i < count; i++) {
        last_jump = MAX(last_jump, request->targets[i].code.end);
        code_size += request->targets[i].assemble_test ? TESTED_ROOM : PLAIN_ROOM;
        moved_count += request->targets[i].assemble_test ? TESTED_COUNT : PLAIN_COUNT;
    }
    struct sr_patches *patches = job->patches;
    size_t page_size = (size_t)getpagesize();
    size_t data_size = count * (sizeof *patches->items + sizeof *job->sites.items +
                                sizeof *job->first_entered + sizeof *job->prologues) +
                       moved_count * sizeof(struct sr_moved);
    code_size = roundup(code_size, page_size);
    patches->size = code_size + roundup(data_size, page_size);
    uint8_t *code = patches->memory = map_near(request->image->range, last_jump, patches->size);
    if (!code)
        return false;
    patches->items = (struct sr_patch *)(code + code_size);
    patches->count = count;
    job->sites = (struct sr_patch_sites){
        request->image, (struct sr_patch_site *)(patches->items + count), .count = count};
    job->first_entered = (uint64_t *)(job->sites.items + count);
    job->prologues = (struct sr_prologue *)(job->first_entered + count);
    struct sr_moved *moved = (struct sr_moved *)(job->prologues + count);
    patches->moved =
        (struct sr_moved_code){{(uint64_t)code, (uint64_t)code + code_size}, .items = moved};
    job->assembly = (struct sr_assembly){
        .at = code, .end = code + code_size, .moved = moved, .moved_end = moved + moved_count};
    return true;
}

/* The code stays executable throughout: a kernel that forbids this would not give the right back.
 * Whole segments are changed, so that their mappings stay in one piece. */
static bool protect_code(const struct sr_image *image, int extra)
{
    bool is_done = true;
    for (size_t i = 0; i < image->segment_count; i++) {
        struct sr_section code = sr_image_code(image, &image->segments[i]);
        uint64_t page = code.address & -(uint64_t)getpagesize();
        if (code.size && !(image->segments[i].p_flags & PF_W))
            is_done &= sr_call(SYS_mprotect, (long)page, (long)(code.address + code.size - page),
                               sr_code_rights_of(image) | extra) == 0;
    }
    return is_done;
}

/* A signal handler of this thread's might allocate while a jump is half written. */
static bool write_in_place(const struct job *job)
{
    const struct sr_image *image = job->request.image;
    uint64_t all = UINT64_MAX, mask;
    if (sr_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&mask, sizeof mask) != 0)
        return false;
    bool is_open = protect_code(image, PROT_WRITE);
    if (is_open)
        sr_patch_sites_write(&job->sites, image->range, (uint8_t *)image->range.start);
    protect_code(image, 0);
    sr_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask);
    return is_open;
}

static enum sr_patching write_jumps(const struct job *job)
{
    struct sr_range code = job->patches->moved.range;
    __builtin___clear_cache((char *)code.start, (char *)code.end);
    if (sr_call(SYS_mprotect, (long)code.start, (long)(code.end - code.start),
                sr_code_rights_of(job->request.image)) != 0 ||
        !sr_moved_code_add(&job->patches->moved))
        return SR_PATCH_FORBIDDEN;
    if (!job->request.is_running)
        return write_in_place(job) ? SR_PATCHED : SR_PATCH_FORBIDDEN;
    return sr_swap_in_jumps(&job->sites, job->request.path);
}

static enum sr_patching prepare(struct job *job)
{
    const struct sr_patch_target *targets = job->request.targets;
    struct sr_moved_code *moved = &job->patches->moved;
    for (size_t i = 0; i < job->request.count; i++) {
        job->culprit = targets[i].name;
        if (!note_branches(job, &targets[i]))
            return SR_PATCH_UNSAFE;
    }
    /* The jump in a short function reaches into its padding, which no island may take before. */
    for (size_t i = 0; i < job->request.count; i++)
        choose_site(job, i);
    job->sites.allows_islands = true;
    for (size_t i = 0; i < job->request.count; i++) {
        job->culprit = targets[i].name;
        enum sr_patching outcome = choose_site(job, i);
        if (outcome != SR_PATCHED)
            return outcome;
        const struct sr_patch_site *site = &job->sites.items[i];
        if (site->island)
            job->assembly.moved[moved->island_count++] =
                (struct sr_moved){site->island, site->bytes.start};
    }
    job->assembly.moved += moved->island_count;
    for (size_t i = 0; i < job->request.count; i++) {
        job->culprit = targets[i].name;
        if (job->sites.items[i].bytes.start && !assemble_trampoline(job, i))
            return SR_PATCH_UNSAFE;
    }
    moved->count = (size_t)(job->assembly.moved - moved->items);
    job->culprit = NULL;
    return SR_PATCHED;
}

enum sr_patching sr_patch(const struct sr_patch_request *request, struct sr_patches *patches,
                          const char **culprit)
{
    struct job job = {*request, .patches = patches};
    enum sr_patching outcome = lay_out(&job) ? prepare(&job) : SR_PATCH_FORBIDDEN;
    if (outcome == SR_PATCHED)
        outcome = write_jumps(&job);
    if (outcome != SR_PATCHED && outcome != SR_PATCHED_IN_PART)
        sr_patches_release(patches);
    *culprit = job.culprit;
    return outcome;
}

/* One jump is enough: another may be under a breakpoint, or may never have been swapped in. */
bool sr_patches_are_in_place(const struct sr_patches *patches)
{
    for (size_t i = 0; i < patches->count; i++) {
        uint64_t address = patches->items[i].jump;
        if (!address)
            continue;
        struct sr_section code = {(const uint8_t *)address, SR_JUMP_SIZE, address};
        struct sr_instruction jump;
        if (sr_is_readable(address, SR_JUMP_SIZE) && sr_instruction_decode(&code, address, &jump) &&
            sr_range_has(patches->moved.range, jump.target))
            return true;
    }
    return false;
}

void sr_patches_release(struct sr_patches *patches)
{
    sr_moved_code_remove(&patches->moved);
    sr_unmap(patches->memory, patches->size);
    *patches = (struct sr_patches){0};
}
