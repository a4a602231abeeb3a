#include "analyzer/input/import/layout.h"

#include <errno.h>
#include <string.h>

#include "analyzer/input/import/build_match.h"
#include "analyzer/input/import/code_checks.h"
#include "analyzer/input/import/machine.h"
#include "analyzer/input/import/remapped_text.h"
#include "analyzer/symbols/finder.h"
#include "analyzer/symbols/machine_code.h"
#include "common/clock.h"
#include "common/text/strings.h"

struct layout_builder {
    const char *name;
    struct snapshot *snapshot;
    const struct search_paths *paths;
    struct layout *layout;
    struct reel_error *error;
};

static bool wrong_binary(const struct layout_builder *builder, const char *why,
                         const char *function)
{
    return reel_fail(builder->error, EINVAL, "%s is not the build that %s was taken from: %s%s",
                     builder->paths->binary, builder->name, why, function);
}

static bool check_machine(const struct layout_builder *builder, const struct elf_file *program)
{
    uint16_t *machine = &builder->snapshot->machine;
    if (!elf_file_suits(program, *machine))
        return wrong_binary(builder, "it is for another processor than ", machine_name(*machine));
    *machine = machine_name(program->header.e_machine) ? program->header.e_machine : EM_NONE;
    return true;
}

static void set_build_id(struct reel_module *module, const char *text)
{
    module->build_id = build_id_from_go_text(cursor_over(text, strlen(text)));
    size_t digits = strspn(text, HEX_DIGITS);
    if (text[digits] || digits % 2 || digits / 2 > BUILD_ID_MAX_SIZE)
        return;
    for (uint32_t byte; parse_hex(text, 2, &byte); text += 2)
        module->build_id.bytes[module->build_id.size++] = (uint8_t)byte;
}

static bool is_library(const char *path)
{
    const char *suffix = strstr(basename(path), ".so");
    return *path == '[' || (suffix && strchr(".", suffix[strlen(".so")]));
}

/* The mapping with the name of --binary, or else the executable's. */
static const struct snapshot_mapping *find_main(const struct layout_builder *builder)
{
    const struct snapshot *snapshot = builder->snapshot;
    const struct snapshot_mapping *first = NULL;
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        const struct snapshot_mapping *mapping = &snapshot->mappings.items[i];
        if (builder->paths->binary &&
            strcmp(basename(mapping->path), basename(builder->paths->binary)) == 0)
            return mapping;
        if (!first && !is_library(mapping->path))
            first = mapping;
    }
    return first;
}

/* The file is sought as the resolver will seek it. The one that a memory map names may be gone. */
static struct elf_file *open_module(const struct layout_builder *builder,
                                    const struct reel_module *module)
{
    struct module_files files = {0};
    find_module_binary(builder->paths, module, &files);
    free(files.problem);
    return files.binary;
}

static size_t index_of(const struct layout_builder *builder, const struct reel_module *module)
{
    return (size_t)(module - builder->layout->modules);
}

static bool is_given_as_binary(const struct layout_builder *builder,
                               const struct reel_module *module)
{
    return builder->paths->binary && (module->flags & REEL_MODULE_MAIN);
}

/* Whether it is the very file that was mapped. A later one may be given the same inode. */
static bool is_untouched(const struct layout_builder *builder, const struct elf_file *file,
                         const struct snapshot_mapping *mapping)
{
    struct stat profile;
    return mapping->inode == file->status.st_ino && stat(builder->name, &profile) == 0 &&
           S_ISREG(profile.st_mode) && ns_of(file->status.st_ctim) <= ns_of(profile.st_mtim);
}

/* If it fails, the bias stays as it was. */
static bool find_bias_in_mapping(const struct layout_builder *builder, const struct elf_file *file,
                                 const struct snapshot_mapping *from, uint64_t *bias)
{
    /* In pprof's stand-in for a missing map, addresses are the file's own. */
    if (file->header.e_type == ET_EXEC || (!*from->path && !from->start)) {
        *bias = 0;
        return true;
    }
    const GElf_Phdr *absent = find_absent_code(file);
    return absent ? find_bias_by_size(absent, builder->snapshot, from, bias)
                  : elf_file_bias(file, from->start, from->end, from->file_offset, bias);
}

