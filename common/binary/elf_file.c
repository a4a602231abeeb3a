/* Opening and closing ELF files. elf_contents.c reads what is in them. */
#include "common/binary/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/arch/arch.h"

static void read_notes(struct elf_file *file, struct cursor notes, uint64_t alignment)
{
    if (!file->build_id.size)
        file->build_id = build_id_from(build_id_in_notes(notes, alignment));
    if (!file->go_build_id.size)
        file->go_build_id = build_id_from_go_text(go_build_id_in_notes(notes, alignment));
}

static void read_note_segment(struct elf_file *file, const GElf_Phdr *segment)
{
    read_notes(file, elf_file_bytes(file, segment->p_offset, segment->p_filesz), segment->p_align);
    if (file->build_id.size)
        return;
    struct cursor longer =
        elf_file_bytes(file, segment->p_offset, segment->p_filesz + BUILD_ID_NOTE_MAX_SIZE);
    file->build_id = build_id_from(build_id_in_segment(longer, segment));
}

/* Sections come first: a debug file's segments may point anywhere, and a note need not be in one.
 */
static void read_build_id(struct elf_file *file)
{
    Elf_Scn *section = elf_nextscn(file->elf, NULL);
    for (size_t i = 0; !section && i < file->segments.count; i++)
        if (file->segments.items[i].p_type == PT_NOTE)
            read_note_segment(file, &file->segments.items[i]);
    for (GElf_Shdr header; section; section = elf_nextscn(file->elf, section))
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
            read_notes(file, elf_file_section_contents(file, section), header.sh_addralign);
    if (!file->build_id.size && is_linked_by_go(file->segments.items, file->segments.count))
        file->build_id = file->go_build_id;
    struct shared_link link = elf_file_shared_link(file);
    if (link.is_self)
        file->build_id = link.id;
}

static void read_section_names(struct elf_file *file)
{
    size_t index;
    file->section_names = cursor_over("", 0);
    if (elf_getshdrstrndx(file->elf, &index) == 0)
        file->section_names = elf_file_section_contents(file, elf_getscn(file->elf, index));
}

static bool read_segments(struct elf_file *file)
{
    file->start = UINT64_MAX;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (!reel_array_push(&file->segments, segment))
            return false;
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_vaddr < file->start)
            file->start = segment.p_vaddr;
        if (segment.p_vaddr + segment.p_memsz > file->end)
            file->end = segment.p_vaddr + segment.p_memsz;
    }
    return true;
}

/* A debug file keeps its notes. Where one follows the code in a segment, the segment's size in the
 * file covers the code too, though zeros stand in its place. */
static void end_segments_at_absent_code(struct elf_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOBITS ||
            !(header.sh_flags & SHF_EXECINSTR))
            continue;
        GElf_Phdr *segment = (GElf_Phdr *)elf_file_segment_at(file, header.sh_addr);
        if (segment)
            segment->p_filesz = header.sh_addr - segment->p_vaddr;
    }
}

static bool find_image(struct elf_file *file, struct reel_error *error)
{
    if (file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return reel_fail(error, ENOEXEC, "%s is for a big-endian processor", file->path);
    file->image = (const uint8_t *)elf_rawfile(file->elf, &file->size);
    uint64_t table_size = (uint64_t)file->header.e_shnum * file->header.e_shentsize;
    if (!file->image || file->header.e_shoff > file->size ||
        table_size > file->size - file->header.e_shoff)
        return reel_fail(error, ENOEXEC, "%s is cut short", file->path);
    return true;
}

static bool read_headers(struct elf_file *file, enum elf_access access, struct reel_error *error)
{
    if (!gelf_getehdr(file->elf, &file->header))
        return reel_fail(error, ENOEXEC, "%s is not an ELF file", file->path);
    if (access == ELF_MAP && !find_image(file, error))
        return false;
    if (!read_segments(file))
        return reel_fail_errno(error, "cannot open %s", file->path);
    if (access == ELF_MAP)
        end_segments_at_absent_code(file);
    read_section_names(file);
    read_build_id(file);
    return true;
}

/* The type is checked twice: opening a device can act on it, and the path may change meanwhile. */
static bool open_regular_file(struct elf_file *file, struct reel_error *error)
{
    bool ok = stat(file->path, &file->status) == 0;
    if (ok && S_ISREG(file->status.st_mode)) {
        file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        ok = file->descriptor >= 0 && fstat(file->descriptor, &file->status) == 0;
    }
    if (!ok)
        return reel_fail_errno(error, "cannot open %s", file->path);
    file->size = (size_t)file->status.st_size;
    return S_ISREG(file->status.st_mode) ||
           reel_fail(error, ENOEXEC, "%s is not a regular file", file->path);
}

static struct elf_file *create(const char *path)
{
    size_t size = strlen(path) + 1;
    struct elf_file *file = malloc(sizeof *file + size);
    if (file)
        *file = (struct elf_file){.path = memcpy(file + 1, path, size), .descriptor = -1};
    elf_version(EV_CURRENT);
    return file;
}

struct elf_file *elf_file_open(const char *path, enum elf_access access, struct reel_error *error)
{
    struct elf_file *file = create(path);
    if (!file) {
        reel_error_set_errno(error, "cannot open %s", path);
    } else if (open_regular_file(file, error)) {
        Elf_Cmd command = access == ELF_MAP ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ;
        file->elf = elf_begin(file->descriptor, command, NULL);
        if (read_headers(file, access, error))
            return file;
    }
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_open_memory(const char *name, void *bytes, size_t size,
                                      struct reel_error *error)
{
    struct elf_file *file = create(name);
    if (file && reel_array_push(&file->buffers, bytes)) {
        file->elf = elf_memory(bytes, size);
        if (read_headers(file, ELF_MAP, error))
            return file;
    } else {
        reel_error_set_errno(error, "cannot open %s", name);
        free(bytes);
    }
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    void *copy = malloc(size);
    return copy ? elf_file_open_memory("[vdso]", memcpy(copy, header, size), size,
                                       &(struct reel_error){0})
                : NULL;
}

void elf_file_release_descriptor(struct elf_file *file)
{
    if (!file || file->descriptor < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->descriptor);
    file->descriptor = -1;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_file_release_descriptor(file);
    elf_end(file->elf);
    for (size_t i = 0; i < file->buffers.count; i++)
        free(file->buffers.items[i]);
    free(file->buffers.items);
    free(file->segments.items);
    free(file);
}

bool elf_file_has_build_id(const struct elf_file *file, const struct build_id *id)
{
    return id->size &&
           (build_id_equal(id, &file->build_id) || build_id_equal(id, &file->go_build_id));
}

bool elf_file_is_native(const struct elf_file *file)
{
    return file->header.e_machine == SAMPLED_MACHINE && gelf_getclass(file->elf) == ELFCLASS64;
}
