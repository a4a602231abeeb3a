#include "recorder/unwind/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/table.h"
#include "recorder/common/system_call.h"
#include "recorder/unwind/local.h"
#include "recorder/unwind/startup.h"

enum {
    ANNOUNCED_SETS = 256,
    ANNOUNCED_WAYS = 8
};

/* A cache: an entry that is lost or torn by a race costs one more announcement. The fields are
 * sequentially consistent, so whoever sees an identity comes after that module's announcement. */
struct announced {
    _Atomic uint64_t start, end, identity;
    _Atomic bool is_permanent;
};

static struct announced announced[ANNOUNCED_SETS][ANNOUNCED_WAYS];
static bool (*_Atomic announcer)(const struct reel_module *module);

/* Never 0, and its low byte counts recordings. */
_Atomic uint64_t sr_recording_stamp = 0x6a09e667f3bcc901u;

void sr_unwind_init(bool (*announce)(const struct reel_module *module))
{
    sr_startup_init();
    announcer = announce;
    sr_recording_stamp += 0x9e3779b97f4a7c01u;
}

static struct announced *set_of(uint64_t start)
{
    return announced[reel_hash_word(start) % ANNOUNCED_SETS];
}

static struct announced *find_announced(uint64_t start)
{
    struct announced *set = set_of(start);
    for (unsigned way = 0; way < ANNOUNCED_WAYS; way++)
        if (set[way].start == start)
            return &set[way];
    return NULL;
}

static void remember(struct sr_range range, uint64_t identity, bool is_permanent)
{
    struct announced *set = set_of(range.start), *entry = find_announced(range.start);
    for (unsigned way = 0; way < ANNOUNCED_WAYS && !entry; way++)
        if (!set[way].identity)
            entry = &set[way];
    if (!entry)
        entry = &set[identity % ANNOUNCED_WAYS];
    entry->identity = 0;
    entry->start = range.start;
    entry->end = range.end;
    entry->is_permanent = is_permanent;
    entry->identity = identity;
}

/* A module that was displaced must be announced again if it comes back. */
static void forget_displaced(struct sr_range range)
{
    for (unsigned set = 0; set < ANNOUNCED_SETS; set++) {
        for (unsigned way = 0; way < ANNOUNCED_WAYS; way++) {
            struct announced *entry = &announced[set][way];
            if (entry->start < range.end && range.start < entry->end)
                entry->identity = 0;
        }
    }
}

static const char *path_of(const struct sr_module *module, struct sr_path *scratch)
{
    if (module->flags & REEL_MODULE_MAIN)
        return sr_startup.program_path.text;
    if (module->flags & REEL_MODULE_VDSO)
        return "[vdso]";
    if (module->name[0] == '/' && strncmp(module->name, "/proc/", 6) != 0)
        return module->name;
    sr_path_find(&module->image, module->name, scratch);
    return scratch->text;
}

/* This and find_library stay out of their caller's frame, under which a module is announced. */
__attribute__((noinline)) static void identify_by_file(struct reel_module *announcement)
{
    struct stat status = {0};
    if (sr_call(SYS_newfstatat, AT_FDCWD, (long)announcement->path, (long)&status) < 0)
        return;
    announcement->file_size = (uint64_t)status.st_size;
    announcement->file_mtime_ns = (uint64_t)ns_of(status.st_mtim);
}

static bool announce(struct sr_modules *modules, const struct sr_module *module)
{
    const struct sr_image *image = &module->image;
    struct reel_module *announcement = &modules->announcement;
    *announcement = (struct reel_module){.start = image->range.start,
                                         .end = image->range.end,
                                         .bias = image->bias,
                                         .flags = module->flags,
                                         .build_id = build_id_from(image->build_id),
                                         .path = path_of(module, &modules->path)};
    if (!announcement->build_id.size)
        announcement->build_id = build_id_from_go_text(image->go_build_id);
    if (!announcement->build_id.size && !(module->flags & REEL_MODULE_VDSO))
        identify_by_file(announcement);
    bool (*listener)(const struct reel_module *) = announcer;
    return !listener || listener(announcement);
}

static uint64_t identity_of(const struct sr_modules *modules, const struct sr_module *module)
{
    return sr_image_identity(&module->image, module->name, modules->stamp) | 1;
}

static uint64_t stamp_of(struct sr_modules *modules, const struct sr_module *module,
                         const struct link_map *library)
{
    struct sr_range range = module->image.range;
    uint64_t identity = identity_of(modules, module);
    const struct announced *entry = find_announced(range.start);
    if (entry && entry->identity == identity) {
        bool is_permanent = entry->is_permanent;
        if (entry->identity == identity)
            return is_permanent ? modules->stamp : identity;
    }

    bool is_permanent = !library || sr_startup_includes(library);
    if (!is_permanent)
        forget_displaced(range);
    if (!announce(modules, module))
        return 0;
    remember(range, identity, is_permanent);
    return is_permanent ? modules->stamp : identity;
}

