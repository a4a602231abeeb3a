#include "recorder/inject/linked_allocator.h"

#include "recorder/common/messages.h"

static bool has_text(const struct elf_file *file, const char *section, const char *text,
                     size_t size)
{
    struct cursor bytes = elf_file_contents(file, section);
    return bytes.at && memmem(bytes.at, cursor_left(&bytes), text, size);
}

/* As the library decides it: see host/interpose/allocator_search.c. */
bool has_linked_allocator(const struct elf_file *file)
{
    if (!has_text(file, ".dynstr", "madvise", sizeof "madvise") ||
        has_text(file, ".dynstr", "PyObject_Malloc", sizeof "PyObject_Malloc"))
        return false;
    for (enum allocator_family family = 0; family < ALLOCATOR_FAMILY_COUNT; family++)
        if (has_text(file, ".rodata", allocator_message(family), strlen(allocator_message(family))))
            return true;
    return false;
}

bool allocator_entries_have(const struct allocator_entries *entries, uint64_t address)
{
    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i] == address)
            return true;
    return false;
}

void allocator_entries_add(struct allocator_entries *entries, const struct region *region)
{
    static const char *const names[] = {"_rjem_malloc",      "je_malloc", "malloc",    "_Znwm",
                                        "mi_malloc_aligned", "mi_malloc", "tc_malloc", "calloc"};
    struct elf_symbols symbols = elf_file_symbols(region->file->elf, ".symtab");
    if (!symbols.data)
        symbols = elf_file_symbols(region->file->elf, ".dynsym");
    uint64_t addresses[REEL_COUNT_OF(names)] = {0};
    GElf_Sym symbol;
    for (int index = 0; symbols.data && gelf_getsym(symbols.data, index, &symbol); index++) {
        const char *name = symbol.st_shndx == SHN_UNDEF ? "" : elf_symbol_name(&symbols, &symbol);
        for (size_t i = 0; i < REEL_COUNT_OF(names); i++)
            if (!addresses[i] && strcmp(name, names[i]) == 0)
                addresses[i] = region->module->bias + symbol.st_value;
    }
    for (size_t i = 0; i < REEL_COUNT_OF(names) && entries->count < MOST_BREAKPOINTS; i++)
        if (addresses[i] && !allocator_entries_have(entries, addresses[i]))
            entries->items[entries->count++] = addresses[i];
}
