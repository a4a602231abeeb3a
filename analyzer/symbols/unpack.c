#include "analyzer/symbols/unpack.h"

#include <errno.h>
#include <libdeflate.h>
#include <zstd.h>

#include "common/memory.h"
#include "common/text/strings.h"

enum {
    COMPRESSION_ZSTD = 2, /* older <elf.h> lacks ELFCOMPRESS_ZSTD */
    MAX_RATIO = 4096,     /* real sections shrink less than 20 times */
};

struct packed {
    uint32_t method; /* 0 if the section is not compressed */
    uint64_t size;
    struct cursor bytes;
};

static bool describes_code(const char *topic)
{
    static const char *const topics[] = {"info",     "abbrev",      "str",  "line",   "line_str",
                                         "rnglists", "str_offsets", "addr", "ranges", "types"};
    for (size_t i = 0; i < REEL_COUNT_OF(topics); i++)
        if (strcmp(topic, topics[i]) == 0)
            return true;
    return false;
}

static struct packed read_packing(const struct elf_file *file, const GElf_Shdr *header,
                                  const Elf_Data *data)
{
    struct packed packed = {.bytes = cursor_over(data->d_buf, data->d_size)};
    if (header->sh_flags & SHF_COMPRESSED) {
        size_t word = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;
        packed.method = (uint32_t)cursor_fixed(&packed.bytes, word);
        packed.size = cursor_fixed(&packed.bytes, word);
        cursor_take(&packed.bytes, word);
    } else if (data->d_size > 12 && memcmp(data->d_buf, "ZLIB\0", 5) == 0) {
        cursor_take(&packed.bytes, 4);
        packed.method = ELFCOMPRESS_ZLIB;
        packed.size = __builtin_bswap64(cursor_fixed(&packed.bytes, 8));
    }
    return packed;
}

static bool decompress(const struct packed *packed, void *out)
{
    size_t size = cursor_left(&packed->bytes);
    if (packed->method == COMPRESSION_ZSTD)
        return ZSTD_decompress(out, packed->size, packed->bytes.at, size) == packed->size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    must(decompressor);
    bool done = packed->method == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(decompressor, packed->bytes.at, size, out, packed->size,
                                           NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return done;
}

/* libelf has two views of a section. libdw reads the raw one from 0.189, and the other before. */
static bool replace_contents(Elf_Scn *section, void *bytes, size_t size)
{
    Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    for (size_t i = 0; i < REEL_COUNT_OF(views); i++) {
        if (!views[i])
            return false;
        views[i]->d_buf = bytes;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
    return true;
}

static bool unpack_section(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return header->sh_size == 0;
    struct packed packed = read_packing(file, header, data);
    if (!packed.method)
        return true;
    if (packed.bytes.failed || packed.size / MAX_RATIO > data->d_size)
        return false;
    void *buffer = must_alloc(packed.size + 1, 1);
    array_push(&file->buffers, buffer);
    if (!decompress(&packed, buffer) || !replace_contents(section, buffer, packed.size))
        return false;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return true;
}

bool unpack_dwarf(struct elf_file *file, struct reel_error *error)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *name = elf_file_section_name(file, section);
        bool is_dwarf = has_prefix(name, ".debug_") || has_prefix(name, ".zdebug_");
        if ((!is_dwarf && strcmp(name, ".gnu_debugaltlink") != 0) ||
            !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        if (!is_dwarf || !describes_code(strchr(name, '_') + 1))
            header.sh_type = SHT_NOBITS;
        else if (!unpack_section(file, section, &header))
            return reel_fail(error, EINVAL, "section %s of %s is damaged", name, file->path);
        gelf_update_shdr(section, &header);
    }
    return true;
}
