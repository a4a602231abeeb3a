#include "analyzer/input/import/layout.h"

#include <errno.h>
#include <string.h>

#include "analyzer/input/import/code_checks.h"
#include "analyzer/symbols/finder.h"
#include "analyzer/symbols/machine_code.h"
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

/* Go's own build ids are not hexadecimal, and are left out. */
static void set_build_id(struct reel_module *module, const char *text)
{
    size_t digits = strspn(text, HEX_DIGITS);
    if (text[digits] || digits % 2 || digits / 2 > BUILD_ID_MAX_SIZE)
        return;
    for (uint32_t byte; parse_hex(text, 2, &byte); text += 2)
        module->build_id.bytes[module->build_id.size++] = (uint8_t)byte;
}

static bool is_library(const char *path)
{
    const char *suffix = strstr(basename(path), ".so");
    return *path == '[' || (suffix && strchr(". ", suffix[strlen(".so")]));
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

/* Without a build id, only the code can tell whether the file at hand is the one that ran. */
static bool check_module(const struct layout_builder *builder, const struct elf_file *file,
                         struct reel_module *module)
{
    struct layout *layout = builder->layout;
    uint32_t mapping = (uint32_t)(module - layout->modules) + 1;
    bool fits = calls_fit(file, builder->snapshot, mapping, module->bias);
    layout->has_dwarf[mapping - 1] = fits && elf_file_section(file, ".debug_info");
    if (fits)
        return true;
    if (builder->paths->binary && (module->flags & REEL_MODULE_MAIN))
        return wrong_binary(builder, "the profile's return addresses do not follow its calls", "");
    module->file_size = 1; /* no binary has this size, so the resolver takes it as rebuilt */
    module->bias = module->start - builder->snapshot->mappings.items[mapping - 1].file_offset;
    return true;
}

/* A debug file has no code to check, so a build id or a --debug-dir must vouch for it. */
static bool is_vouched_for(const struct search_paths *paths, const struct reel_module *module,
                           const char *path)
{
    bool vouched = module->build_id.size;
    for (size_t i = 0; i < paths->debug_dirs.count; i++) {
        const char *folder = paths->debug_dirs.items[i];
        vouched |= has_prefix(path, folder) && path[strlen(folder)] == '/';
    }
    return vouched && !(paths->binary && (module->flags & REEL_MODULE_MAIN));
}

/* If the file is not found, the bias stays as the mapping suggests. */
static bool place_module(const struct layout_builder *builder, const struct snapshot_mapping *from,
                         struct reel_module *module)
{
    struct elf_file *file = open_module(builder, module);
    if (!file)
        return true;
    const GElf_Phdr *absent = find_absent_code(file);
    bool placed = file->header.e_type == ET_EXEC;
    if (placed)
        module->bias = 0;
    else if (absent)
        placed = find_bias_by_size(absent, builder->snapshot, from, &module->bias);
    else
        placed = elf_file_bias(file, from->start, from->end, from->file_offset, &module->bias);
    bool is_checked =
        absent ? !placed || !is_vouched_for(builder->paths, module, file->path) : placed;
    bool ok = !is_checked || check_module(builder, file, module);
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

static bool place_mappings(const struct layout_builder *builder)
{
    const struct snapshot *snapshot = builder->snapshot;
    const struct snapshot_mapping *main = find_main(builder);
    bool *needed = find_needed(snapshot), ok = true;
    for (size_t i = 0; ok && i < snapshot->mappings.count; i++) {
        const struct snapshot_mapping *mapping = &snapshot->mappings.items[i];
        struct reel_module *module = &builder->layout->modules[i];
        bool is_main = main && mapping->path == main->path;
        *module = (struct reel_module){.start = mapping->start,
                                       .end = mapping->end,
                                       .bias = mapping->start - mapping->file_offset,
                                       .flags = is_main ? REEL_MODULE_MAIN : 0,
                                       .path = *mapping->path ? mapping->path : NULL};
        if (mapping == main) {
            module->path = module->path ? module->path : builder->paths->binary;
            builder->layout->main = module->path ? module : NULL;
        }
        set_build_id(module, mapping->build_id);
        if (!module->path || !needed[i + 1])
            continue;
        if (!*mapping->path && !mapping->start)
            module->bias = 0; /* pprof's stand-in for a missing map: addresses are the file's own */
        else
            ok = place_module(builder, mapping, module);
    }
    free(needed);
    return ok;
}

static bool add_binary_mapping(const struct layout_builder *builder, const struct elf_file *file,
                               uint64_t bias)
{
    struct snapshot *snapshot = builder->snapshot;
    struct layout *layout = builder->layout;
    struct reel_module *module = layout->main = layout->modules;
    *module = (struct reel_module){.start = file->start + bias,
                                   .end = file->end + bias,
                                   .bias = bias,
                                   .flags = REEL_MODULE_MAIN,
                                   .build_id = file->build_id,
                                   .path = builder->paths->binary};
    array_push(&snapshot->mappings,
               (struct snapshot_mapping){module->start, module->end, 0, module->path, ""});
    snapshot_assign_mappings(snapshot);
    return check_module(builder, file, module);
}

static bool place_binary(const struct layout_builder *builder, const struct elf_file *file)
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
    struct elf_file *file = module->file_size ? NULL : open_module(builder, module);
    if (file) {
        bool found = is_signal_trampoline(file, second->address - module->bias);
        elf_file_close(file);
        return found ? second->address : 0;
    }
    const char *name = basename(module->path);
    bool in_libc = strstr(name, "libpthread") || strstr(name, "libc.") || strstr(name, "libc-");
    return in_libc && second->address % 16 == 0 ? second->address : 0;
}

bool layout_init(const char *name, struct snapshot *snapshot, const struct search_paths *paths,
                 struct layout *layout, struct reel_error *error)
{
    *layout = (struct layout){
        .modules = must_alloc(snapshot->mappings.count + 1, sizeof *layout->modules),
        .has_dwarf = must_alloc(snapshot->mappings.count + 1, sizeof *layout->has_dwarf)};
    struct layout_builder builder = {name, snapshot, paths, layout, error};
    struct elf_file *program = paths->binary ? open_loadable_file(paths->binary, error) : NULL;
    if (paths->binary && !program)
        return false;
    bool placed = snapshot->mappings.count ? place_mappings(&builder)
                                           : !program || place_binary(&builder, program);
    if (!program && snapshot->source == SOURCE_GO && layout->main && !layout->main->file_size)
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
    free(layout->has_dwarf);
}
