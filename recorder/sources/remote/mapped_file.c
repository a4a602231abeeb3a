#include "recorder/sources/remote/mapped_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "recorder/sources/remote/debug_file.h"
#include "recorder/unwind/chain.h"

static struct mapped_file *create(struct elf_file *elf, unsigned machine, uint64_t page_size)
{
    bool is_loadable = elf && elf_file_suits(elf, machine) &&
                       gelf_getclass(elf->elf) == ELFCLASS64 && elf->start < elf->end;
    struct mapped_file *file = is_loadable ? malloc(sizeof *file) : NULL;
    if (file)
        *file = (struct mapped_file){
            .elf = elf,
            .start = elf->start & -page_size,
            .is_recorder = elf_file_names_library(elf, DT_SONAME, "libstackreel.so*")};
    else
        elf_file_close(elf);
    return file;
}

struct mapped_file *mapped_file_open(const char *path)
{
    return create(elf_file_open(path, ELF_READ, &(struct reel_error){0}), SAMPLED_MACHINE,
                  (uint64_t)getpagesize());
}

struct mapped_file *mapped_file_of_recording(struct elf_file *elf, unsigned machine)
{
    return create(elf, machine, SMALLEST_PAGE);
}

struct mapped_file *mapped_file_open_vdso(void)
{
    return create(elf_file_open_vdso(), SAMPLED_MACHINE, (uint64_t)getpagesize());
}

void mapped_file_close(struct mapped_file *file)
{
    if (!file)
        return;
    elf_file_close(file->elf);
    elf_file_close(file->debug_file);
    free((void *)file->eh_frame.index);
    free((void *)file->debug_frame.index);
    free(file);
}

void mapped_file_describe(const struct mapped_file *file, struct reel_module *module)
{
    module->start = module->bias + file->start;
    module->end = module->bias + file->elf->end;
    module->build_id = file->elf->build_id;
    if (!module->build_id.size && S_ISREG(file->elf->status.st_mode)) {
        module->file_size = (uint64_t)file->elf->status.st_size;
        module->file_mtime_ns = file_mtime_ns(&file->elf->status);
    }
}

static struct sr_section with_address(struct cursor bytes, uint64_t address)
{
    return (struct sr_section){bytes.at, cursor_left(&bytes), address};
}

static struct sr_section section_bytes(const struct elf_file *elf, const char *name)
{
    return with_address(elf_file_contents(elf, name), elf_file_section_address(elf, name));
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

static void load_debug_frame(struct mapped_file *file, const struct elf_file *from)
{
    file->debug_frame.is_debug_frame = true;
    file->debug_frame.frames = with_address(elf_file_contents(from, ".debug_frame"), file->start);
    build_index(&file->debug_frame);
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

    load_debug_frame(file, file->elf);
    if (is_go_binary(file->elf))
        go_binary_find_table(file->elf, &file->go);
    file->python = python_binary_find(file->elf);
}

bool mapped_file_load_debug_file(struct mapped_file *file, const char *path)
{
    if (file->debug_frame.index || file->debug_file_was_sought)
        return false;
    file->debug_file_was_sought = true;
    if (!(file->debug_file = debug_file_with_frames(file->elf, path)))
        return false;
    load_debug_frame(file, file->debug_file);
    elf_file_release_descriptor(file->debug_file);
    return true;
}

bool mapped_file_has_v8(struct mapped_file *file)
{
    if (!file->v8_was_sought) {
        struct elf_symbols symbols = elf_file_symbols(file->elf, ".dynsym");
        file->has_v8 = elf_symbols_find(&symbols, SR_V8_SYMBOL).st_value != 0;
        file->v8_was_sought = true;
    }
    return file->has_v8;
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
