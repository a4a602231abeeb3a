#include "recorder/sources/perf/mapped_file.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "recorder/unwind/image.h"

static struct sr_section file_bytes(const struct mapped_file *file, uint64_t offset, uint64_t size,
                                    uint64_t address)
{
    Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t)offset, size, ELF_T_BYTE);
    if (!data || !data->d_buf)
        return (struct sr_section){(const uint8_t *)"", 0, address};
    return (struct sr_section){data->d_buf, data->d_size, address};
}

static struct sr_section segment_bytes(const struct mapped_file *file, const Elf64_Phdr *segment)
{
    return file_bytes(file, segment->p_offset, segment->p_filesz, segment->p_vaddr);
}

static bool read_segments(struct mapped_file *file)
{
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    if (!header || header->e_machine != SAMPLED_MACHINE ||
        !(file->segments = elf64_getphdr(file->elf)) ||
        elf_getphdrnum(file->elf, &file->segment_count) != 0)
        return false;
    file->entry = header->e_entry;
    file->start = UINT64_MAX;
    file->build_id = cursor_over("", 0);
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD) {
            if (segment->p_vaddr < file->start)
                file->start = segment->p_vaddr & -(uint64_t)getpagesize();
            if (segment->p_vaddr + segment->p_memsz > file->end)
                file->end = segment->p_vaddr + segment->p_memsz;
        } else if (segment->p_type == PT_NOTE && !cursor_left(&file->build_id)) {
            struct sr_section notes = segment_bytes(file, segment);
            file->build_id =
                sr_find_build_id(cursor_over(notes.data, notes.size), segment->p_align);
        }
    }
    return file->start < file->end;
}

static struct mapped_file *create(int descriptor)
{
    struct mapped_file *file = calloc(1, sizeof *file);
    if (file)
        file->descriptor = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
    elf_version(EV_CURRENT);
    return file;
}

static struct mapped_file *finish_opening(struct mapped_file *file)
{
    if (file->elf && read_segments(file))
        return file;
    mapped_file_close(file);
    return NULL;
}

/* The file is read, not mapped: it may be truncated while it is open. */
struct mapped_file *mapped_file_open(int descriptor)
{
    struct mapped_file *file = create(descriptor);
    if (!file)
        return NULL;
    if (fstat(descriptor, &file->status) == 0 && S_ISREG(file->status.st_mode))
        file->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    return finish_opening(file);
}

struct mapped_file *mapped_file_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct mapped_file *file = header ? create(-1) : NULL;
    if (!file)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    char *copy = malloc(size);
    file->memory = (const uint8_t *)copy;
    file->status.st_size = (off_t)size;
    if (copy)
        file->elf = elf_memory(memcpy(copy, header, size), size);
    return finish_opening(file);
}

void mapped_file_close(struct mapped_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->descriptor >= 0)
        close(file->descriptor);
    free((void *)file->memory);
    free((void *)file->eh_frame.index);
    free((void *)file->debug_frame.index);
    free(file);
}

static Elf_Scn *find_section(const struct mapped_file *file, const char *wanted)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

static struct sr_section section_bytes(const struct mapped_file *file, const char *name)
{
    struct sr_section none = {(const uint8_t *)"", 0, 0};
    Elf_Scn *section = find_section(file, name);
    if (!section)
        return none;
    if (elf64_getshdr(section)->sh_flags & SHF_COMPRESSED) {
        if (elf_compress(section, 0, 0) < 0)
            return none;
    } else if (strncmp(name, ".zdebug", 7) == 0 && elf_compress_gnu(section, 0, 0) < 0) {
        return none;
    }
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return none;
    return (struct sr_section){data->d_buf, data->d_size, elf64_getshdr(section)->sh_addr};
}

static const Elf64_Phdr *segment_at(const struct mapped_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

/* For a file whose section table was stripped. */
static struct sr_section eh_frame_by_segments(const struct mapped_file *file)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        if (file->segments[i].p_type != PT_GNU_EH_FRAME)
            continue;
        struct sr_section header = segment_bytes(file, &file->segments[i]);
        struct sr_cfi cfi;
        const Elf64_Phdr *segment =
            sr_cfi_read_header(&header, &cfi) ? segment_at(file, cfi.frames.address) : NULL;
        if (!segment)
            break;
        uint64_t skipped = cfi.frames.address - segment->p_vaddr;
        return file_bytes(file, segment->p_offset + skipped, segment->p_filesz - skipped,
                          cfi.frames.address);
    }
    return (struct sr_section){(const uint8_t *)"", 0, 0};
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
    struct sr_section header = section_bytes(file, ".eh_frame_hdr");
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

static uint64_t go_text_start(const struct mapped_file *file)
{
    Elf_Scn *table = find_section(file, ".symtab"), *text = find_section(file, ".text");
    Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
    for (size_t i = 0; data && data->d_type == ELF_T_SYM && i < data->d_size / sizeof(Elf64_Sym);
         i++) {
        const Elf64_Sym *symbol = (const Elf64_Sym *)data->d_buf + i;
        const char *name = elf_strptr(file->elf, elf64_getshdr(table)->sh_link, symbol->st_name);
        if (name && strcmp(name, "runtime.text") == 0)
            return symbol->st_value;
    }
    return text ? elf64_getshdr(text)->sh_addr : 0;
}

/* A C linker merges the table of a position-independent program into other data. */
static void load_go_table(struct mapped_file *file)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    uint64_t text = go_text_start(file);
    for (size_t i = 0; i < REEL_COUNT_OF(sections); i++) {
        struct sr_section bytes = section_bytes(file, sections[i]);
        for (size_t at = 0; at < bytes.size; at += 8)
            if (go_table_init(&file->go, bytes.data + at, bytes.size - at, text))
                return;
    }
}

bool mapped_file_is_go(const struct mapped_file *file)
{
    return find_section(file, ".go.buildinfo") || find_section(file, ".gopclntab");
}

void mapped_file_load_tables(struct mapped_file *file)
{
    if (file->has_tables)
        return;
    file->has_tables = true;

    file->eh_frame.frames = section_bytes(file, ".eh_frame");
    if (!file->eh_frame.frames.size)
        file->eh_frame.frames = eh_frame_by_segments(file);
    if (!copy_index(file, &file->eh_frame))
        build_index(&file->eh_frame);

    file->debug_frame.is_debug_frame = true;
    file->debug_frame.frames = section_bytes(file, ".debug_frame");
    if (!file->debug_frame.frames.size)
        file->debug_frame.frames = section_bytes(file, ".zdebug_frame");
    file->debug_frame.frames.address = file->start;
    build_index(&file->debug_frame);

    if (mapped_file_is_go(file))
        load_go_table(file);
}

bool mapped_file_bias(const struct mapped_file *file, const struct proc_mapping *mapping,
                      uint64_t *bias)
{
    uint64_t end_offset = mapping->offset + (mapping->end - mapping->start);
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_offset < end_offset &&
            mapping->offset < segment->p_offset + segment->p_filesz) {
            *bias = mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool mapped_file_read(const struct mapped_file *file, uint64_t address, void *bytes, size_t size)
{
    const Elf64_Phdr *segment = segment_at(file, address);
    if (!segment)
        return false;
    uint64_t offset = address - segment->p_vaddr + segment->p_offset;
    if (!file->memory)
        return pread(file->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
    if (offset + size > (uint64_t)file->status.st_size)
        return false;
    memcpy(bytes, file->memory + offset, size);
    return true;
}
