#include "analyzer/symbols/bundle.h"

#include <errno.h>
#include <sys/stat.h>

#include "analyzer/symbols/split_dwarf.h"
#include "common/memory.h"
#include "common/text/output.h"
#include "common/text/strings.h"

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool make_folders(const char *path, struct reel_error *error)
{
    if (is_folder(path))
        return true;
    char *parent = folder_of(path);
    bool ok = !*parent || strcmp(parent, path) == 0 || make_folders(parent, error);
    free(parent);
    if (ok && mkdir(path, 0777) != 0 && !(errno == EEXIST && is_folder(path)))
        return reel_fail_errno(error, "cannot make the directory %s", path);
    return ok;
}

/* Frees `target`. */
static bool copy_file(struct bundle *bundle, const struct elf_file *file, char *target,
                      struct reel_error *error)
{
    struct output output;
    char *folder = folder_of(target);
    bool ok = make_folders(folder, error) && output_open(&output, target, NULL, 0, error);
    if (ok) {
        fwrite(file->image, 1, file->size, output.stream);
        ok = output_commit(&output, error);
    }
    bundle->file_count++;
    bundle->size += file->size;
    free(folder);
    free(target);
    return ok;
}

/* From a fresh mapping, as the open one has had its section headers edited for libdw. */
static bool copy_path(struct bundle *bundle, const char *path, const struct build_id *id,
                      char *target, struct reel_error *error)
{
    struct elf_file *file =
        strcmp(path, "[vdso]") ? elf_file_open(path, error) : elf_file_open_vdso();
    bool ok = file && (!id || build_id_equal(id, &file->build_id) ||
                       reel_fail(error, ESTALE, "%s changed while it was being read", path));
    if (ok)
        ok = copy_file(bundle, file, target, error);
    else
        free(target);
    elf_file_close(file);
    return ok;
}

static bool copy_found(struct bundle *bundle, const struct elf_file *file, const char *place,
                       const char *suffix, struct reel_error *error)
{
    return !file || copy_path(bundle, file->path, &file->build_id,
                              must_format("%s%s", place, suffix), error);
}

static bool copy_split_units(struct bundle *bundle, struct binary *binary, const char *place,
                             struct reel_error *error)
{
    char *folder = folder_of(place);
    bool ok = true;
    for (size_t i = 0; ok && binary->index && i < binary->index->units.count; i++) {
        struct unit *unit = &binary->index->units.items[i];
        if (!unit->is_split)
            continue;
        char *path = split_unit_path(binary->index->file, &unit->die);
        char *name = split_unit_bundled_name(&unit->die);
        if (path)
            ok = copy_path(bundle, path, NULL, must_format("%s/%s", folder, name), error);
        else
            binary->module.problem = intern_and_free(
                binary->strings,
                must_format("its split DWARF file %s was not found", split_unit_name(&unit->die)));
        free(name);
        free(path);
    }
    free(folder);
    return ok;
}

bool bundle_add(struct bundle *bundle, struct binary *binary, struct reel_error *error)
{
    const struct module_files *files = &binary->files;
    char *place = place_of_module(bundle->folder, &binary->recorded);
    bool ok = copy_found(bundle, files->binary, place, "", error) &&
              copy_found(bundle, files->debug, place, ".debug", error) &&
              copy_split_units(bundle, binary, place, error);
    free(place);
    if (ok && files->shared) {
        place = place_of_build_id(bundle->folder, &files->shared->build_id);
        ok = copy_found(bundle, files->shared, place, ".debug", error);
        free(place);
    }
    return ok;
}
