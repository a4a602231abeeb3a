/* Finds sections, and decompresses them. libelf would use the slower zlib, and reads zstd only from
 * 0.189 on. */
#include <libdeflate.h>
#include <zstd.h>

#include "common/binary/elf_file.h"
#include "common/text/strings.h"

enum {
    COMPRESSION_ZSTD = 2, /* older <elf.h> lacks ELFCOMPRESS_ZSTD */
};

struct packed {
    uint32_t method;
    uint64_t size;
    struct cursor bytes;
};

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    return gelf_getshdr(section, &header) ? cursor_c_string_at(file->section_names, header.sh_name)
                                          : "";
}

bool elf_file_section_is(const struct elf_file *file, Elf_Scn *section, const char *name)
{
    const char *found = elf_file_section_name(file, section);
    return strcmp(found, name) == 0 ||
           (has_prefix(found, ".zdebug_") && strcmp(found + 2, name + 1) == 0);
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS && header.sh_size &&
            elf_file_section_is(file, section, name))
            return section;
    return NULL;
}

/* False if the section is not compressed. */
static bool read_packing(const struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header,
                         const Elf_Data *data, struct packed *packed)
{
    packed->bytes = cursor_over(data->d_buf, data->d_size);
    if (header->sh_flags & SHF_COMPRESSED) {
        size_t word = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;
        packed->method = (uint32_t)cursor_fixed(&packed->bytes, word);
        packed->size = cursor_fixed(&packed->bytes, word);
        cursor_take(&packed->bytes, word);
        return true;
    }
    if (data->d_size <= 12 || memcmp(data->d_buf, "ZLIB\0", 5) != 0 ||
        !has_prefix(elf_file_section_name(file, section), ".zdebug"))
        return false;
    cursor_take(&packed->bytes, 4);
    packed->method = ELFCOMPRESS_ZLIB;
    packed->size = __builtin_bswap64(cursor_fixed(&packed->bytes, 8));
    return true;
}

static bool decompress(const struct packed *packed, void *out)
{
    size_t size = cursor_left(&packed->bytes);
    if (packed->method == COMPRESSION_ZSTD)
        return ZSTD_decompress(out, packed->size, packed->bytes.at, size) == packed->size;
    struct libdeflate_decompressor *decompressor =
        packed->method == ELFCOMPRESS_ZLIB ? libdeflate_alloc_decompressor() : NULL;
    bool done =
        decompressor && libdeflate_zlib_decompress(decompressor, packed->bytes.at, size, out,
                                                   packed->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return done;
}

/* The buffer is the file's. */
static void *unpack(struct elf_file *file, const struct packed *packed)
{
    if (packed->bytes.failed || packed->size / ELF_MAX_COMPRESSION > cursor_left(&packed->bytes))
        return NULL;
    void *buffer = calloc(packed->size + 1, 1);
    if (buffer && decompress(packed, buffer) && reel_array_push(&file->buffers, buffer))
        return buffer;
    free(buffer);
    return NULL;
}

/* libelf has two views of a section. libdw reads the raw one from 0.189, and the other before. */
bool elf_section_replace(Elf_Scn *section, struct cursor contents)
{
    Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    GElf_Shdr header;
    if (!views[0] || !views[1] || !gelf_getshdr(section, &header))
        return false;
    for (size_t i = 0; i < REEL_COUNT_OF(views); i++) {
        views[i]->d_buf = (void *)contents.at;
        views[i]->d_size = cursor_left(&contents);
        views[i]->d_type = header.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;
    }
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header.sh_size = cursor_left(&contents);
    return gelf_update_shdr(section, &header);
}

Elf_Data *elf_file_section_data(const struct elf_file *file, Elf_Scn *section)
{
    struct elf_file *cache = (struct elf_file *)file; /* what the file holds does not change */
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS || !header.sh_size)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    struct packed packed;
    if (data && data->d_buf) {
        if (!read_packing(file, section, &header, data, &packed))
            return data;
        void *buffer = unpack(cache, &packed);
        if (buffer && elf_section_replace(section, cursor_over(buffer, packed.size)))
            return data;
    }
    cache->damaged_section = section;
    header.sh_type = SHT_NOBITS; /* so that it is tried once */
    gelf_update_shdr(section, &header);
    return NULL;
}
