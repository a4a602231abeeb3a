#include "recorder/host/interpose/patch_sites.h"

#include <sys/param.h>

enum {
    MOST_PASSED = 96, /* bytes before a site */
};

bool sr_decode_in(const struct sr_image *image, uint64_t address,
                  struct sr_instruction *instruction)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        struct sr_section code = sr_image_code(image, &image->segments[i]);
        if (sr_instruction_decode(&code, address, instruction))
            return true;
    }
    return false;
}

int sr_code_rights_of(const struct sr_image *image)
{
    const Elf64_Phdr *notes = sr_image_segment(image, PT_GNU_PROPERTY);
    struct sr_section bytes = sr_image_bytes_from(image, notes ? image->bias + notes->p_vaddr : 0);
    return sr_code_rights(notes && notes->p_memsz <= bytes.size
                              ? cursor_over(bytes.data, notes->p_memsz)
                              : cursor_over("", 0));
}

bool sr_is_padding_in(const struct sr_image *image, uint64_t start, uint64_t end)
{
    struct sr_instruction instruction;
    for (; start < end; start = instruction.end)
        if (!sr_decode_in(image, start, &instruction) || !instruction.is_padding)
            return false;
    return true;
}

static bool is_free(const struct sr_patch_sites *sites, uint64_t start, uint64_t end)
{
    for (const struct sr_patch_site *each = sites->items; each < sites->items + sites->count;
         each++)
        if ((start < each->bytes.end && each->bytes.start < end) ||
            (start < each->island + SR_JUMP_SIZE && each->island < end))
            return false;
    return true;
}

/* The end of the padding that aligns what comes after a jump or a return. Nothing ever runs it. A
 * compiler that does not optimize may branch to a no-op of one byte. */
static uint64_t end_of_dead_code(const struct sr_image *image, const struct sr_instruction *last)
{
    uint64_t end = last->end, limit = roundup(end, (uint64_t)SR_FUNCTION_ALIGNMENT);
    struct sr_instruction next;
    while (last->flow == SR_LEAVES && end < limit && sr_decode_in(image, end, &next) &&
           next.is_padding && (end > last->end || next.end > end + 1 || !next.is_movable))
        end = next.end;
    return end % (SR_FUNCTION_ALIGNMENT / 2) ? last->end : MIN(end, limit);
}

/* Instructions can only be read forwards, so from the start of a function. */
static uint64_t instruction_before(const struct sr_image *image, uint64_t address, uint64_t known)
{
    struct sr_cfi cfi;
    struct sr_fde fde;
    for (bool has_cfi = sr_image_cfi(image, &cfi); has_cfi && address < known; address++)
        if (sr_cfi_find(&cfi, address, &fde))
            return fde.start;
    return known;
}

static uint64_t find_island(const struct sr_patch_sites *sites, uint64_t entry, uint64_t jump)
{
    uint64_t lowest = jump + SR_SHORT_JUMP_SIZE - SR_SHORT_JUMP_REACH;
    uint64_t highest = jump + SR_SHORT_JUMP_SIZE + SR_SHORT_JUMP_REACH - 1;
    struct sr_instruction last;
    for (uint64_t at = instruction_before(sites->image, lowest - SR_FUNCTION_ALIGNMENT, entry);
         at < highest; at = at < entry ? MIN(last.end, entry) : last.end) {
        if (!sr_decode_in(sites->image, at, &last)) {
            last.end = at < entry ? entry : highest;
            continue;
        }
        uint64_t end = end_of_dead_code(sites->image, &last);
        for (uint64_t island = MAX(last.end, lowest);
             island + SR_JUMP_SIZE <= end && island <= highest; island++)
            if (is_free(sites, island, island + SR_JUMP_SIZE))
                return island;
    }
    return 0;
}

static bool try_instruction(const struct sr_patch_sites *sites, uint64_t entry,
                            const struct sr_instruction *instruction, size_t jump_size,
                            struct sr_patch_site *site)
{
    uint64_t start = instruction->address, end = start + jump_size;
    if (!instruction->is_movable || instruction->is_landing ||
        end > end_of_dead_code(sites->image, instruction) || !is_free(sites, start, end))
        return false;
    *site = (struct sr_patch_site){.bytes = {start, end}}; /* so that no island is put there */
    if (jump_size == SR_JUMP_SIZE || (site->island = find_island(sites, entry, start)))
        return true;
    *site = (struct sr_patch_site){0};
    return false;
}

static bool find_for(const struct sr_patch_sites *sites, struct sr_range straight, uint64_t lowest,
                     size_t jump_size, struct sr_patch_site *site, struct sr_prologue *prologue)
{
    uint64_t end = MIN(straight.end, straight.start + MOST_PASSED);
    *prologue = (struct sr_prologue){0};
    struct sr_instruction next = {.end = straight.start};
    while (sr_decode_in(sites->image, next.end, &next) && next.end <= end) {
        if (next.address >= lowest &&
            try_instruction(sites, straight.start, &next, jump_size, site))
            return true;
        if (!sr_prologue_pass(prologue, &next))
            break;
    }
    return false;
}

/* The entry comes last, as uprobes are set there. When one ends, the kernel puts the file's byte
 * back, which would ruin a jump. */
bool sr_patch_site_find(const struct sr_patch_sites *sites, struct sr_range straight,
                        struct sr_patch_site *site, struct sr_prologue *prologue)
{
    for (uint64_t lowest = straight.start + 1; lowest >= straight.start; lowest--)
        if (find_for(sites, straight, lowest, SR_JUMP_SIZE, site, prologue) ||
            (sites->allows_islands &&
             find_for(sites, straight, lowest, SR_SHORT_JUMP_SIZE, site, prologue)))
            return true;
    *prologue = (struct sr_prologue){0};
    return false;
}

/* A short function's first bytes reach into its padding, where an island may lie. */
bool sr_patch_site_take_entry(const struct sr_patch_sites *sites, uint64_t entry,
                              struct sr_patch_site *site)
{
    struct sr_instruction first;
    if (!is_free(sites, entry, entry + SR_JUMP_SIZE) ||
        (SR_CHECKS_LANDINGS && sr_decode_in(sites->image, entry, &first) && first.is_landing))
        return false;
    *site = (struct sr_patch_site){.bytes = {entry, entry + SR_JUMP_SIZE}};
    return true;
}

void sr_patch_sites_write(const struct sr_patch_sites *sites, struct sr_range range, uint8_t *bytes)
{
    for (const struct sr_patch_site *site = sites->items; site < sites->items + sites->count;
         site++) {
        uint64_t start = site->bytes.start, jump = site->island ?: start;
        if (!sr_range_has(range, start))
            continue;
        uint8_t *place = bytes + (jump - range.start);
        sr_code_jump(place, jump, site->trampoline);
        __builtin___clear_cache((char *)place, (char *)place + SR_JUMP_SIZE);
        if (site->island)
            sr_code_short_jump(bytes + (start - range.start), start, site->island);
    }
}
