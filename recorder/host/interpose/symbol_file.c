#include "recorder/host/interpose/symbol_file.h"

#include <sys/stat.h>
#include <zlib.h>

#include "common/binary/build_id.h"
#include "common/binary/debug_places.h"
#include "recorder/common/map.h"

static struct cursor bytes_at(const struct sr_symbol_file *file, uint64_t offset, uint64_t size)
{
    bool is_inside = offset <= file->size && size <= file->size - offset;
    return is_inside && size ? cursor_over(file->bytes + offset, size) : cursor_over("", 0);
}

static struct cursor contents(const struct sr_symbol_file *file, size_t index)
{
    if (index >= file->section_count || file->sections[index].sh_type == SHT_NOBITS)
        return cursor_over("", 0);
    return bytes_at(file, file->sections[index].sh_offset, file->sections[index].sh_size);
}

static struct cursor strings(const struct sr_symbol_file *file, size_t index)
{
    struct cursor bytes = contents(file, index);
    return cursor_left(&bytes) && !bytes.end[-1] ? bytes : cursor_over("", 0);
}

static size_t find_section(const struct sr_symbol_file *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++)
        if (file->sections[i].sh_name < cursor_left(&file->section_names) &&
            strcmp((const char *)file->section_names.at + file->sections[i].sh_name, name) == 0)
            return i;
    return file->section_count;
}

struct cursor sr_symbol_file_section(const struct sr_symbol_file *file, const char *name)
{
    return contents(file, find_section(file, name));
}

struct sr_symbols sr_symbol_file_table(const struct sr_symbol_file *file, const char *name)
{
    size_t index = find_section(file, name);
    struct cursor bytes = contents(file, index);
    if (!cursor_left(&bytes) || (uintptr_t)bytes.at % _Alignof(Elf64_Sym))
        return (struct sr_symbols){0};
    return (struct sr_symbols){(const Elf64_Sym *)bytes.at, cursor_left(&bytes) / sizeof(Elf64_Sym),
                               strings(file, file->sections[index].sh_link)};
}

static void read_sections(struct sr_symbol_file *file)
{
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)file->bytes;
    if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 || elf->e_shoff % _Alignof(Elf64_Shdr))
        return;
    struct cursor table = bytes_at(file, elf->e_shoff, elf->e_shnum * sizeof(Elf64_Shdr));
    file->sections = (const Elf64_Shdr *)table.at;
    file->section_count = cursor_left(&table) / sizeof(Elf64_Shdr);
    file->section_names = strings(file, elf->e_shstrndx);
}

static bool is_plain(const struct stat *status)
{
    return S_ISREG(status->st_mode) && (size_t)status->st_size >= sizeof(Elf64_Ehdr);
}

/* Opening a FIFO would block, so the path is asked about first. */
static bool map_file(const char *path, struct sr_symbol_file *file)
{
    struct stat status = {0};
    if (sr_call(SYS_newfstatat, AT_FDCWD, (long)path, (long)&status) != 0 || !is_plain(&status))
        return false;
    long descriptor = sr_open(path), address = -1;
    if (descriptor < 0)
        return false;
    if (sr_call(SYS_newfstatat, descriptor, (long)"", (long)&status, AT_EMPTY_PATH) == 0 &&
        is_plain(&status))
        address = sr_call(SYS_mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    sr_call(SYS_close, descriptor);
    if (address < 0)
        return false;
    *file = (struct sr_symbol_file){.bytes = (void *)address, .size = (size_t)status.st_size};
    read_sections(file);
    return true;
}

void sr_symbol_file_close(struct sr_symbol_file *file)
{
    sr_unmap((void *)file->bytes, file->size);
    *file = (struct sr_symbol_file){0};
}

static bool keep_if(bool is_right, struct sr_symbol_file *file)
{
    if (!is_right)
        sr_symbol_file_close(file);
    return is_right;
}

static bool equals(struct cursor bytes, const void *other, size_t size)
{
    return cursor_left(&bytes) == size && memcmp(bytes.at, other, size) == 0;
}

static bool has_build_id(const struct sr_symbol_file *file, struct cursor id)
{
    for (size_t i = 0; i < file->section_count; i++)
        if (file->sections[i].sh_type == SHT_NOTE &&
            equals(build_id_in_notes(contents(file, i), file->sections[i].sh_addralign), id.at,
                   cursor_left(&id)))
            return true;
    return false;
}

static bool has_code_of(const struct sr_symbol_file *file, const struct sr_image *image)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t start = image->bias + segment->p_vaddr, size = segment->p_filesz;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            !(sr_is_readable(start, size) &&
              equals(bytes_at(file, segment->p_offset, size), (const void *)start, size)))
            return false;
    }
    return true;
}

static bool open_as(const struct sr_image *image, const char *path, struct sr_symbol_file *file)
{
    return map_file(path, file) &&
           keep_if(cursor_left(&image->build_id) ? has_build_id(file, image->build_id)
                                                 : has_code_of(file, image),
                   file);
}

/* By the time that a server is attached to, its path often leads to another file. */
bool sr_symbol_file_open(const struct sr_image *image, const char *path,
                         struct sr_symbol_file *file)
{
    return open_as(image, "/proc/thread-self/exe", file) || open_as(image, path, file);
}

/* A debug link is a name, and the CRC of the file, in its last four bytes. */
bool sr_symbol_file_open_debug(const struct sr_image *image, const char *path,
                               const struct sr_symbol_file *binary, char *room,
                               struct sr_symbol_file *file)
{
    struct cursor link = sr_symbol_file_section(binary, ".gnu_debuglink");
    size_t size = cursor_left(&link);
    const char *name = size > 4 && !link.end[-5] ? (const char *)link.at : "";
    cursor_take(&link, size - 4);
    uint64_t crc = cursor_fixed(&link, 4);
    struct build_id id = build_id_from(image->build_id);
    for (unsigned place = 0; place < DEBUG_PLACE_COUNT; place++)
        if (debug_place(place, path, &id, name, room) && map_file(room, file) &&
            keep_if(id.size ? has_build_id(file, image->build_id)
                            : crc32_z(0, file->bytes, file->size) == crc,
                    file))
            return true;
    return false;
}
