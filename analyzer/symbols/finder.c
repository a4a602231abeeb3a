#include "analyzer/symbols/finder.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <time.h>

#include "analyzer/symbols/debuginfod.h"
#include "analyzer/symbols/mini_debug_info.h"
#include "analyzer/symbols/unpack.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/text/strings.h"

/* The search for one file. It is known by its build id, else by whichever other fields are set. */
struct search {
    const struct search_paths *paths;
    struct module_files *files;
    unsigned machine; /* it must be for that one, if that is known */
    struct build_id id;
    uint64_t size, mtime_ns;
    bool has_checksum;
    uint32_t checksum;
    bool needs_dwarf;
    struct elf_file *found;
    struct elf_file *symbols_only; /* of the right build, in case none has DWARF */
};

char *place_of_build_id(const char *folder, const struct build_id *id)
{
    char *hex = hex_text(id->bytes, id->size);
    char *place = must_format("%s/.build-id/%.2s/%s", folder, hex, id->size ? hex + 2 : "");
    free(hex);
    return place;
}

char *place_of_module(const char *folder, const struct reel_module *module)
{
    if (module->build_id.size)
        return place_of_build_id(folder, &module->build_id);
    return must_format("%s/.no-build-id/%" PRIu64 "-%" PRIu64 "/%s", folder, module->file_size,
                       module->file_mtime_ns, last_component(module->path));
}

