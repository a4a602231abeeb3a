#include "analyzer/symbols/elf_writer.h"

#include "common/memory.h"
#include "common/varint.h"

void bytes_append(byte_array *bytes, struct cursor more)
{
    array_reserve(bytes, bytes->count + cursor_left(&more) + 1);
    memcpy(bytes->items + bytes->count, more.at, cursor_left(&more));
    bytes->count += cursor_left(&more);
}

void bytes_append_fixed(byte_array *bytes, uint64_t value, size_t size)
{
    bytes_append(bytes, cursor_over(&value, size));
}

void bytes_append_varint(byte_array *bytes, uint64_t value)
{
    uint8_t coded[VARINT_ROOM];
    bytes_append(bytes, cursor_over(coded, (size_t)(put_varint(coded, value) - coded)));
}

struct writer {
    byte_array image, headers, names;
};

static Elf64_Word add_name(struct writer *writer, const char *name)
{
    size_t offset = writer->names.count;
    bytes_append(&writer->names, cursor_over(name, strlen(name) + 1));
    return (Elf64_Word)offset;
}

static void add_section(struct writer *writer, Elf64_Word name, Elf64_Word type,
                        struct cursor contents)
{
    Elf64_Shdr header = {.sh_name = name,
                         .sh_type = type,
                         .sh_offset = writer->image.count,
                         .sh_size = cursor_left(&contents),
                         .sh_addralign = 1};
    bytes_append(&writer->headers, cursor_over(&header, sizeof header));
    bytes_append(&writer->image, contents);
}

byte_array elf_write(const struct named_section *sections, size_t count)
{
    struct writer writer = {0};
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr)};
    add_section(&writer, add_name(&writer, ""), SHT_NULL, cursor_over("", 0));
    bytes_append(&writer.image, cursor_over(&header, sizeof header));
    for (const struct named_section *section = sections; section < sections + count; section++)
        if (cursor_left(&section->contents))
            add_section(&writer, add_name(&writer, section->name), SHT_PROGBITS, section->contents);
    Elf64_Word own_name = add_name(&writer, ".shstrtab");
    add_section(&writer, own_name, SHT_STRTAB, bytes_cursor(&writer.names));

    bytes_append_fixed(&writer.image, 0, -writer.image.count % 8);
    header.e_shoff = writer.image.count;
    header.e_shnum = (Elf64_Half)(writer.headers.count / sizeof(Elf64_Shdr));
    header.e_shstrndx = (Elf64_Half)(header.e_shnum - 1);
    bytes_append(&writer.image, bytes_cursor(&writer.headers));
    memcpy(writer.image.items, &header, sizeof header);
    free(writer.headers.items);
    free(writer.names.items);
    return writer.image;
}

struct elf_file *elf_file_of_sections(const struct named_section *sections, size_t count)
{
    struct named_section *stubs = must_copy(sections, count * sizeof *sections);
    for (size_t i = 0; i < count; i++)
        stubs[i].contents = cursor_over("", cursor_left(&sections[i].contents) ? 1 : 0);
    byte_array image = elf_write(stubs, count);
    free(stubs);
    struct elf_file *file =
        elf_file_open_memory("", image.items, image.count, &(struct reel_error){0});
    must(file);
    for (size_t i = 0; i < count; i++)
        if (cursor_left(&sections[i].contents))
            must(elf_section_replace(elf_file_section(file, sections[i].name),
                                     sections[i].contents));
    return file;
}
