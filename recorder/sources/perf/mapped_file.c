#include "recorder/sources/perf/mapped_file.h"

#include <stdlib.h>
#include <unistd.h>

static struct mapped_file *create(struct elf_file *elf)
{
    bool is_loadable = elf && elf_file_is_native(elf) && elf->start < elf->end;
    struct mapped_file *file = is_loadable ? malloc(sizeof *file) : NULL;
    if (file)
        *file = (struct mapped_file){
            .elf = elf,
            .start = elf->start & -(uint64_t)getpagesize(),
            .is_recorder = elf_file_names_library(elf, DT_SONAME, "libstackreel.so*")};
    else
        elf_file_close(elf);
    return file;
}

struct mapped_file *mapped_file_open(const char *path)
{
    return create(elf_file_open(path, ELF_READ, &(struct reel_error){0}));
}

struct mapped_file *mapped_file_open_vdso(void)
{
    return create(elf_file_open_vdso());
}

void mapped_file_close(struct mapped_file *file)
{
    if (!file)
        return;
    elf_file_close(file->elf);
    free((void *)file->eh_frame.index);
    free((void *)file->debug_frame.index);
    free(file);
}

static struct sr_section with_address(struct cursor bytes, uint64_t address)
{
    return (struct sr_section){bytes.at, cursor_left(&bytes), address};
}

/* Decompressed; empty if that fails, or there is no such section. */
static struct sr_section section_bytes(const struct elf_file *elf, const char *name)
{
    Elf_Scn *section = elf_file_section(elf, name);
    GElf_Shdr header;
    bool ok = gelf_getshdr(section, &header);
    if (ok && (header.sh_flags & SHF_COMPRESSED))
        ok = elf_compress(section, 0, 0) >= 0;
    else if (ok && strcmp(elf_file_section_name(elf, section), name) != 0) /* it is .zdebug_x */
        ok = elf_compress_gnu(section, 0, 0) >= 0;
    return ok ? with_address(elf_file_contents(elf, name), header.sh_addr)
              : with_address(cursor_over("", 0), 0);
}

/* For a file whose section table was stripped. */
static void find_eh_frame_by_segments(const struct elf_file *elf, struct sr_section *frames)
{
    const GElf_Phdr *segment = elf_file_segment(elf, PT_GNU_EH_FRAME);
    if (!segment)
        return;
    struct sr_section header =
        with_address(elf_file_bytes(elf, segment->p_offset, segment->p_filesz), segment->p_vaddr);
    struct sr_cfi cfi;
    if (!sr_cfi_read_header(&header, &cfi) ||
        !(segment = elf_file_segment_at(elf, cfi.frames.address)))
        return;
    uint64_t skipped = cfi.frames.address - segment->p_vaddr;
    struct cursor bytes =
        elf_file_bytes(elf, segment->p_offset + skipped, segment->p_filesz - skipped);
    *frames = with_address(bytes, cfi.frames.address);
}

static void build_index(struct sr_cfi *cfi)
{
    size_t count = sr_cfi_count(cfi);
    struct sr_index_entry *entries = count ? calloc(count, sizeof *entries) : NULL;
    if (entries)
        sr_cfi_build_index(cfi, entries, count);
}

/* Takes the index that the linker made, which spares sorting a large program's functions. */
static bool copy_index(const struct mapped_file *file, struct sr_cfi *cfi)
{
    struct sr_section header = section_bytes(file->elf, ".eh_frame_hdr");
    struct sr_cfi linked;
    if (!sr_cfi_read_header(&header, &linked) || !linked.index_count)
        return false;
    size_t size = linked.index_count * sizeof *linked.index;
    void *entries = malloc(size);
    if (!entries)
        return false;
    linked.index = memcpy(entries, linked.index, size);
    linked.frames = cfi->frames;
    *cfi = linked;
    return true;
}

static uint64_t go_text_start(const struct elf_file *elf)
{
    struct elf_symbols symbols = elf_file_symbols(elf, ".symtab");
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols.data, i, &symbol); i++)
        if (strcmp(elf_symbol_name(&symbols, &symbol), "runtime.text") == 0)
            return symbol.st_value;
    return elf_file_section_address(elf, ".text");
}

void mapped_file_load_tables(struct mapped_file *file)
{
    if (file->has_tables)
        return;
    file->has_tables = true;

    file->eh_frame.frames = section_bytes(file->elf, ".eh_frame");
    if (!file->eh_frame.frames.size)
        find_eh_frame_by_segments(file->elf, &file->eh_frame.frames);
    if (!copy_index(file, &file->eh_frame))
        build_index(&file->eh_frame);

    file->debug_frame.is_debug_frame = true;
    file->debug_frame.frames = section_bytes(file->elf, ".debug_frame");
    file->debug_frame.frames.address = file->start;
    build_index(&file->debug_frame);

    if (is_go_binary(file->elf) && go_binary_find_table(file->elf, &file->go) && !file->go.text)
        file->go.text = go_text_start(file->elf);
}

bool mapped_file_read(const struct mapped_file *file, uint64_t address, void *bytes, size_t size)
{
    const struct elf_file *elf = file->elf;
    const GElf_Phdr *segment = elf_file_segment_at(elf, address);
    if (!segment)
        return false;
    uint64_t offset = address - segment->p_vaddr + segment->p_offset;
    if (!elf->image)
        return pread(elf->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
    if (offset + size > elf->size)
        return false;
    memcpy(bytes, elf->image + offset, size);
    return true;
}