char *find_in_perf_cache(const struct search_paths *paths, const struct build_id *id,
                         const char *name)
{
    const char *home = getenv("HOME");
    char *place = place_of_build_id("", id), *found = NULL;
    size_t count = paths->debug_dirs.count;
    for (size_t i = 0; id->size && !found && i < count + (home != NULL); i++) {
        char *path = i < count ? must_format("%s%s/%s", paths->debug_dirs.items[i], place, name)
                               : must_format("%s/.debug%s/%s", home, place, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            found = path;
        else
            free(path);
    }
    free(place);
    return found;
}

static char *describe_time(uint64_t size, uint64_t mtime_ns)
{
    time_t seconds = (time_t)(mtime_ns / 1000000000u);
    struct tm parts;
    char date[64] = "";
    if (gmtime_r(&seconds, &parts))
        strftime(date, sizeof date, "%F %T", &parts);
    return must_format("%" PRIu64 " bytes from %s.%03u UTC", size, date,
                       (unsigned)(mtime_ns / 1000000 % 1000));
}

/* NULL if the file is the one sought. */
static char *describe_difference(const struct search *search, const struct elf_file *file)
{
    char *wanted, *found;
    const char *what = "";
    if (search->id.size) {
        if (elf_file_has_build_id(file, &search->id))
            return NULL;
        what = "build id ";
        wanted = build_id_text(&search->id);
        found = build_id_text(build_id_is_go(&search->id) ? &file->go_build_id : &file->build_id);
    } else if (search->has_checksum) {
        uint32_t checksum = libdeflate_crc32(0, file->image, file->size);
        if (checksum == search->checksum)
            return NULL;
        what = "checksum ";
        wanted = must_format("%08" PRIx32, search->checksum);
        found = must_format("%08" PRIx32, checksum);
    } else {
        uint64_t file_time_ns = (uint64_t)ns_of(file->status.st_mtim);
        uint64_t mtime_ns = search->mtime_ns ? search->mtime_ns : file_time_ns;
        if (!search->size || (search->size == file->size && mtime_ns == file_time_ns))
            return NULL;
        if (!search->mtime_ns)
            return must_format("%s is not the build that was profiled", file->path);
        wanted = describe_time(search->size, mtime_ns);
        found = describe_time(file->size, file_time_ns);
    }
    char *text = must_format("%s is another build: wanted %s%s, found %s", file->path, what, wanted,
                             *found ? found : "none");
    free(wanted);
    free(found);
    return text;
}

static void note_problem(struct module_files *files, char *problem)
{
    if (files->problem)
        free(problem);
    else
        files->problem = problem;
}

static void forget_problem(struct module_files *files)
{
    free(files->problem);
    files->problem = NULL;
}

/* Another processor's file is no other build. It is only what this machine has at that path. */
static void consider(struct search *search, struct elf_file *file)
{
    if (!elf_file_suits(file, search->machine)) {
        note_problem(search->files,
                     must_format("%s is for %s, and the profile is of %s", file->path,
                                 machine_name(file->header.e_machine) ?: "another processor",
                                 machine_name(search->machine) ?: "another processor"));
        elf_file_close(file);
        return;
    }
    char *difference = describe_difference(search, file);
    if (difference) {
        search->files->saw_other_build = true;
        note_problem(search->files, difference);
        elf_file_close(file);
    } else if (!search->needs_dwarf || elf_file_section(file, ".debug_info")) {
        search->found = file;
    } else if (!search->symbols_only && elf_file_section(file, ".symtab")) {
        search->symbols_only = file;
    } else {
        elf_file_close(file);
    }
}

/* Frees `path`, which may be NULL. */
static void try_path(struct search *search, char *path)
{
    if (path && !search->found) {
        struct reel_error error;
        struct elf_file *file = elf_file_open(path, ELF_MAP, &error);
        if (file)
            consider(search, file);
        else if (error.code != ENOENT && error.code != ENOTDIR)
            note_problem(search->files, must_copy_text(error.message));
    }
    free(path);
}

/* Tries `place`, which it frees, in the user's debug folders and then the system's. */
static void try_debug_folders(struct search *search, char *place)
{
    const struct search_paths *paths = search->paths;
    for (size_t i = 0; i < paths->debug_dirs.count; i++)
        try_path(search, must_format("%s%s", paths->debug_dirs.items[i], place));
    if (paths->sysroot)
        try_path(search, must_format("%s" SYSTEM_DEBUG_FOLDER "%s", paths->sysroot, place));
    try_path(search, must_format(SYSTEM_DEBUG_FOLDER "%s", place));
    free(place);
}

static void try_debug_place(struct search *search, char *place)
{
    try_debug_folders(search, must_format("%s.debug", place));
    free(place);
}

static void try_user_folders(struct search *search, const char *path)
{
    for (size_t i = 0; i < search->paths->debug_dirs.count; i++) {
        const char *folder = search->paths->debug_dirs.items[i];
        try_path(search, must_format("%s/%s", folder, last_component(path)));
        try_path(search, must_format("%s/%s", folder, path));
    }
}

/* A library may be given as --binary too, if its build id says which module it is. */
static void try_named_binary(struct search *search, const struct reel_module *module)
{
    struct elf_file *file = elf_file_open(search->paths->binary, ELF_MAP, &(struct reel_error){0});
    if (file && ((module->flags & REEL_MODULE_MAIN) || elf_file_has_build_id(file, &search->id)))
        consider(search, file);
    else
        elf_file_close(file);
}

static void try_recorded_path(struct search *search, const struct reel_module *module)
{
    const struct search_paths *paths = search->paths;
    const char *path = path_within_root(module->path);
    bool is_checked = search->id.size || search->size;
    if (paths->binary && !search->found)
        try_named_binary(search, module);
    if (paths->sysroot)
        try_path(search, must_format("%s/%s", paths->sysroot, path));
    if (!paths->sysroot || is_checked)
        try_path(search, must_copy_text(module->path));
    if (path != module->path && is_checked)
        try_path(search, must_copy_text(path));
    try_user_folders(search, path);
    try_path(search, find_in_perf_cache(paths, &search->id, "elf"));
    if (!search->found)
        try_path(search, debuginfod_fetch(DEBUGINFOD_EXECUTABLE, &search->id));
}

void find_module_binary(const struct search_paths *paths, const struct reel_module *module,
                        struct module_files *files)
{
    struct search search = {
        .paths = paths, .files = files, .machine = module->machine, .id = module->build_id};
    search.size = module->file_size;
    /* The place in a bundle has the time in its name, as copying may not keep it. */
    if (search.id.size || search.size)
        try_debug_folders(&search, place_of_module("", module));
    search.mtime_ns = module->file_mtime_ns;
    if (module->flags & REEL_MODULE_VDSO) {
        struct elf_file *own = search.found || !search.id.size ? NULL : elf_file_open_vdso();
        if (own && elf_file_suits(own, search.machine))
            consider(&search, own);
        else
            elf_file_close(own);
        try_path(&search, find_in_perf_cache(paths, &search.id, "vdso"));
    } else {
        try_recorded_path(&search, module);
    }
    files->binary = search.found;
    if (search.found)
        forget_problem(files);
}

static void try_debug_link(struct search *search, const struct reel_module *module,
                           const char *link)
{
    char *beside = folder_of(search->files->binary->path),
         *recorded = folder_of(path_within_root(module->path));
    try_path(search, must_format("%s/%s", beside, link));
    try_path(search, must_format("%s/.debug/%s", beside, link));
    try_debug_folders(search, must_format("%s/%s", recorded, link));
    try_debug_folders(search, must_format("/%s", link));
    free(beside);
    free(recorded);
}

static struct elf_file *find_debug_file(struct search *search, const struct reel_module *module)
{
    const struct elf_file *binary = search->files->binary;
    struct debug_link link = binary ? elf_file_debug_link(binary) : (struct debug_link){"", 0};
    search->checksum = link.checksum;
    search->has_checksum = *link.name;
    search->id = binary ? binary->build_id : module->build_id;
    if (search->id.size && binary && binary->path != path_within_root(binary->path)) {
        int root = (int)(path_within_root(binary->path) - binary->path);
        char *place = place_of_build_id(SYSTEM_DEBUG_FOLDER, &search->id);
        try_path(search, must_format("%.*s%s.debug", root, binary->path, place));
        free(place);
    }
    if (search->id.size)
        try_debug_place(search, place_of_build_id("", &search->id));
    /* A bundle goes by the id in the log, which for a Go program may be another or none. */
    if ((search->id.size || search->has_checksum) &&
        (!search->id.size || !build_id_equal(&search->id, &module->build_id)))
        try_debug_place(search, place_of_module("", module));
    if (search->has_checksum)
        try_debug_link(search, module, link.name);
    if (search->id.size) {
        try_user_folders(search, path_within_root(module->path));
        try_debug_place(search, must_format("/%s", last_component(module->path)));
        try_path(search, find_in_perf_cache(search->paths, &search->id, "debug"));
        try_path(search, find_in_perf_cache(search->paths, &search->id, "elf"));
    }
    if (!search->found)
        try_path(search, debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, &search->id));
    if (!search->found)
        return search->symbols_only;
    elf_file_close(search->symbols_only);
    return search->found;
}

