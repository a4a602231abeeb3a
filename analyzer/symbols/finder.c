#include "analyzer/symbols/finder.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <time.h>

#include "analyzer/symbols/debuginfod.h"
#include "common/memory.h"
#include "common/text/strings.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* The search for one file. It is known by its build id, else by whichever other fields are set. */
struct search {
    const struct search_paths *paths;
    struct module_files *files;
    struct build_id id;
    uint64_t size, mtime_ns;
    bool has_checksum;
    uint32_t checksum;
    bool needs_dwarf;
    struct elf_file *found;
    struct elf_file *symbols_only; /* of the right build, in case none has DWARF */
};

const char *path_within_root(const char *path)
{
    if (!has_prefix(path, "/proc/"))
        return path;
    const char *rest = path + strlen("/proc/");
    rest += strspn(rest, "0123456789");
    return has_prefix(rest, "/root/") ? rest + strlen("/root") : path;
}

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
        if (build_id_equal(&search->id, &file->build_id))
            return NULL;
        what = "build id ";
        wanted = hex_text(search->id.bytes, search->id.size);
        found = hex_text(file->build_id.bytes, file->build_id.size);
    } else if (search->has_checksum) {
        uint32_t checksum = libdeflate_crc32(0, file->image, file->size);
        if (checksum == search->checksum)
            return NULL;
        what = "checksum ";
        wanted = must_format("%08" PRIx32, search->checksum);
        found = must_format("%08" PRIx32, checksum);
    } else {
        const struct timespec *time = &file->status.st_mtim;
        uint64_t file_time_ns = (uint64_t)time->tv_sec * 1000000000u + (uint64_t)time->tv_nsec;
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

static void consider(struct search *search, struct elf_file *file)
{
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
    if (file && ((module->flags & REEL_MODULE_MAIN) ||
                 (search->id.size && build_id_equal(&search->id, &file->build_id))))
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
    if (!search->found)
        try_path(search, debuginfod_fetch(DEBUGINFOD_EXECUTABLE, &search->id));
}

void find_module_binary(const struct search_paths *paths, const struct reel_module *module,
                        struct module_files *files)
{
    struct search search = {.paths = paths, .files = files, .id = module->build_id};
    search.size = module->file_size;
    /* The place in a bundle has the time in its name, as copying may not keep it. */
    if (search.id.size || search.size)
        try_debug_folders(&search, place_of_module("", module));
    search.mtime_ns = module->file_mtime_ns;
    if (module->flags & REEL_MODULE_VDSO) {
        struct elf_file *own = search.found || !search.id.size ? NULL : elf_file_open_vdso();
        if (own)
            consider(&search, own);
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
    const char *link = "";
    if (binary) {
        struct cursor contents = elf_file_contents(binary, ".gnu_debuglink");
        link = cursor_c_string(&contents);
        cursor_take(&contents, -(strlen(link) + 1) & 3);
        search->checksum = (uint32_t)cursor_fixed(&contents, 4);
        search->has_checksum = !contents.failed;
    }
    search->id = binary ? binary->build_id : module->build_id;
    if (search->id.size && binary && binary->path != path_within_root(binary->path)) {
        int root = (int)(path_within_root(binary->path) - binary->path);
        char *place = place_of_build_id(SYSTEM_DEBUG_FOLDER, &search->id);
        try_path(search, must_format("%.*s%s.debug", root, binary->path, place));
        free(place);
    }
    if (search->id.size)
        try_debug_place(search, place_of_build_id("", &search->id));
    else if (search->has_checksum)
        try_debug_place(search, place_of_module("", module));
    if (search->has_checksum)
        try_debug_link(search, module, link);
    if (search->id.size) {
        try_user_folders(search, path_within_root(module->path));
        try_debug_place(search, must_format("/%s", last_component(module->path)));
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
    struct cursor link = elf_file_contents(dwarf, ".gnu_debugaltlink");
    const char *path = cursor_c_string(&link);
    search->id = build_id_from(link);
    if (!search->id.size)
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
    struct elf_file *file = files->debug ? files->debug : files->binary;
    return file && elf_file_section(file, ".debug_info") ? file : NULL;
}

void find_module_debug_files(const struct search_paths *paths, const struct reel_module *module,
                             struct module_files *files)
{
    if (!module_files_dwarf(files)) {
        struct search search = {.paths = paths, .files = files, .needs_dwarf = true};
        files->debug = find_debug_file(&search, module);
    }
    const struct elf_file *dwarf = module_files_dwarf(files);
    if (!dwarf)
        return;
    forget_problem(files);
    files->shared = find_shared_file(&(struct search){.paths = paths, .files = files}, dwarf);
    if (files->shared)
        forget_problem(files);
}

void module_files_deinit(struct module_files *files)
{
    elf_file_close(files->binary);
    elf_file_close(files->debug);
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
