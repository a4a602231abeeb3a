#include "analyzer/symbols/function_start.h"

#include <dwarf.h>

#include "common/search.h"

/* An entry is a function's start and the address of its FDE, each in four bytes from `base`. */
static uint64_t entry_field(struct cursor table, uint64_t base, size_t entry, size_t field)
{
    return base + (uint64_t)(int32_t)cursor_fixed_at(table, 8 * entry + 4 * field, 4);
}

uint64_t function_start(const struct elf_file *file, uint64_t address)
{
    static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    uint64_t base = segment ? segment->p_vaddr : 0;
    struct cursor table = elf_file_bytes_at(file, base);
    struct cursor header = cursor_take(&table, 8);
    size_t count = cursor_fixed(&table, 4);
    if (table.failed || memcmp(header.at, usual_header, 4) != 0 || count > cursor_left(&table) / 8)
        return address;
    size_t after = partition_point(i, count, entry_field(table, base, i, 0) <= address);
    if (after == 0)
        return address;
    uint64_t start = entry_field(table, base, after - 1, 0);
    struct cursor fde = elf_file_bytes_at(file, entry_field(table, base, after - 1, 1));
    cursor_take(&fde, 12); /* its length, its CIE and the start again */
    return address - start < cursor_fixed(&fde, 4) ? start : address;
}