static struct elf_file *find_shared_file(struct search *search, const struct elf_file *dwarf)
{
    struct shared_link link = elf_file_shared_link(dwarf);
    const char *path = link.name;
    search->id = link.id;
    if (*path && !search->id.size)
        note_problem(search->files, must_format("its dwz file %s is named without a checksum, so "
                                                "it cannot be told from another build's",
                                                path));
    if (!search->id.size || link.is_self)
        return NULL;
    try_debug_place(search, place_of_build_id("", &search->id));
    if (*path == '/') {
        try_path(search, must_format("%s%s", search->paths->sysroot ?: "", path));
        if (has_prefix(path, SYSTEM_DEBUG_FOLDER "/"))
            try_debug_folders(search, must_copy_text(path + strlen(SYSTEM_DEBUG_FOLDER)));
    } else {
        char *real = realpath(dwarf->path, NULL), *beside = folder_of(real ? real : dwarf->path);
        try_path(search, must_format("%s/%s", beside, path));
        free(beside);
        free(real);
    }
    try_user_folders(search, path);
    if (!search->found)
        try_path(search, debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, &search->id));
    if (!search->found)
        note_problem(search->files, must_format("its dwz file %s was not found", path));
    return search->found;
}

struct elf_file *module_files_dwarf(const struct module_files *files)
{
    struct elf_file *file = files->debug ?: files->mini ?: files->binary;
    return file && elf_file_section(file, ".debug_info") ? file : NULL;
}