/* Without a build id, only the addresses can tell whether the file at hand is the one that ran. A
 * debug file that they leave in doubt is used only if a --debug-dir vouches for it. */
static enum build_match check_file(const struct layout_builder *builder, struct elf_file *file,
                                   const struct reel_module *module, bool is_placed)
{
    const struct snapshot *snapshot = builder->snapshot;
    size_t index = index_of(builder, module);
    enum build_match match = match_build(file, snapshot, (uint32_t)index + 1, module->bias);
    if (match != BUILD_UNKNOWN || snapshot->source == SOURCE_PPROF)
        return match;
    if (!is_placed || (find_absent_code(file) && !is_in_debug_dir(builder->paths, file->path)))
        return BUILD_DIFFERS;
    return is_untouched(builder, file, &snapshot->mappings.items[index]) ? BUILD_MATCHES : match;
}

static enum build_match place_file(const struct layout_builder *builder, struct elf_file *file,
                                   struct reel_module *module)
{
    const struct snapshot_mapping *from =
        &builder->snapshot->mappings.items[index_of(builder, module)];
    bool is_placed = find_bias_in_mapping(builder, file, from, &module->bias);
    return module->build_id.size ? BUILD_MATCHES : check_file(builder, file, module, is_placed);
}

/* After an upgrade the mapped path holds a new build, and the old one may be in a --debug-dir.
 * Takes the file at `path` if it fits better; its size and time then lead the resolver to it. */
static void try_kept_file(const struct layout_builder *builder, char *path,
                          struct reel_module *module, struct elf_file **best,
                          enum build_match *best_match)
{
    struct elf_file *file = open_loadable_file(path, &(struct reel_error){0});
    free(path);
    uint64_t bias = module->bias;
    enum build_match match = file && elf_file_suits(file, module->machine)
                                 ? place_file(builder, file, module)
                                 : BUILD_DIFFERS;
    if (match <= *best_match) {
        module->bias = bias;
        elf_file_close(file);
        return;
    }
    module->file_size = file->size;
    module->file_mtime_ns = (uint64_t)ns_of(file->status.st_mtim);
    elf_file_close(*best);
    *best = file;
    *best_match = match;
}

static bool settle_module(const struct layout_builder *builder, const struct elf_file *file,
                          enum build_match match, struct reel_module *module)
{
    size_t index = index_of(builder, module);
    if (match != BUILD_DIFFERS) {
        builder->layout->files[index] =
            (struct layout_file){.has_dwarf = elf_file_section(file, ".debug_info") &&
                                              (match == BUILD_MATCHES || !find_absent_code(file)),
                                 .is_unchecked = match == BUILD_UNKNOWN};
        return true;
    }
    if (is_given_as_binary(builder, module))
        return wrong_binary(builder, "the profile's return addresses do not follow its calls", "");
    builder->layout->files[index].is_rebuilt = true;
    module->file_size = 1; /* no binary has this size, so the resolver takes it as rebuilt */
    module->bias = module->start - builder->snapshot->mappings.items[index].file_offset;
    return true;
}

/* If the file is not found, the bias stays as the mapping suggests. */
static bool place_module(const struct layout_builder *builder, struct reel_module *module)
{
    struct elf_file *file = open_module(builder, module);
    if (!file)
        return true;
    enum build_match match = place_file(builder, file, module);
    const struct strings *folders = &builder->paths->debug_dirs;
    bool may_try_others = !is_given_as_binary(builder, module);
    for (size_t i = 0; may_try_others && match != BUILD_MATCHES && i < folders->count; i++) {
        try_kept_file(builder,
                      must_format("%s/%s", folders->items[i], last_component(module->path)), module,
                      &file, &match);
        try_kept_file(builder, must_format("%s/%s", folders->items[i], module->path), module, &file,
                      &match);
    }
    bool ok = settle_module(builder, file, match, module);
    elf_file_close(file);
    return ok;
}

/* Only a binary with addresses to look up is opened. */
static bool *find_needed(const struct snapshot *snapshot)
{
    bool *needed = must_alloc(snapshot->mappings.count + 1, sizeof *needed);
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        needed[location->mapping] |=
            !location->line_count || snapshot->source == SOURCE_GO || snapshot->from_gccgo;
    }
    return needed;
}

