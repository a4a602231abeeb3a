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

/* Offsets in the runtime's module record, `moduledata`. */
enum {
    MODULE_TEXT = 176,
    MODULE_FUNCTION_DATA_1_18 = 304,
    MODULE_FUNCTION_DATA_1_20 = 320,
    MODULE_SIZE = 512, /* enough for these in any version */
};

struct table_place {
    uint64_t address, section_end;
    uint64_t names; /* their address */
};

/* A C linker merges the table of a position-independent program into other data. */
static bool find_table(const struct elf_file *file, struct go_table *table,
                       struct table_place *place)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    for (size_t i = 0; i < REEL_COUNT_OF(sections); i++) {
        struct cursor contents = elf_file_contents(file, sections[i]);
        for (size_t offset = 0; offset < cursor_left(&contents); offset += 8) {
            if (!go_table_init(table, cursor_from(contents, offset)))
                continue;
            uint64_t section = elf_file_section_address(file, sections[i]);
            *place = (struct table_place){section + offset, section + cursor_left(&contents),
                                          section + (uint64_t)(table->names.at - contents.at)};
            return true;
        }
    }
    return false;
}

/* The next relocation that only adds the load address. */
static bool next_relative(struct cursor *relocations, uint64_t *address, uint64_t *value)
{
    while (cursor_left(relocations) >= sizeof(Elf64_Rela)) {
        *address = cursor_fixed(relocations, 8);
        uint64_t symbol = ELF64_R_SYM(cursor_fixed(relocations, 8));
        *value = cursor_fixed(relocations, 8);
        if (!symbol)
            return true;
    }
    return false;
}

/* lld leaves the addresses in a position-independent program to its relocations. */
static bool relocate_module_record(const struct elf_file *file, const uint64_t start[2],
                                   uint8_t record[MODULE_SIZE])
{
    const struct cursor all = elf_file_contents(file, ".rela.dyn");
    uint64_t candidate, address, value;
    int tries = 8; /* hardly anything else points to the table */
    for (struct cursor rest = all; tries && next_relative(&rest, &candidate, &value);) {
        if (value != start[0])
            continue;
        tries--;
        memset(record, 0, MODULE_SIZE);
        for (struct cursor each = all; next_relative(&each, &address, &value);)
            if (address - candidate <= MODULE_SIZE - sizeof value)
                memcpy(record + (address - candidate), &value, sizeof value);
        if (memcmp(record, start, 2 * sizeof *start) == 0)
            return true;
    }
    return false;
}

/* The record is known by its first two fields: the addresses of the table and of the names in it.
 * It has a section of its own from Go 1.26 on. The result may point into `buffer`. */
static struct cursor find_module_record(const struct elf_file *file,
                                        const struct table_place *place,
                                        uint8_t buffer[MODULE_SIZE])
{
    static const char *const sections[] = {".go.module", ".noptrdata"};
    const uint64_t start[] = {place->address, place->names};
    for (size_t i = 0; i < REEL_COUNT_OF(sections); i++) {
        struct cursor data = elf_file_contents(file, sections[i]);
        const uint8_t *record = memmem(data.at, cursor_left(&data), start, sizeof start);
        if (record)
            return cursor_from(data, (uint64_t)(record - data.at));
    }
    return cursor_over(buffer, relocate_module_record(file, start, buffer) ? MODULE_SIZE : 0);
}

/* The field `gofunc`, or 0. From Go 1.26 on its place changes with the version, but it points into
 * the table's section, and the next field to that section's end. */
static uint64_t function_data(const struct elf_file *file, const struct go_table *table,
                              const struct table_place *place, struct cursor module)
{
    struct cursor own_section = elf_file_contents(file, ".go.module");
    if (!cursor_left(&own_section))
        return cursor_fixed_at(
            module, table->is_1_20 ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18, 8);
    for (size_t at = MODULE_TEXT; at < MODULE_SIZE; at += 8) {
        uint64_t address = cursor_fixed_at(module, at, 8);
        if (address > place->address && address < place->section_end &&
            cursor_fixed_at(module, at + 8, 8) == place->section_end)
            return address;
    }
    return 0;
}

static bool read_table(const struct elf_file *file, bool with_inline_trees, struct go_table *table)
{
    struct go_table found;
    struct table_place place;
    if (!find_table(file, &found, &place))
        return false;
    if (with_inline_trees || !found.text) {
        uint8_t buffer[MODULE_SIZE];
        struct cursor module = find_module_record(file, &place, buffer);
        found.text = found.text ?: cursor_fixed_at(module, MODULE_TEXT, 8);
        uint64_t trees = with_inline_trees ? function_data(file, &found, &place, module) : 0;
        if (trees)
            found.inline_trees = elf_file_bytes_at(file, trees);
    }
    if (found.text)
        *table = found;
    return found.text != 0;
}

bool go_binary_find_table(const struct elf_file *file, struct go_table *table)
{
    return read_table(file, false, table);
}

bool go_binary_find_whole_table(const struct elf_file *file, struct go_table *table)
{
    return read_table(file, true, table);
}
