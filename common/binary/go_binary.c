#include "common/binary/go_binary.h"

#include <ctype.h>

static bool section_holds(const struct elf_file *file, const char *section, const char *name)
{
    struct cursor contents = elf_file_contents(file, section);
    return memmem(contents.at, cursor_left(&contents), name, strlen(name) + 1) != NULL;
}

bool is_go_binary(const struct elf_file *file)
{
    return elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab") ||
           elf_file_section(file, ".note.go.buildid");
}

enum toolchain toolchain_of(const struct elf_file *file)
{
    if (is_go_binary(file))
        return TOOLCHAIN_GO;
    if (elf_file_section(file, ".go_export") ||
        elf_file_names_library(file, DT_NEEDED, "libgo.so*") ||
        elf_file_names_library(file, DT_SONAME, "libgo.so*") ||
        section_holds(file, ".strtab", "__go_init_main"))
        return TOOLCHAIN_GCCGO;
    return TOOLCHAIN_OTHER;
}

/* Since Go 1.18 the version follows a 32-byte header; before, the header pointed to it. */
static struct cursor go_version_text(const struct elf_file *file)
{
    enum {
        MAGIC_SIZE = 14,
        STRINGS_INLINE = 2
    };
    struct cursor info = elf_file_contents(file, ".go.buildinfo");
    cursor_take(&info, MAGIC_SIZE);
    size_t word = cursor_byte(&info) == 4 ? 4 : 8;
    if (cursor_byte(&info) & STRINGS_INLINE) {
        cursor_take(&info, 16);
        return cursor_bytes(&info);
    }
    struct cursor string = elf_file_bytes_at(file, cursor_fixed(&info, word));
    struct cursor text = elf_file_bytes_at(file, cursor_fixed(&string, word));
    return cursor_take(&text, cursor_fixed(&string, word));
}

unsigned go_minor_version(const struct elf_file *file)
{
    struct cursor text = go_version_text(file);
    const uint8_t *at = memmem(text.at, cursor_left(&text), "go1.", 4);
    if (!at)
        return 0;
    unsigned minor = 0;
    for (at += 4; at < text.end && isdigit(*at) && minor < 1000; at++)
        minor = minor * 10 + (unsigned)(*at - '0');
    return minor;
}

/* A C linker merges the table of a position-independent program into other data. */
uint64_t go_binary_find_table(const struct elf_file *file, struct go_table *table)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    for (size_t i = 0; i < REEL_COUNT_OF(sections); i++) {
        struct cursor contents = elf_file_contents(file, sections[i]);
        for (size_t offset = 0; offset < cursor_left(&contents); offset += 8)
            if (go_table_init(table, cursor_from(contents, offset)))
                return elf_file_section_address(file, sections[i]) + offset;
    }
    return 0;
}

/* The runtime's module record is known by its first two fields: the addresses of the table and of
 * the names in it. It has a section of its own from Go 1.26 on. */
static struct cursor find_module_record(const struct elf_file *file, uint64_t table)
{
    static const char *const sections[] = {".go.module", ".noptrdata"};
    const uint64_t start[] = {table,
                              table + cursor_fixed_at(elf_file_bytes_at(file, table), 32, 8)};
    for (size_t i = 0; i < REEL_COUNT_OF(sections); i++) {
        struct cursor data = elf_file_contents(file, sections[i]);
        const uint8_t *record = memmem(data.at, cursor_left(&data), start, sizeof start);
        if (record)
            return cursor_from(data, (uint64_t)(record - data.at));
    }
    return cursor_over("", 0);
}

bool go_binary_find_whole_table(const struct elf_file *file, struct go_table *table)
{
    uint64_t address = go_binary_find_table(file, table);
    if (!address)
        return false;
    struct cursor module = find_module_record(file, address);
    uint64_t trees = cursor_fixed_at(module, table->is_1_20 ? 320 : 304, 8);
    if (trees)
        table->inline_trees = elf_file_bytes_at(file, trees);
    table->text = table->text ?: cursor_fixed_at(module, 176, 8); /* Go 1.26 has it only there */
    return table->text != 0;
}
