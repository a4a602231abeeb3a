/* libdw opens .dwo files itself, by the name in the skeleton, and has no hook for a search. To lead
 * it to a file that has moved, that name is overwritten for a moment in our private mapping. Hence
 * a file's name in a bundle, which is its id, is cut to the length of its first name. */
#include "analyzer/symbols/split_dwarf.h"

#include <dwarf.h>
#include <inttypes.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text/strings.h"

static const char *own_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr(die, attribute, &value));
}

const char *split_unit_name(Dwarf_Die *skeleton)
{
    return own_text(skeleton, DW_AT_dwo_name) ?: own_text(skeleton, DW_AT_GNU_dwo_name) ?: "";
}

char *split_unit_bundled_name(Dwarf_Die *skeleton)
{
    uint64_t id = 0;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    char *name = must_format("%016" PRIx64 ".dwo", id);
    name[strnlen(split_unit_name(skeleton), strlen(name))] = '\0';
    return name;
}

/* Returns `path` if there is such a file, and otherwise frees it. */
static char *if_present(char *path)
{
    if (access(path, R_OK) == 0)
        return path;
    free(path);
    return NULL;
}

static char *find_beside(const struct elf_file *file, const char *name)
{
    char *real = realpath(file->path, NULL), *folder = folder_of(real ? real : file->path);
    char *path = *name ? if_present(must_format("%s/%s", folder, name)) : NULL;
    free(folder);
    free(real);
    return path;
}

static char *find_as_compiled(const struct elf_file *file, Dwarf_Die *skeleton)
{
    const char *name = split_unit_name(skeleton), *folder = own_text(skeleton, DW_AT_comp_dir);
    if (*name == '/')
        return if_present(must_copy_text(name));
    char *path = find_beside(file, name);
    if (path || !folder || !*name)
        return path;
    path = must_format("%s/%s", folder, name);
    if (*path == '/')
        return if_present(path);
    char *relative = find_beside(file, path);
    free(path);
    return relative;
}

char *split_unit_path(const struct elf_file *file, Dwarf_Die *skeleton, bool *moved)
{
    char *bundled = split_unit_bundled_name(skeleton), *path = find_beside(file, bundled);
    free(bundled);
    *moved = path || !(path = find_as_compiled(file, skeleton));
    return path ? path : find_beside(file, last_component(split_unit_name(skeleton)));
}

bool split_unit_open(const struct elf_file *file, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    bool moved;
    char *path = split_unit_path(file, skeleton, &moved);
    if (!path)
        return false;
    char *name = (char *)split_unit_name(skeleton), *original = must_copy_text(name);
    size_t size = strlen(name) + 1;
    if (moved)
        strncpy(name, last_component(path), size);
    bool opened = dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, root, NULL, NULL, NULL) == 0 &&
                  root->addr != NULL;
    if (moved)
        memcpy(name, original, size);
    free(original);
    free(path);
    return opened;
}
