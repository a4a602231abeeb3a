#include "analyzer/symbols/split_dwarf.h"

#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>

#include "analyzer/symbols/split_link.h"
#include "analyzer/symbols/split_places.h"
#include "analyzer/symbols/unpack.h"
#include "common/memory.h"
#include "common/text/strings.h"

struct split_dwarf {
    const struct module_files *files;
    const struct elf_file *file; /* with the skeletons */
    Dwarf *dwarf;
    bool package_was_sought;
    struct elf_file *package_file;
    struct dwarf_package package;
    struct reel_error package_error; /* of the first that could not be opened */
    REEL_ARRAY(struct split_link) links;
};

struct split_dwarf *split_dwarf_create(const struct module_files *files, Dwarf *dwarf)
{
    struct split_dwarf split = {.files = files, .file = module_files_dwarf(files), .dwarf = dwarf};
    return must_copy(&split, sizeof split);
}

void split_dwarf_destroy(struct split_dwarf *split)
{
    for (size_t i = 0; i < split->links.count; i++)
        split_link_deinit(&split->links.items[i]);
    free(split->links.items);
    elf_file_close(split->package_file);
    free(split);
}

/* A file that is there but cannot be opened becomes `first`, unless that is set. */
static struct elf_file *open_if_present(const char *path, struct reel_error *first)
{
    struct reel_error error;
    struct elf_file *file = elf_file_open(path, ELF_MAP, &error);
    if (!file && !first->code && error.code != ENOENT && error.code != ENOTDIR)
        *first = error;
    elf_file_release_descriptor(file);
    return file;
}

static size_t count_lacking_units(Dwarf *dwarf, const struct elf_file *package_file)
{
    struct dwarf_package package = {.compile_units =
                                        elf_file_contents(package_file, ".debug_cu_index")};
    size_t count = 0;
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type;
    while (dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0)
        count += type == DW_UT_skeleton && !dwarf_package_holds(&package, split_unit_id(&die));
    return count;
}

/* A package has no build id, but each unit has an id. One of another build has the units that did
 * not change, so the package that lacks the fewest is taken. */
static void find_package(struct split_dwarf *split)
{
    split->package_was_sought = true;
    path_list places = places_of_package(split->files);
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; fewest && i < places.count; i++) {
        struct elf_file *file = open_if_present(places.items[i], &split->package_error);
        size_t lacking = file ? count_lacking_units(split->dwarf, file) : SIZE_MAX;
        elf_file_close(lacking < fewest ? split->package_file : file);
        if (lacking < fewest) {
            fewest = lacking;
            split->package_file = file;
        }
    }
    path_list_deinit(&places);
    if (split->package_file)
        split->package.compile_units = elf_file_contents(split->package_file, ".debug_cu_index");
}

const char *split_unit_package(struct split_dwarf *split, Dwarf_Die *skeleton)
{
    if (!split->package_was_sought)
        find_package(split);
    return split->package_file && dwarf_package_holds(&split->package, split_unit_id(skeleton))
               ? split->package_file->path
               : NULL;
}

static bool link_from_package(struct split_dwarf *split, Dwarf_Die *skeleton,
                              struct split_link *link, struct reel_error *error)
{
    const struct elf_file *file = split->package_file;
    split->package.type_units = elf_file_contents(file, ".debug_tu_index");
    for (enum dwo_section i = 0; i < DWO_SECTION_COUNT; i++)
        split->package.sections[i] = elf_file_contents(file, dwo_section_name(i));
    struct dwo dwo = {0};
    bool ok = check_sections(file, error) &&
              (dwarf_package_extract(&split->package, split_unit_id(skeleton), &dwo) ||
               reel_fail(error, EINVAL, "%s is damaged", file->path)) &&
              split_link_init(link, split->file, skeleton, &dwo, file->path, error);
    dwo_deinit(&dwo);
    return ok;
}

/* gcc gives each type unit a section of its own, and all have the same name. */
static bool link_from_file(const struct split_dwarf *split, const struct elf_file *file,
                           Dwarf_Die *skeleton, struct split_link *link, struct reel_error *error)
{
    struct dwo dwo = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        for (enum dwo_section i = 0; i < DWO_SECTION_COUNT; i++)
            if (elf_file_section_is(file, section, dwo_section_name(i)))
                bytes_append(&dwo.sections[i], elf_file_section_contents(file, section));
    bool ok = check_sections(file, error) &&
              split_link_init(link, split->file, skeleton, &dwo, file->path, error);
    dwo_deinit(&dwo);
    return ok;
}

static const char *own_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr(die, attribute, &value));
}

char *split_unit_bundled_name(Dwarf_Die *skeleton)
{
    return must_format("%016" PRIx64 ".dwo", split_unit_id(skeleton));
}

static void explain_absence(const struct split_dwarf *split, const char *name,
                            struct reel_error *error)
{
    if (split->package_file)
        reel_error_set(error, ESTALE, "%s does not hold %s: it is another build, or incomplete",
                       split->package_file->path, name);
    else if (split->package_error.code)
        *error = split->package_error;
    else
        reel_error_set(error, ENOENT, "its split DWARF file %s was not found, nor a package %s.dwp",
                       name, last_component(split->files->recorded_path ?: split->file->path));
}

/* Returns the path of the .dwo file that was linked, from malloc. */
static char *link_from_any_file(struct split_dwarf *split, Dwarf_Die *skeleton,
                                struct split_link *link, struct reel_error *error)
{
    const char *name =
        own_text(skeleton, DW_AT_dwo_name) ?: own_text(skeleton, DW_AT_GNU_dwo_name) ?: "";
    char *bundled = split_unit_bundled_name(skeleton), *found = NULL;
    path_list places =
        places_of_split_file(split->files, name, own_text(skeleton, DW_AT_comp_dir), bundled);
    struct reel_error later;
    error->code = 0;
    for (size_t i = 0; !found && i < places.count; i++) {
        struct elf_file *file = open_if_present(places.items[i], error);
        if (file && link_from_file(split, file, skeleton, link, error->code ? &later : error))
            found = must_copy_text(file->path);
        elf_file_close(file);
    }
    if (!found && !error->code)
        explain_absence(split, name, error);
    path_list_deinit(&places);
    free(bundled);
    return found;
}

char *split_unit_path(struct split_dwarf *split, Dwarf_Die *skeleton, struct reel_error *error)
{
    struct split_link link;
    char *path = link_from_any_file(split, skeleton, &link, error);
    if (path)
        split_link_deinit(&link);
    return path;
}

bool split_unit_open(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *root,
                     struct reel_error *error)
{
    struct split_link link;
    bool is_packaged = split_unit_package(split, skeleton) != NULL;
    if (!is_packaged || !link_from_package(split, skeleton, &link, error)) {
        struct reel_error later;
        char *path = link_from_any_file(split, skeleton, &link, is_packaged ? &later : error);
        if (!path)
            return false;
        free(path);
    }
    array_push(&split->links, link);
    *root = link.root;
    return true;
}
