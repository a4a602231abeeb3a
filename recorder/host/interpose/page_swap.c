#include "recorder/host/interpose/page_swap.h"

#include <sys/param.h>
#include <unistd.h>

#include "recorder/common/map.h"
#include "recorder/host/interpose/symbol_file.h"
#include "recorder/unwind/maps.h"

enum {
    MOST_PIECES = 16,
    /* Each piece splits the mapping, but all the pages of one have to be read. */
    LONGEST_GAP = 1 << 20,
};

struct piece {
    struct sr_range pages;
    const Elf64_Phdr *segment;
    uint8_t *copy;
};

static size_t size_of(const struct piece *piece)
{
    return piece->pages.end - piece->pages.start;
}

static struct sr_range pages_of(const struct sr_patch_site *site)
{
    uint64_t page_size = (uint64_t)getpagesize(), jump = site->island ?: site->bytes.start;
    return (struct sr_range){MIN(site->bytes.start, jump) & -page_size,
                             roundup(MAX(site->bytes.end, jump + SR_JUMP_SIZE), page_size)};
}

static const struct sr_patch_site *first_from(const struct sr_patch_sites *sites, uint64_t address)
{
    const struct sr_patch_site *first = NULL;
    for (const struct sr_patch_site *site = sites->items; site < sites->items + sites->count;
         site++)
        if (site->bytes.start >= address && (!first || site->bytes.start < first->bytes.start))
            first = site;
    return first;
}

static const Elf64_Phdr *segment_of(const struct sr_image *image, uint64_t address)
{
    const Elf64_Phdr *segment = image->segments;
    while (address - sr_image_code(image, segment).address >= sr_image_code(image, segment).size)
        segment++;
    return segment;
}

/* Returns how many pieces hold all sites, or 0 if they are too many. */
static size_t divide(const struct sr_patch_sites *sites, struct piece pieces[MOST_PIECES])
{
    size_t count = 0;
    for (const struct sr_patch_site *site = first_from(sites, 1); site;
         site = first_from(sites, site->bytes.end)) {
        struct piece next = {pages_of(site), segment_of(sites->image, site->bytes.start), NULL};
        struct piece *last = count ? &pieces[count - 1] : NULL;
        if (last && last->segment == next.segment &&
            next.pages.start <= last->pages.end + LONGEST_GAP)
            last->pages = (struct sr_range){MIN(last->pages.start, next.pages.start),
                                            MAX(last->pages.end, next.pages.end)};
        else if (count < MOST_PIECES)
            pieces[count++] = next;
        else
            return 0;
    }
    return count;
}

/* The rest is unmapped first: after the swap, another thread may map something in the hole. */
static uint8_t *map_again(const struct sr_image *image, const char *path, const struct piece *piece)
{
    struct sr_symbol_file file = {0};
    if ((piece->segment->p_flags & PF_W) || !sr_symbol_file_open(image, path, &file))
        return NULL;
    uint64_t offset =
        piece->pages.start - image->bias - piece->segment->p_vaddr + piece->segment->p_offset;
    size_t end = offset + size_of(piece), file_end = roundup(file.size, (size_t)getpagesize());
    if (offset >= end || end > file_end) {
        sr_symbol_file_close(&file);
        return NULL;
    }
    uint8_t *bytes = (uint8_t *)file.bytes;
    sr_unmap(offset ? bytes : NULL, offset);
    sr_unmap(end < file_end ? bytes + end : NULL, file_end - end);
    return bytes + offset;
}

static bool protect(const struct piece *piece, int rights)
{
    return sr_call(SYS_mprotect, (long)piece->copy, (long)size_of(piece), rights) == 0;
}

/* The loader or a debugger may have changed the code since it was mapped. */
static bool prepare(const struct sr_patch_sites *sites, const char *path, struct piece *piece)
{
    piece->copy = map_again(sites->image, path, piece);
    if (!piece->copy || !protect(piece, PROT_READ | PROT_WRITE))
        return false;
    const uint8_t *code = (const uint8_t *)piece->pages.start;
    for (size_t at = 0; at < size_of(piece); at += SR_SMALLEST_PAGE)
        if (memcmp(piece->copy + at, code + at, SR_SMALLEST_PAGE) != 0)
            memcpy(piece->copy + at, code + at, SR_SMALLEST_PAGE);
    sr_patch_sites_write(sites, piece->pages, piece->copy);
    return protect(piece, sr_code_rights_of(sites->image));
}

/* Another file of the same build will not do. Nothing keeps it from being overwritten, which would
 * take the code away, and a uprobe's breakpoint that was copied there would be nobody's. */
static bool is_like_the_old(const struct piece *piece)
{
    char input[4096], no_path[1];
    struct sr_maps maps;
    if (!sr_maps_open(&maps, input, sizeof input))
        return false;
    uint64_t old = 0, new = 0, until = MAX(piece->pages.end - 1, (uint64_t)piece->copy);
    bool is_like = true;
    for (struct sr_range range = {0};
         is_like && range.end <= until && sr_maps_next(&maps, &range, no_path, 0);) {
        if (sr_range_has(range, (uint64_t)piece->copy))
            new = maps.identity;
        if (range.start < piece->pages.end && piece->pages.start < range.end) {
            old = old ?: maps.identity;
            is_like = maps.is_plain_code && (!maps.identity || maps.identity == old);
        }
    }
    sr_maps_close(&maps);
    return is_like && new && (!old || old == new);
}

static bool swap(const struct piece *piece)
{
    long size = (long)size_of(piece);
    return sr_call(SYS_mremap, (long)piece->copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                   (long)piece->pages.start) >= 0;
}

enum sr_patching sr_swap_in_jumps(const struct sr_patch_sites *sites, const char *path)
{
    struct piece pieces[MOST_PIECES];
    size_t count = divide(sites, pieces), prepared = 0, swapped = 0;
    bool is_like = true;
    while (prepared < count && prepare(sites, path, &pieces[prepared]) &&
           (is_like = is_like_the_old(&pieces[prepared])))
        prepared++;
    while (prepared == count && swapped < count && swap(&pieces[swapped]))
        swapped++;
    for (size_t i = swapped; i < count; i++)
        sr_unmap(pieces[i].copy, size_of(&pieces[i]));
    if (!is_like)
        return SR_PATCH_REMAPPED;
    return !swapped ? SR_PATCH_FORBIDDEN : swapped < count ? SR_PATCHED_IN_PART : SR_PATCHED;
}