static bool is_libc(const struct reel_module *module)
{
    const char *name = basename(module->path);
    return strstr(name, "libpthread") || strstr(name, "libc.") || strstr(name, "libc-");
}

static void find_trampolines(const struct layout_builder *builder, const struct reel_module *module,
                             bool *is_trampoline)
{
    const struct snapshot *snapshot = builder->snapshot;
    size_t index = index_of(builder, module);
    struct elf_file *file = open_module(builder, module);
    uint64_t bias = module->bias;
    bool is_placed =
        file && find_bias_in_mapping(builder, file, &snapshot->mappings.items[index], &bias);
    for (size_t i = 0; is_placed && i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        uint64_t address = location->address - bias;
        if (location->mapping == index + 1)
            is_trampoline[i] = is_signal_trampoline(file, address) ||
                               (location->is_caller && is_signal_trampoline(file, address + 1));
    }
    elf_file_close(file);
}

/* AArch64's trampoline is in the vDSO, whose file is seldom at hand. But that calls nothing, so it
 * is the trampoline wherever it seems to have called another module. */
static bool returns_to_vdso(const struct snapshot *snapshot, size_t frame)
{
    uint32_t own = snapshot->locations.items[snapshot->frames.items[frame]].mapping;
    uint32_t callee = snapshot->locations.items[snapshot->frames.items[frame - 1]].mapping;
    return snapshot->machine == EM_AARCH64 && own && own != callee &&
           strcmp(snapshot->mappings.items[own - 1].path, "[vdso]") == 0;
}

/* The caller of a signal trampoline is an interrupted PC, in any module. It must not
 * count against that module's file. */
static void mark_frames_under_handlers(const struct layout_builder *builder, const bool *needed)
{
    struct snapshot *snapshot = builder->snapshot;
    bool *is_trampoline = must_alloc(snapshot->locations.count + 1, sizeof *is_trampoline);
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        const struct reel_module *module = &builder->layout->modules[i];
        if (module->path && needed[i + 1] && is_libc(module))
            find_trampolines(builder, module, is_trampoline);
    }
    for (size_t i = 0; i < snapshot->samples.count; i++) {
        const struct snapshot_sample *sample = &snapshot->samples.items[i];
        for (size_t at = sample->first_frame + 1; at < sample->first_frame + sample->depth; at++)
            if (is_trampoline[snapshot->frames.items[at - 1]] ||
                (at > sample->first_frame + 1 && returns_to_vdso(snapshot, at - 1)))
                snapshot->locations.items[snapshot->frames.items[at]].is_under_handler = true;
    }
    free(is_trampoline);
}

static bool place_mappings(const struct layout_builder *builder)
{
    const struct snapshot *snapshot = builder->snapshot;
    const struct snapshot_mapping *main = find_main(builder);
    bool *needed = find_needed(snapshot), ok = true;
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        const struct snapshot_mapping *mapping = &snapshot->mappings.items[i];
        struct reel_module *module = &builder->layout->modules[i];
        bool is_main = main && mapping->path == main->path;
        *module = (struct reel_module){.start = mapping->start,
                                       .end = mapping->end,
                                       .bias = mapping->start - mapping->file_offset,
                                       .flags = is_main ? REEL_MODULE_MAIN : 0,
                                       .machine = snapshot->machine,
                                       .path = *mapping->path ? mapping->path : NULL};
        if (mapping == main) {
            module->path = module->path ? module->path : builder->paths->binary;
            builder->layout->main = module->path ? module : NULL;
        }
        set_build_id(module, mapping->build_id);
    }
    mark_frames_under_handlers(builder, needed);
    for (size_t i = 0; ok && i < snapshot->mappings.count; i++) {
        struct reel_module *module = &builder->layout->modules[i];
        if (module->path && needed[i + 1])
            ok = place_module(builder, module);
    }
    free(needed);
    return ok;
}

