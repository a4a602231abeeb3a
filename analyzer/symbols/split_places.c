#include "analyzer/symbols/split_places.h"

#include "common/memory.h"
#include "common/text/strings.h"

void path_list_deinit(path_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
}

/* Takes over `path`. */
static void add_place(path_list *places, char *path)
{
    for (size_t i = 0; i < places->count; i++) {
        if (strcmp(places->items[i], path) == 0) {
            free(path);
            return;
        }
    }
    array_push(places, path);
}

static char *real_path(const struct elf_file *file)
{
    return realpath(file->path, NULL) ?: must_copy_text(file->path);
}

static void add_in_debug_folders(path_list *places, const struct search_paths *paths,
                                 const char *path)
{
    for (size_t i = 0; i < paths->debug_dirs.count; i++) {
        add_place(places, must_format("%s/%s", paths->debug_dirs.items[i], last_component(path)));
        add_place(places, must_format("%s/%s", paths->debug_dirs.items[i], path));
    }
    add_place(places, must_format("%s" SYSTEM_DEBUG_FOLDER "/%s", paths->sysroot ?: "", path));
}

static void add_package_of(path_list *places, const char *path)
{
    add_place(places, must_format("%s.dwp", path));
    if (has_suffix(path, ".debug"))
        add_place(places, must_format("%.*s.dwp", (int)(strlen(path) - strlen(".debug")), path));
}

path_list places_of_package(const struct module_files *files)
{
    path_list places = {0};
    const struct elf_file *found[] = {files->binary, files->debug};
    for (size_t i = 0; i < REEL_COUNT_OF(found); i++) {
        if (!found[i])
            continue;
        char *real = real_path(found[i]);
        add_package_of(&places, found[i]->path);
        add_package_of(&places, real);
        free(real);
    }
    if (!files->recorded_path)
        return places;
    char *recorded = must_format("%s.dwp", files->recorded_path);
    add_place(&places, must_format("%s%s", files->paths.sysroot ?: "", recorded));
    add_in_debug_folders(&places, &files->paths, recorded);
    free(recorded);
    return places;
}

path_list places_of_split_file(const struct module_files *files, const char *name,
                               const char *compiled_in, const char *bundled_name)
{
    path_list places = {0};
    char *real = real_path(files->debug ?: files->binary), *beside = folder_of(real);
    add_place(&places, must_format("%s/%s", beside, bundled_name));
    if (*name) {
        /* Bundles of release 0.1 have the name cut to the length of the compiler's. */
        add_place(&places, must_format("%s/%.*s", beside, (int)strlen(name), bundled_name));
        char *compiled = *name == '/' || !compiled_in ? must_copy_text(name)
                                                      : must_format("%s/%s", compiled_in, name);
        if (*compiled == '/' && files->paths.sysroot)
            add_place(&places, must_format("%s%s", files->paths.sysroot, compiled));
        add_place(&places, *compiled == '/' ? must_copy_text(compiled)
                                            : must_format("%s/%s", beside, compiled));
        add_place(&places, must_format("%s/%s", beside, name));
        add_place(&places, must_format("%s/%s", beside, last_component(name)));
        add_in_debug_folders(&places, &files->paths, name);
        free(compiled);
    }
    free(beside);
    free(real);
    return places;
}