static bool read_header(uint64_t header, bool may_be_junk, struct sr_image *image)
{
    bool seen_before = !may_be_junk && header && find_announced(header);
    return (seen_before || sr_is_readable(header, SR_SMALLEST_PAGE)) &&
           sr_image_from_header(header, image);
}

__attribute__((noinline)) static const struct link_map *
find_library(uint64_t address, bool may_be_junk, struct sr_module *module)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0 || !found.dlfo_link_map)
        return NULL;
    /* Of a library with gaps, glibc may give only the segment. */
    const struct link_map *library = found.dlfo_link_map;
    if (!read_header((uint64_t)found.dlfo_map_start, may_be_junk, &module->image) &&
        !(sr_startup_includes(library) &&
          read_header(library->l_addr, may_be_junk, &module->image)))
        return NULL;
    module->name = library->l_name;
    module->flags = library == sr_startup.recorder ? REEL_MODULE_RECORDER : 0;
    return sr_range_has(module->image.range, address) ? library : NULL;
}

/* A file that is laid out for the largest pages has a gap after its code. The loader keeps that of
 * a library reserved. The kernel does not, and puts the vDSO and small mappings there. */
static bool has_open_gap(const struct sr_image *image)
{
    return SR_LARGEST_PAGE > SR_SMALLEST_PAGE &&
           ((image->bias && image->bias == sr_startup.loader_bias) ||
            sr_range_has(image->range, sr_startup.vdso.range.start));
}

static void end_with_code(struct sr_image *image)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_LOAD && (image->segments[i].p_flags & PF_X))
            image->range.end =
                image->bias + image->segments[i].p_vaddr + image->segments[i].p_memsz;
}

static bool describe(struct sr_modules *modules, uint64_t address, struct sr_module *module)
{
    const struct link_map *library = NULL;
    if (sr_range_has(sr_startup.program.range, address) &&
        !(SR_LARGEST_PAGE > SR_SMALLEST_PAGE && sr_range_has(sr_startup.vdso.range, address)))
        *module = (struct sr_module){sr_startup.program, "", REEL_MODULE_MAIN, 0};
    else if (sr_range_has(sr_startup.vdso.range, address))
        *module = (struct sr_module){sr_startup.vdso, "", REEL_MODULE_VDSO, 0};
    else if (!(library = find_library(address, modules->may_be_junk, module)))
        return false;
    if (has_open_gap(&module->image)) {
        end_with_code(&module->image);
        if (address >= module->image.range.end)
            return false;
    }
    module->stamp = stamp_of(modules, module, library);
    return true;
}

/* Quicker than describing a module again. Whatever library starts at its address now has a first
 * page, and it is the same library if the same build id lies there. */
static bool is_still_there(const struct sr_modules *modules, const struct sr_module *module,
                           uint64_t address)
{
    const struct sr_image *image = &module->image;
    if (module->stamp == modules->stamp)
        return true;
    struct dl_find_object found;
    if (modules->may_be_junk || !module->stamp || !cursor_left(&image->build_id) ||
        (uint64_t)image->build_id.end - image->range.start > SR_SMALLEST_PAGE ||
        _dl_find_object((void *)address, &found) != 0 ||
        (uint64_t)found.dlfo_map_start != image->range.start)
        return false;
    const struct announced *entry = find_announced(image->range.start);
    return entry && entry->identity == module->stamp &&
           identity_of(modules, module) == module->stamp;
}

const struct sr_module *sr_modules_find(struct sr_modules *modules, uint64_t address)
{
    unsigned index = 0;
    while (index < modules->count && !sr_range_has(modules->met[index].image.range, address))
        index++;
    if (index == modules->count || !((modules->checked >> index & 1) ||
                                     is_still_there(modules, &modules->met[index], address))) {
        struct sr_module module;
        if (!describe(modules, address, &module))
            return NULL;
        if (index == SR_WALK_MODULES)
            index = modules->next_evicted++ % SR_WALK_MODULES;
        modules->met[index] = module;
        if (index == modules->count)
            modules->count++;
    }
    modules->checked |= 1u << index;
    return &modules->met[index];
}

bool sr_module_cfi(const struct sr_module *module, struct sr_cfi *cfi)
{
    if (!(module->flags & REEL_MODULE_MAIN))
        return sr_image_cfi(&module->image, cfi);
    *cfi = sr_startup.program_cfi;
    return sr_startup.program_has_cfi;
}

uint64_t sr_module_entry(const struct sr_module *module)
{
    bool starts =
        (module->flags & REEL_MODULE_MAIN) || module->image.bias == sr_startup.loader_bias;
    return starts ? module->image.entry : 0;
}