static bool add_binary_mapping(const struct layout_builder *builder, struct elf_file *file,
                               uint64_t bias)
{
    struct snapshot *snapshot = builder->snapshot;
    struct layout *layout = builder->layout;
    struct reel_module *module = layout->main = layout->modules;
    *module = (struct reel_module){.start = file->start + bias,
                                   .end = file->end + bias,
                                   .bias = bias,
                                   .flags = REEL_MODULE_MAIN,
                                   .machine = snapshot->machine,
                                   .build_id = file->build_id,
                                   .path = builder->paths->binary};
    array_push(&snapshot->mappings, (struct snapshot_mapping){.start = module->start,
                                                              .end = module->end,
                                                              .path = module->path,
                                                              .build_id = ""});
    snapshot_assign_mappings(snapshot);
    return settle_module(builder, file, check_file(builder, file, module, true), module);
}

static bool place_binary(const struct layout_builder *builder, struct elf_file *file)
{
    uint64_t bias = 0;
    bool placed = file->header.e_type == ET_EXEC || find_bias(file, builder->snapshot, &bias);
    const char *misplaced = find_misplaced(file, builder->snapshot, bias);
    if (misplaced)
        return wrong_binary(builder, "it has no function where the profile has ", misplaced);
    return !placed || add_binary_mapping(builder, file, bias);
}

/* The second PC that all but a few stacks have, or NULL. */
static const struct snapshot_location *common_second_pc(const struct snapshot *snapshot)
{
    const struct snapshot_location *leader = NULL;
    size_t lead = 0; /* Boyer and Moore's majority vote */
    for (size_t i = 0; i < snapshot->samples.count; i++) {
        const struct snapshot_sample *sample = &snapshot->samples.items[i];
        const struct snapshot_location *second =
            sample->depth > 1 ? snapshot_frame(snapshot, sample, 1) : NULL;
        if (!lead)
            leader = second;
        lead = second == leader ? lead + 1 : lead - 1;
    }
    return lead * 16 >= snapshot->samples.count * 15 ? leader : NULL;
}

/* Some builds of gperftools leave the signal's trampoline as the second PC of every stack. A shared
 * second PC could also be a hot function's only caller, so the code there is checked. Without the
 * file, the address must be in the C library, and aligned as a function's start is. */
static uint64_t find_signal_return(const struct layout_builder *builder)
{
    const struct snapshot_location *second = common_second_pc(builder->snapshot);
    const struct reel_module *module = second ? layout_module(builder->layout, second) : NULL;
    if (!module)
        return 0;
    struct elf_file *file =
        layout_file(builder->layout, second).is_rebuilt ? NULL : open_module(builder, module);
    if (file) {
        bool found = is_signal_trampoline(file, second->address - module->bias);
        elf_file_close(file);
        return found ? second->address : 0;
    }
    return is_libc(module) && second->address % 16 == 0 ? second->address : 0;
}

bool layout_init(const char *name, struct snapshot *snapshot, const struct search_paths *paths,
                 struct layout *layout, struct reel_error *error)
{
    snapshot_find_machine(snapshot);
    restore_remapped_text(snapshot, paths);
    *layout = (struct layout){
        .modules = must_alloc(snapshot->mappings.count + 1, sizeof *layout->modules),
        .files = must_alloc(snapshot->mappings.count + 1, sizeof *layout->files)};
    struct layout_builder builder = {name, snapshot, paths, layout, error};
    struct elf_file *program = NULL;
    if (snapshot->source == SOURCE_JAVA)
        return true; /* its frames are no addresses */
    if (paths->binary && !(program = open_loadable_file(paths->binary, error)))
        return false;
    bool placed = (!program || check_machine(&builder, program)) &&
                  (snapshot->mappings.count ? place_mappings(&builder)
                                            : !program || place_binary(&builder, program));
    if (!program && snapshot->source == SOURCE_GO && layout->main &&
        !layout->files[index_of(&builder, layout->main)].is_rebuilt)
        program = open_module(&builder, layout->main);
    if (program) {
        layout->toolchain = toolchain_of(program);
        layout->go_minor = go_minor_version(program);
    }
    elf_file_close(program);
    if (!placed)
        return false;
    snapshot->from_gccgo |= snapshot->source == SOURCE_GO && layout->toolchain == TOOLCHAIN_GCCGO;
    if (strcmp(snapshot->format, "gperftools-cpu") == 0)
        layout->signal_return = find_signal_return(&builder);
    return true;
}

void layout_deinit(struct layout *layout)
{
    free(layout->modules);
    free(layout->files);
}
