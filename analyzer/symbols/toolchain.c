#include "analyzer/symbols/toolchain.h"

#include <ctype.h>

static bool section_holds(const struct elf_file *file, const char *section, const char *name)
{
    struct cursor contents = elf_file_contents(file, section);
    return memmem(contents.at, cursor_left(&contents), name, strlen(name) + 1) != NULL;
}

enum toolchain toolchain_of(const struct elf_file *file)
{
    if (elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab") ||
        elf_file_section(file, ".note.go.buildid"))
        return TOOLCHAIN_GO;
    if (elf_file_section(file, ".go_export") ||
        elf_file_names_library(file, DT_NEEDED, "libgo.so") ||
        elf_file_names_library(file, DT_SONAME, "libgo.so") ||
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
