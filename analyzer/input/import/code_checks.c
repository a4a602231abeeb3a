#include "analyzer/input/import/code_checks.h"

#include "common/text/strings.h"

bool is_code(const struct elf_file *file, uint64_t address)
{
    const GElf_Phdr *segment = elf_file_segment_at(file, address);
    return segment && (segment->p_flags & PF_X);
}

/* Indexes the file's functions: names give addresses, and addresses give themselves. */
static void index_functions(const struct elf_file *file, struct reel_table *by_name,
                            struct reel_table *by_address)
{
    struct elf_symbols symbols = elf_file_symbols(file, ".symtab");
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols.data, i, &symbol); i++) {
        if (!symbol.st_value || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        if (by_name)
            table_add(by_name, reel_hash_text(elf_symbol_name(&symbols, &symbol), 0),
                      symbol.st_value);
        if (by_address)
            table_add(by_address, reel_hash_word(symbol.st_value), symbol.st_value);
    }
}

static int by_value(const void *left, const void *right)
{
    return REEL_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Each named frame suggests a bias, and the most common one wins. An inlined frame has the entry of
 * another function, so its bias is almost never a multiple of the page size, and is left out. */
bool find_bias(const struct elf_file *file, const struct snapshot *snapshot, uint64_t *bias)
{
    struct reel_table by_name = {0};
    REEL_ARRAY(uint64_t) votes = {0};
    index_functions(file, &by_name, NULL);
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        if (!location->entry)
            continue;
        const char *name = snapshot->lines.items[location->first_line].function;
        uint64_t address = reel_table_find(&by_name, reel_hash_text(name, 0));
        if (address && (location->entry - address) % SMALLEST_PAGE == 0)
            array_push(&votes, location->entry - address);
    }
    size_t most = 0;
    reel_array_sort(&votes, by_value);
    for (size_t i = 0, run = 0; i < votes.count; i++) {
        run = i && votes.items[i] == votes.items[i - 1] ? run + 1 : 1;
        if (run > most) {
            most = run;
            *bias = votes.items[i];
        }
    }
    free(votes.items);
    reel_table_deinit(&by_name);
    return most > 0;
}

const GElf_Phdr *find_absent_code(const struct elf_file *file)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        const GElf_Phdr *segment = &file->segments.items[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_X | PF_W)) == PF_X &&
            segment->p_filesz < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool find_bias_by_size(const GElf_Phdr *segment, const struct snapshot *snapshot,
                       const struct snapshot_mapping *mapping, uint64_t *bias)
{
    const struct snapshot_mapping *all = snapshot->mappings.items, *first = mapping, *last = first;
    while (first > all && first[-1].path == first->path && first[-1].end == first->start)
        first--;
    while (last + 1 < all + snapshot->mappings.count && last[1].path == last->path &&
           last[1].start == last->end)
        last++;
    FOR_EACH_PAGE_SIZE (page, snapshot->machine) {
        *bias = first->start - segment->p_vaddr + segment->p_vaddr % page;
        if ((first->start | last->end) % page == 0 &&
            last->end - (*bias + segment->p_vaddr + segment->p_memsz) < page)
            return true;
    }
    *bias = first->start - segment->p_vaddr + segment->p_vaddr % SMALLEST_PAGE;
    return false;
}

const char *find_misplaced(const struct elf_file *file, const struct snapshot *snapshot,
                           uint64_t bias)
{
    struct reel_table by_address = {0};
    const char *misplaced = NULL;
    index_functions(file, NULL, &by_address);
    for (size_t i = 0; by_address.count && !misplaced && i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        if (!location->entry)
            continue;
        const char *name = snapshot->lines.items[location->first_line].function;
        uint64_t entry = location->entry - bias;
        bool belongs_here = is_code(file, entry) || has_prefix(name, "main.");
        if (belongs_here && !reel_table_find(&by_address, reel_hash_word(entry)))
            misplaced = name;
    }
    reel_table_deinit(&by_address);
    return misplaced;
}
