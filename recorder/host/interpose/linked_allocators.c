#include "recorder/host/interpose/linked_allocators.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "recorder/common/usage.h"
#include "recorder/host/hooks.h"
#include "recorder/host/interpose/heap_sampler.h"
#include "recorder/host/interpose/library_list.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/interpose/own_hooks.h"
#include "recorder/host/notices.h"
#include "recorder/host/tick_safety.h"
#include "recorder/unwind/startup.h"

enum {
    MOST_MODULES = 256,
    NAME_SIZE = 256,
};

/* One that may hold an allocator, and has been looked at. */
struct module {
    struct sr_range range; /* empty if the place is free */
    const Elf64_Dyn *dynamic;
    struct sr_patches patches;
    bool is_hooked, has_malloc, is_reported;
    unsigned missed_families, slow_families; /* a bit for each; the second by their own hooks */
    enum allocator_obstacle obstacle;
    const char *culprit;
    char name[NAME_SIZE];
};

enum moment {
    LOADING, /* none of the module's code has run */
    JOINING,
    LEAVING,
};

static struct module *modules;      /* most programs have none */
static _Atomic size_t module_count; /* publishes `modules` to those who look without the turn */
static bool has_missed_one, is_past_start_up, are_filters_mild;
static _Atomic int busy_pid; /* nobody waits for it, and a child of fork takes it over */

static bool take_turn(void)
{
    int pid = getpid();
    return atomic_exchange(&busy_pid, pid) != pid;
}

static struct module *module_at(uint64_t address)
{
    for (size_t i = 0; i < module_count; i++)
        if (sr_range_has(modules[i].range, address))
            return &modules[i];
    return NULL;
}

static void forget(struct module *module)
{
    sr_own_hooks_forget(module->range);
    sr_patches_release(&module->patches);
    *module = (struct module){0};
}

static void forget_unloaded(void)
{
    struct dl_find_object found;
    for (struct module *module = modules; module < modules + module_count; module++)
        if (module->dynamic && (_dl_find_object((void *)module->dynamic, &found) != 0 ||
                                found.dlfo_link_map->l_ld != module->dynamic))
            forget(module);
}

static struct module *add_module(void)
{
    if (!modules && !(modules = sr_map(MOST_MODULES * sizeof *modules)))
        return NULL;
    for (size_t i = 0; i < module_count; i++)
        if (!modules[i].dynamic)
            return &modules[i];
    return module_count < MOST_MODULES ? &modules[module_count++] : NULL;
}

/* Our exports count their calls themselves, so they go past the patches. */
static void bypass_in_exports(const struct sr_patches *patches)
{
    for (const struct sr_patch *patch = patches->items; patch < patches->items + patches->count;
         patch++)
        for (struct sr_next *next = __start_sr_next; next < __stop_sr_next; next++)
            if (patch->original && (uint64_t)next->function == patch->function)
                next->function = patch->original;
}

/* `record` has tried only the filter that it hands on itself, for a program that has not run yet;
 * or it has read those of a process that it attaches to. */
static bool may_patch(bool is_running)
{
    if (sr_runs_under_valgrind() || sr_may_have_unseen_filter())
        return false;
    if (sr_session.settings.is_injected)
        return are_filters_mild || sr_call(SYS_prctl, PR_GET_SECCOMP) == 0;
    return sr_session.settings.may_patch &&
           (!is_running || sr_call(SYS_prctl, PR_GET_SECCOMP) == 0);
}

/* The C library does not know of threads that a runtime starts by raw calls. */
static bool is_starting_alone(void)
{
    if (is_past_start_up || !__libc_single_threaded || !sr_hooks_are_reached())
        return false;
    struct reel_usage usage = {0};
    usage_read("/proc/self", &usage);
    return usage.threads <= 1;
}