static void open_mini_debug_info(struct module_files *files)
{
    const struct elf_file *binary = files->binary;
    if (!binary || files->debug || elf_file_section(binary, ".symtab") ||
        !elf_file_section(binary, MINI_DEBUG_INFO_SECTION))
        return;
    struct reel_error error;
    if (!(files->mini = mini_debug_info_open(binary, &error)))
        note_problem(files, must_copy_text(error.message));
}

void find_module_debug_files(const struct search_paths *paths, const struct reel_module *module,
                             struct module_files *files)
{
    files->paths =
        (struct search_paths){.debug_dirs = paths->debug_dirs, .sysroot = paths->sysroot};
    files->recorded_path = path_within_root(module->path);
    if (!module_files_dwarf(files)) {
        struct search search = {.paths = paths, .files = files, .needs_dwarf = true};
        search.machine = files->binary ? files->binary->header.e_machine : module->machine;
        files->debug = find_debug_file(&search, module);
        open_mini_debug_info(files);
    }
    const struct elf_file *dwarf = module_files_dwarf(files);
    if (!dwarf)
        return;
    forget_problem(files);
    files->shared = find_shared_file(&(struct search){.paths = paths, .files = files}, dwarf);
    files->shared_dwarf = shared_file_for_libdw(files->shared);
    if (files->shared)
        forget_problem(files);
}

void module_files_deinit(struct module_files *files)
{
    elf_file_close(files->binary);
    elf_file_close(files->debug);
    elf_file_close(files->mini);
    if (files->shared_dwarf != files->shared)
        elf_file_close(files->shared_dwarf);
    elf_file_close(files->shared);
    free(files->problem);
}

struct elf_file *open_loadable_file(const char *path, struct reel_error *error)
{
    struct elf_file *file = elf_file_open(path, ELF_MAP, error);
    if (!file || file->header.e_type == ET_DYN || file->header.e_type == ET_EXEC)
        return file;
    reel_error_set(error, ENOEXEC, "%s is not an executable or a library", path);
    elf_file_close(file);
    return NULL;
}

static bool is_under(const char *path, const struct stat *folder)
{
    char *above = must_copy_text(path);
    bool found = false;
    for (char *slash; !found && (slash = strrchr(above, '/')); *slash = '\0') {
        struct stat status;
        slash[1] = '\0';
        found = stat(above, &status) == 0 && status.st_dev == folder->st_dev &&
                status.st_ino == folder->st_ino;
    }
    free(above);
    return found;
}

bool is_in_debug_dir(const struct search_paths *paths, const char *path)
{
    char *real = realpath(path, NULL);
    bool found = false;
    struct stat folder;
    for (size_t i = 0; !found && i < paths->debug_dirs.count; i++)
        found = stat(paths->debug_dirs.items[i], &folder) == 0 &&
                (is_under(path, &folder) || (real && is_under(real, &folder)));
    free(real);
    return found;
}

static bool check_folder(const char *option, const char *path, struct reel_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return reel_fail_errno(error, "%s %s", option, path);
    return S_ISDIR(status.st_mode) ||
           reel_fail(error, ENOTDIR, "%s %s: not a directory", option, path);
}

bool search_paths_check(const struct search_paths *paths, struct reel_error *error)
{
    for (size_t i = 0; i < paths->debug_dirs.count; i++)
        if (!check_folder("--debug-dir", paths->debug_dirs.items[i], error))
            return false;
    if (paths->sysroot && !check_folder("--sysroot", paths->sysroot, error))
        return false;
    if (!paths->binary)
        return true;
    struct elf_file *file = elf_file_open(paths->binary, ELF_MAP, error);
    bool opened = file != NULL;
    elf_file_close(file);
    return opened;
}
