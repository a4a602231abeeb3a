#include "recorder/attach/binary.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "recorder/attach/x86_64/perf_registers.h"
#include "recorder/unwind/image.h"

static struct sr_section file_bytes(const struct binary *binary, uint64_t offset, uint64_t size,
                                    uint64_t address)
{
    Elf_Data *data = elf_getdata_rawchunk(binary->elf, (int64_t)offset, size, ELF_T_BYTE);
    if (!data || !data->d_buf)
        return (struct sr_section){(const uint8_t *)"", 0, address};
    return (struct sr_section){data->d_buf, data->d_size, address};
}

static struct sr_section segment_bytes(const struct binary *binary, const Elf64_Phdr *segment)
{
    return file_bytes(binary, segment->p_offset, segment->p_filesz, segment->p_vaddr);
}

static bool read_segments(struct binary *binary)
{
    const Elf64_Ehdr *header = elf64_getehdr(binary->elf);
    if (!header || header->e_machine != SAMPLED_MACHINE ||
        !(binary->segments = elf64_getphdr(binary->elf)) ||
        elf_getphdrnum(binary->elf, &binary->segment_count) != 0)
        return false;
    binary->entry = header->e_entry;
    binary->start = UINT64_MAX;
    binary->build_id = cursor_over("", 0);
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_LOAD) {
            if (segment->p_vaddr < binary->start)
                binary->start = segment->p_vaddr & ~(uint64_t)(SR_PAGE_SIZE - 1);
            if (segment->p_vaddr + segment->p_memsz > binary->end)
                binary->end = segment->p_vaddr + segment->p_memsz;
        } else if (segment->p_type == PT_NOTE && !cursor_left(&binary->build_id)) {
            struct sr_section notes = segment_bytes(binary, segment);
            binary->build_id =
                sr_find_build_id(cursor_over(notes.data, notes.size), segment->p_align);
        }
    }
    return binary->start < binary->end;
}

static struct binary *create(int descriptor)
{
    struct binary *binary = calloc(1, sizeof *binary);
    if (binary)
        binary->descriptor = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
    elf_version(EV_CURRENT);
    return binary;
}

static struct binary *finish_opening(struct binary *binary)
{
    if (binary->elf && read_segments(binary))
        return binary;
    binary_close(binary);
    return NULL;
}

/* The file is read, not mapped: it may be truncated while it is open. */
struct binary *binary_open(int descriptor)
{
    struct binary *binary = create(descriptor);
    if (!binary)
        return NULL;
    if (fstat(descriptor, &binary->status) == 0 && S_ISREG(binary->status.st_mode))
        binary->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    return finish_opening(binary);
}

struct binary *binary_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct binary *binary = header ? create(-1) : NULL;
    if (!binary)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    char *copy = malloc(size);
    binary->memory = (const uint8_t *)copy;
    binary->status.st_size = (off_t)size;
    if (copy)
        binary->elf = elf_memory(memcpy(copy, header, size), size);
    return finish_opening(binary);
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    elf_end(binary->elf);
    if (binary->descriptor >= 0)
        close(binary->descriptor);
    free((void *)binary->memory);
    free((void *)binary->eh_frame.index);
    free((void *)binary->debug_frame.index);
    free(binary);
}

static Elf_Scn *find_section(const struct binary *binary, const char *wanted)
{
    size_t names;
    if (elf_getshdrstrndx(binary->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(binary->elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

static struct sr_section section_bytes(const struct binary *binary, const char *name)
{
    struct sr_section none = {(const uint8_t *)"", 0, 0};
    Elf_Scn *section = find_section(binary, name);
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

static const Elf64_Phdr *segment_at(const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

/* For a file whose section table was stripped. */
static struct sr_section eh_frame_by_segments(const struct binary *binary)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        if (binary->segments[i].p_type != PT_GNU_EH_FRAME)
            continue;
        struct sr_section header = segment_bytes(binary, &binary->segments[i]);
        struct sr_cfi cfi;
        const Elf64_Phdr *segment =
            sr_cfi_read_header(&header, &cfi) ? segment_at(binary, cfi.frames.address) : NULL;
        if (!segment)
            break;
        uint64_t skipped = cfi.frames.address - segment->p_vaddr;
        return file_bytes(binary, segment->p_offset + skipped, segment->p_filesz - skipped,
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
static bool copy_index(const struct binary *binary, struct sr_cfi *cfi)
{
    struct sr_section header = section_bytes(binary, ".eh_frame_hdr");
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

static uint64_t go_text_start(const struct binary *binary)
{
    Elf_Scn *table = find_section(binary, ".symtab"), *text = find_section(binary, ".text");
    Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
    for (size_t i = 0; data && data->d_type == ELF_T_SYM && i < data->d_size / sizeof(Elf64_Sym);
         i++) {
        const Elf64_Sym *symbol = (const Elf64_Sym *)data->d_buf + i;
        const char *name = elf_strptr(binary->elf, elf64_getshdr(table)->sh_link, symbol->st_name);
        if (name && strcmp(name, "runtime.text") == 0)
            return symbol->st_value;
    }
    return text ? elf64_getshdr(text)->sh_addr : 0;
}

/* A C linker merges the table of a position-independent program into other data. */
static void load_go_table(struct binary *binary)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    uint64_t text = go_text_start(binary);
    for (size_t i = 0; i < REEL_COUNT_OF(sections); i++) {
        struct sr_section bytes = section_bytes(binary, sections[i]);
        for (size_t at = 0; at < bytes.size; at += 8)
            if (go_table_init(&binary->go, bytes.data + at, bytes.size - at, text))
                return;
    }
}

bool binary_is_go(const struct binary *binary)
{
    return find_section(binary, ".go.buildinfo") || find_section(binary, ".gopclntab");
}

void binary_load_tables(struct binary *binary)
{
    if (binary->has_tables)
        return;
    binary->has_tables = true;

    binary->eh_frame.frames = section_bytes(binary, ".eh_frame");
    if (!binary->eh_frame.frames.size)
        binary->eh_frame.frames = eh_frame_by_segments(binary);
    if (!copy_index(binary, &binary->eh_frame))
        build_index(&binary->eh_frame);

    binary->debug_frame.is_debug_frame = true;
    binary->debug_frame.frames = section_bytes(binary, ".debug_frame");
    if (!binary->debug_frame.frames.size)
        binary->debug_frame.frames = section_bytes(binary, ".zdebug_frame");
    binary->debug_frame.frames.address = binary->start;
    build_index(&binary->debug_frame);

    if (binary_is_go(binary))
        load_go_table(binary);
}

bool binary_bias(const struct binary *binary, const struct proc_mapping *mapping, uint64_t *bias)
{
    uint64_t end_offset = mapping->offset + (mapping->end - mapping->start);
    for (size_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_offset < end_offset &&
            mapping->offset < segment->p_offset + segment->p_filesz) {
            *bias = mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size)
{
    const Elf64_Phdr *segment = segment_at(binary, address);
    if (!segment)
        return false;
    uint64_t offset = address - segment->p_vaddr + segment->p_offset;
    if (!binary->memory)
        return pread(binary->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
    if (offset + size > (uint64_t)binary->status.st_size)
        return false;
    memcpy(bytes, binary->memory + offset, size);
    return true;
}