/* Google's TCMalloc has restartable sequences, and when stripped it passes for gperftools'. */
static bool patch(struct module *module, const struct sr_image *image, const char *path,
                  const struct sr_allocator_search *search, enum moment moment)
{
    module->obstacle = ALLOCATOR_UNSEEN;
    if (moment == LEAVING || !search->target_count)
        return false;
    struct sr_patch_request request = {image,
                                       path,
                                       search->targets,
                                       search->target_count,
                                       .is_running = moment == JOINING && !is_starting_alone(),
                                       .copies_fast_paths = !search->is_stripped};
    /* Hooks that an earlier recording has left would count each call again. */
    enum sr_patching outcome = may_patch(request.is_running) && !sr_own_hooks_remain(module->range)
                                   ? sr_patch(&request, &module->patches, &module->culprit)
                                   : SR_PATCH_FORBIDDEN;
    module->obstacle = outcome == SR_PATCH_UNSAFE     ? ALLOCATOR_UNMOVABLE
                       : outcome == SR_PATCH_TOO_LATE ? ALLOCATOR_RUNNING
                       : outcome == SR_PATCH_REMAPPED ? ALLOCATOR_REMAPPED
                                                      : ALLOCATOR_PROTECTED;
    for (size_t i = 0; outcome == SR_PATCHED_IN_PART && i < search->allocator_count; i++)
        module->missed_families |= 1u << search->allocators[i].family;
    bypass_in_exports(&module->patches);
    return module->patches.count;
}

static bool add_own_hooks(struct module *module, const struct sr_allocator_search *search,
                          enum moment moment)
{
    for (size_t i = 0; i < search->allocator_count; i++) {
        if (moment != LEAVING && sr_own_hooks_add(&search->allocators[i]))
            module->slow_families |= 1u << search->allocators[i].family;
        else
            module->missed_families |= 1u << search->allocators[i].family;
    }
    return module->slow_families;
}

/* Patches cost far less than an allocator's own hooks, but only those see an inlined call. */
static void hook(struct module *module, const struct sr_image *image, const char *path,
                 const struct sr_allocator_search *search, enum moment moment)
{
    module->has_malloc = search->has_malloc;
    if (search->is_stripped || search->is_inlined) {
        module->is_hooked =
            add_own_hooks(module, search, moment) || patch(module, image, path, search, moment);
        module->obstacle = search->is_stripped ? ALLOCATOR_STRIPPED : ALLOCATOR_INLINED;
        module->culprit = NULL;
    } else {
        module->is_hooked =
            patch(module, image, path, search, moment) || add_own_hooks(module, search, moment);
    }
    has_missed_one |= search->has_too_many;
}

static bool is_named(const struct link_map *library, const char *prefix)
{
    const char *slash = strrchr(library->l_name, '/');
    return strncmp(slash ? slash + 1 : library->l_name, prefix, strlen(prefix)) == 0;
}

/* Such a one makes no calls of its own that matter, and allocators.c redirects its symbols. */
static bool is_only_an_allocator(const struct link_map *library)
{
    return is_named(library, "libjemalloc") || is_named(library, "libtcmalloc") ||
           is_named(library, "libmimalloc");
}

static bool find_image(const struct link_map *library, struct sr_image *image)
{
    struct dl_find_object found;
    if (sr_range_has(sr_startup.program.range, (uint64_t)library->l_ld)) {
        *image = sr_startup.program;
        return true;
    }
    /* Until it can be found by address, another thread is still relocating it. */
    if (_dl_find_object(library->l_ld, &found) != 0)
        return false;
    uint64_t header = library->l_addr ?: (uint64_t)found.dlfo_map_start;
    return sr_is_readable(header, SR_SMALLEST_PAGE) && sr_image_from_header(header, image);
}

