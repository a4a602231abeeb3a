#include "analyzer/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text/strings.h"

static struct cursor nothing(void)
{
    return cursor_over("", 0);
}

static void find_code(struct elf_file *file)
{
    file->code_start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        if (header.sh_addr < file->code_start)
            file->code_start = header.sh_addr;
        if (header.sh_addr + header.sh_size > file->code_end)
            file->code_end = header.sh_addr + header.sh_size;
    }
}

static bool read_identity(struct elf_file *file, struct reel_error *error)
{
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header))
        return reel_fail(error, ENOEXEC, "%s is not an ELF file", file->path);
    if (file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return reel_fail(error, ENOEXEC, "%s is for a big-endian processor", file->path);
    file->image = (const uint8_t *)elf_rawfile(file->elf, &file->size);
    uint64_t table_size = (uint64_t)file->header.e_shnum * file->header.e_shentsize;
    if (!file->image || file->header.e_shoff > file->size ||
        table_size > file->size - file->header.e_shoff)
        return reel_fail(error, ENOEXEC, "%s is cut short", file->path);
    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_size > 0) {
        file->build_id.size = id_size < REEL_MAX_BUILD_ID ? (uint32_t)id_size : REEL_MAX_BUILD_ID;
        memcpy(file->build_id.bytes, id, file->build_id.size);
    }
    find_code(file);
    return true;
}

static bool map_file(struct elf_file *file, struct reel_error *error)
{
    struct stat status;
    /* A path comes from a log, so it may name a device or a pipe, which must not be opened. */
    if (stat(file->path, &status) != 0)
        return reel_fail_errno(error, "cannot open %s", file->path);
    if (!S_ISREG(status.st_mode))
        return reel_fail(error, ENOEXEC, "%s is not a regular file", file->path);
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return reel_fail_errno(error, "cannot open %s", file->path);
    file->mtime_ns =
        (uint64_t)status.st_mtim.tv_sec * 1000000000u + (uint64_t)status.st_mtim.tv_nsec;
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    return read_identity(file, error);
}

static struct elf_file *create(const char *path)
{
    struct elf_file *file = must_alloc(1, sizeof *file);
    file->path = must_copy_text(path);
    file->descriptor = -1;
    return file;
}

struct elf_file *elf_file_open(const char *path, struct reel_error *error)
{
    struct elf_file *file = create(path);
    if (map_file(file, error))
        return file;
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct elf_file *file = create("[vdso]");
    void *image = must_copy(header, size);
    array_push(&file->buffers, image);
    elf_version(EV_CURRENT);
    file->elf = elf_memory(image, size);
    struct reel_error error;
    if (read_identity(file, &error))
        return file;
    elf_file_close(file);
    return NULL;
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
    free(file->path);
    free(file);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(file->elf, &names) != 0 || !gelf_getshdr(section, &header))
        return "";
    const char *name = elf_strptr(file->elf, names, header.sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS || !header.sh_size)
            continue;
        const char *found = elf_file_section_name(file, section);
        if (strcmp(found, name) == 0 ||
            (has_prefix(found, ".zdebug_") && strcmp(found + 2, name + 1) == 0))
            return section;
    }
    return NULL;
}

struct cursor elf_file_contents(const struct elf_file *file, const char *name)
{
    Elf_Scn *section = elf_file_section(file, name);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : nothing();
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz)
            continue;
        struct cursor image = cursor_over(file->image, file->size);
        cursor_take(&image, segment.p_offset);
        struct cursor bytes = cursor_take(&image, segment.p_filesz);
        cursor_take(&bytes, address - segment.p_vaddr);
        return bytes;
    }
    return nothing();
}

bool elf_file_names_library(const struct elf_file *file, int64_t tag, const char *prefix)
{
    Elf_Scn *section = elf_file_section(file, ".dynamic");
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return false;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
        const char *name =
            entry.d_tag == tag ? elf_strptr(file->elf, header.sh_link, entry.d_un.d_val) : NULL;
        if (name && has_prefix(name, prefix))
            return true;
    }
    return false;
}

/* The address that the cursor's next four bytes give, relative to `base`. */
static uint64_t relative_address(struct cursor *cursor, uint64_t base)
{
    return base + (uint64_t)(int32_t)cursor_fixed(cursor, 4);
}

static uint64_t unwind_table_address(const struct elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return segment.p_vaddr;
    return 0;
}

uint64_t elf_file_function_start(const struct elf_file *file, uint64_t address)
{
    static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
    uint64_t base = unwind_table_address(file);
    struct cursor table = elf_file_bytes_at(file, base);
    struct cursor header = cursor_take(&table, 8);
    size_t low = 0, high = cursor_fixed(&table, 4);
    if (table.failed || memcmp(header.at, usual_header, 4) != 0 || high > cursor_left(&table) / 8)
        return address;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct cursor entry = cursor_over(table.at + 8 * middle, 8);
        if (relative_address(&entry, base) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return address;
    struct cursor entry = cursor_over(table.at + 8 * (low - 1), 8);
    uint64_t start = relative_address(&entry, base);
    struct cursor description = elf_file_bytes_at(file, relative_address(&entry, base));
    cursor_take(&description, 12); /* its length, its CIE and the start again */
    return address - start < cursor_fixed(&description, 4) ? start : address;
}

const char *cursor_c_string(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    size_t size = strnlen(text, cursor_left(cursor));
    return cursor_take(cursor, size + 1).failed ? "" : text;
}
