/* Neither the symbol nor DWARF need name a region's parent. But only the parent uses the region's
 * address, to hand it to the runtime. */
#include "analyzer/symbols/outlined.h"

#include "analyzer/symbols/machine_code.h"
#include "common/memory.h"

enum {
    MAX_NESTING = 16 /* of regions */
};

static const struct symbol *region_at(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = symtab_find(&binary->symtab, address);
    return symbol && binary->toolchain == TOOLCHAIN_OTHER && symbol_is_region(symbol->name) ? symbol
                                                                                            : NULL;
}

/* The address may be loaded early, among the code of another function that is inlined beside the
 * parent. The call of the runtime comes after that, and has the region's line. */
static uint64_t start_of_region(struct binary *binary, uint64_t region, uint64_t use)
{
    struct function *body = binary_function_at(binary, region);
    struct function *user = binary_function_at(binary, use);
    const struct symbol *around = symtab_find(&binary->symtab, use);
    if (!body || !user || !around || body->unit != user->unit)
        return use;
    const struct line_table *lines = &body->unit->lines;
    const struct line_row *first = line_table_find(lines, region);
    uint32_t line = routine_of(&binary->routines, &body->die, body->unit)->line;
    for (uint64_t address = use; first && address - around->address < around->size; address++) {
        const struct line_row *row = line_table_find(lines, address);
        if (!row)
            break;
        if (row->file == first->file && row->line == (line ? line : first->line))
            return address;
    }
    return use;
}

static void find_uses_in(struct binary *binary, const GElf_Phdr *segment)
{
    const struct elf_file *file = binary->files.binary;
    uint64_t address = segment->p_vaddr, used;
    unsigned step = instruction_alignment(file);
    for (struct cursor code = elf_file_bytes_at(file, address); cursor_left(&code) >= step;
         code.at += step, address += step) {
        if (!decode_address_used(file, code, address, &used))
            continue;
        const struct symbol *region = symtab_find(&binary->symtab, used);
        if (region && region->address == used && region_at(binary, used) &&
            region != symtab_find(&binary->symtab, address) &&
            !reel_table_find(&binary->region_uses, reel_hash_word(used)))
            table_add(&binary->region_uses, reel_hash_word(used),
                      start_of_region(binary, used, address));
    }
}

/* An address in the parent of the region around `address`, or 0. */
static uint64_t use_of(struct binary *binary, uint64_t address)
{
    const struct symbol *region = region_at(binary, address);
    const struct elf_file *file = binary->files.binary;
    if (!region || !file)
        return 0;
    if (!binary->region_uses.count) {
        table_add(&binary->region_uses, reel_hash_word(0), 1); /* so that one search is enough */
        for (size_t i = 0; i < file->segments.count; i++)
            if (file->segments.items[i].p_type == PT_LOAD &&
                (file->segments.items[i].p_flags & PF_X))
                find_uses_in(binary, &file->segments.items[i]);
    }
    return reel_table_find(&binary->region_uses, reel_hash_word(region->address));
}

static void take_name(struct source_frame *frame, const struct source_frame *parent)
{
    frame->function = parent->function;
    frame->home = parent->home;
    frame->is_unique = parent->is_unique;
    frame->language = parent->language;
    frame->flags |= parent->flags & FRAME_UNNAMED;
}

static void symbolize(struct binary *binary, uint64_t address, source_frames *frames, int nesting);

static void name_region(struct binary *binary, uint64_t address, struct source_frame *frame,
                        int nesting)
{
    bool is_anonymous = *frame->function == '.';
    bool is_named = !is_anonymous && !symbol_is_mangled(frame->function);
    uint64_t use = nesting < MAX_NESTING ? use_of(binary, address) : 0;
    source_frames users = {0};
    if (use)
        symbolize(binary, use, &users, nesting + 1);
    size_t parent = 0;
    while (parent < users.count && is_named && users.items[parent].function != frame->function)
        parent++;
    frame->home = NULL;
    frame->is_unique = false;
    if (parent < users.count) {
        take_name(frame, &users.items[parent]);
    } else if (is_anonymous) { /* all files' regions are numbered alike */
        const struct symbol *region = region_at(binary, address);
        frame->function = binary_offset_name(binary, region ? region->address : address);
        frame->flags |= FRAME_UNNAMED;
    }
    free(users.items);
}

static void symbolize(struct binary *binary, uint64_t address, source_frames *frames, int nesting)
{
    size_t first = frames->count;
    binary_symbolize(binary, address, frames);
    struct source_frame *outermost = &frames->items[frames->count - 1];
    const struct symbol *region = region_at(binary, address);
    if (region || (outermost->flags & FRAME_REGION))
        name_region(binary, address, outermost, nesting);
    /* clang wraps the body in a second function, which it calls or inlines. */
    if (region && strstr(region->name, "_debug__") && !strstr(region->name, ".omp."))
        outermost->flags |= FRAME_PART;
    for (size_t i = frames->count - 1; i-- > first;) {
        struct source_frame *frame = &frames->items[i];
        if (frame->flags & FRAME_REGION) {
            take_name(frame, frame + 1);
            frame->flags |= FRAME_PART;
        }
    }
}

void symbolize_in_parent(struct binary *binary, uint64_t address, source_frames *frames)
{
    symbolize(binary, address, frames, 0);
}