static void examine(const struct link_map *library, enum moment moment)
{
    struct sr_image image;
    if (!sr_may_hold_allocator(library) || is_named(library, "libstackreel") ||
        library->l_ld == _DYNAMIC || !find_image(library, &image))
        return;
    struct module *module = module_at((uint64_t)library->l_ld) ?: add_module();
    struct sr_allocator_search *search = module ? sr_map(sizeof *search) : NULL;
    if (!search) {
        has_missed_one = true;
        return;
    }
    const char *path = *library->l_name ? library->l_name : sr_startup.program_path.text;
    *module = (struct module){.range = image.range, .dynamic = library->l_ld};
    memcpy(module->name, path, strnlen(path, NAME_SIZE - 1));
    if (moment != JOINING || !is_only_an_allocator(library))
        sr_allocator_search(&image, path, search);
    if (search->allocator_count)
        hook(module, &image, path, search, moment);
    sr_unmap(search, sizeof *search);
}

/* A callback of dl_iterate_phdr only to hold the list still. */
static int examine_all(struct dl_phdr_info *first, size_t size, void *unused)
{
    (void)first, (void)size, (void)unused;
    forget_unloaded();
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        struct module *module = module_at((uint64_t)library->l_ld);
        if (module && sr_patches_are_in_place(&module->patches)) {
            module->is_reported = false;
            continue;
        }
        if (module)
            sr_patches_release(&module->patches);
        examine(library, JOINING);
    }
    return 1;
}

bool sr_linked_allocators_hook(void)
{
    has_missed_one = !take_turn();
    if (has_missed_one)
        return false;
    dl_iterate_phdr(examine_all, NULL);
    is_past_start_up = true;
    busy_pid = 0;
    const struct module *program = module_at(sr_startup.program.range.start);
    return program && program->is_hooked && program->has_malloc;
}

bool sr_linked_allocator_is_hooked(const void *address)
{
    const struct module *module = module_at((uint64_t)address);
    return module && module->is_hooked;
}

bool sr_linked_allocator_is_known(const void *address)
{
    const struct module *module = module_at((uint64_t)address);
    return module && (module->is_hooked || module->missed_families);
}

static void report_all(void)
{
    for (struct module *module = modules; module < modules + module_count; module++) {
        if (module->is_reported)
            continue;
        module->is_reported = true;
        if (sr_session.settings.is_sampled_from_outside)
            sr_notify_moved_code(module->patches.moved.items, module->patches.moved.count);
        for (size_t i = 0; i < module->patches.count; i++)
            if (module->patches.items[i].name_if_at_entry)
                sr_notify_entry_jump(module->patches.items[i].name_if_at_entry, module->name);
        for (enum allocator_family family = 0; family < ALLOCATOR_FAMILY_COUNT; family++) {
            const char *culprit = module->culprit ?: "";
            if (module->missed_families >> family & 1)
                has_missed_one |=
                    !sr_notify_allocator(family, module->obstacle, false, culprit, module->name);
            if (module->slow_families >> family & 1)
                sr_notify_allocator(family, module->obstacle, true, culprit, module->name);
        }
    }
    if (has_missed_one)
        sr_heap_count_unfollowed();
}

static bool examine_if_unseen(const struct link_map *library)
{
    if (!module_at((uint64_t)library->l_ld) && !sr_startup_includes(library) &&
        sr_library_has_readable_symbols(library))
        examine(library, LEAVING);
    return false;
}

void sr_linked_allocators_report(void)
{
    if (!sr_records(SR_RECORDING) || !(sr_session.settings.options.events & RECORD_HEAP) ||
        !take_turn())
        return;
    if (sr_records(RECORD_HEAP) && !sr_may_have_unseen_filter())
        sr_any_library(examine_if_unseen);
    report_all();
    busy_pid = 0;
}

void sr_linked_allocators_meet(const struct link_map *library)
{
    if (!take_turn())
        return; /* it is found at the end */
    forget_unloaded();
    struct module *earlier = module_at((uint64_t)library->l_ld);
    if (!earlier || !sr_patches_are_in_place(&earlier->patches)) {
        if (earlier)
            forget(earlier);
        examine(library, LOADING);
    }
    report_all();
    busy_pid = 0;
}

void sr_linked_allocators_trust_filters(void)
{
    are_filters_mild = true;
}

void sr_linked_allocators_may_run(void)
{
    is_past_start_up = true;
}
