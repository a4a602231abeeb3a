#include "common/binary/remapped_text.h"

#include <sys/param.h>

#include "common/arch/machines.h"

/* The pages that the loader maps for a segment. */
static struct file_range pages_of(const GElf_Phdr *segment, uint64_t bias, uint64_t page)
{
    uint64_t start = bias + segment->p_vaddr, before = start % page;
    uint64_t end = roundup(start + segment->p_memsz, page);
    return (struct file_range){start - before, end, segment->p_offset - before};
}

bool remapped_text_at_bias(const struct elf_file *file, uint64_t bias, struct file_range *code)
{
    if (file->header.e_type == ET_EXEC && bias != 0)
        return false;
    for (size_t i = 0; i < file->segments.count; i++) {
        const GElf_Phdr *segment = &file->segments.items[i];
        struct file_range pages = pages_of(segment, bias, SMALLEST_PAGE);
        uint64_t start = MAX(pages.start, code->start), end = MIN(pages.end, code->end);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && start < end) {
            *code = (struct file_range){start, end, pages.offset + (start - pages.start)};
            return true;
        }
    }
    return false;
}

static bool lies_in_segment(const struct elf_file *file, const GElf_Phdr *segment, uint64_t bias,
                            const struct file_range *mapping)
{
    FOR_EACH_PAGE_SIZE (page, file->header.e_machine) {
        struct file_range pages = pages_of(segment, bias, page);
        if ((mapping->start | mapping->end) % page == 0 && pages.start <= mapping->start &&
            mapping->end <= pages.end)
            return true;
    }
    return false;
}

/* With lld several segments share a page of the file, so each is tried as the neighbour's. */
bool remapped_text_beside(const struct elf_file *file, const struct file_range *neighbour,
                          bool is_executable, struct file_range *code)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        const GElf_Phdr *segment = &file->segments.items[i];
        uint64_t bias = neighbour->start - neighbour->offset + segment->p_offset - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (bool)(segment->p_flags & PF_X) == is_executable &&
            lies_in_segment(file, segment, bias, neighbour) &&
            remapped_text_at_bias(file, bias, code))
            return true;
    }
    return false;
}
