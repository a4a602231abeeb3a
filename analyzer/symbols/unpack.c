#include "analyzer/symbols/unpack.h"

#include <errno.h>

#include "analyzer/symbols/supplementary_forms.h"
#include "common/memory.h"
#include "common/text/strings.h"

static bool describes_code(const char *topic)
{
    static const char *const topics[] = {"info",     "abbrev",      "str",  "line",   "line_str",
                                         "rnglists", "str_offsets", "addr", "ranges", "types"};
    for (size_t i = 0; i < REEL_COUNT_OF(topics); i++)
        if (strcmp(topic, topics[i]) == 0)
            return true;
    return false;
}

static bool report_damage(const struct elf_file *file, Elf_Scn *section, struct reel_error *error)
{
    return reel_fail(error, EINVAL, "section %s of %s is damaged",
                     elf_file_section_name(file, section), file->path);
}

bool check_sections(const struct elf_file *file, struct reel_error *error)
{
    return !file || !file->damaged_section || report_damage(file, file->damaged_section, error);
}

/* dwz may find only strings to share, and libdw refuses a file that has nothing else. */
struct elf_file *shared_file_for_libdw(struct elf_file *shared)
{
    if (!shared || elf_file_section(shared, ".debug_info") ||
        !elf_file_section_data(shared, elf_file_section(shared, ".debug_str")))
        return shared;
    const struct named_section sections[] = {
        {".debug_str", elf_file_contents(shared, ".debug_str")},
        {".debug_line", cursor_over("", 1)},
    };
    return elf_file_of_sections(sections, REEL_COUNT_OF(sections));
}

static bool use_gnu_forms(struct elf_file *file, struct reel_error *error)
{
    struct cursor abbreviations = elf_file_contents(file, ".debug_abbrev");
    byte_array rewritten = {0};
    bool ok =
        rewrite_supplementary_forms(elf_file_contents(file, ".debug_info"), abbreviations,
                                    &rewritten) &&
        rewrite_supplementary_forms(elf_file_contents(file, ".debug_types"), abbreviations,
                                    &rewritten) &&
        elf_section_replace(elf_file_section(file, ".debug_abbrev"), bytes_cursor(&rewritten));
    array_push(&file->buffers, rewritten.items);
    return ok || reel_fail(error, EINVAL, "cannot read how %s refers to its supplementary file",
                           file->path);
}

bool unpack_dwarf(struct elf_file *file, struct reel_error *error)
{
    bool has_supplement =
        elf_file_section(file, ".debug_sup") && !elf_file_shared_link(file).is_self;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *name = elf_file_section_name(file, section);
        bool is_dwarf = has_prefix(name, ".debug_") || has_prefix(name, ".zdebug_");
        if ((!is_dwarf && strcmp(name, ".gnu_debugaltlink") != 0) ||
            !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        if (!is_dwarf || !describes_code(strchr(name, '_') + 1)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        } else if (header.sh_size && !elf_file_section_data(file, section)) {
            return report_damage(file, section, error);
        }
    }
    return !has_supplement || use_gnu_forms(file, error);
}
