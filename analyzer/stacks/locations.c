#include "analyzer/stacks/locations.h"

#include "common/memory.h"
#include "common/text/strings.h"

struct known_function {
    uint32_t id;
    enum origin origin;
    bool is_unique;
    const char *home; /* NULL until a frame tells */
    const struct module *module;
};

static size_t common_ending(const char *a, const char *b)
{
    size_t a_size = strlen(a), b_size = strlen(b), size = 0;
    while (size < a_size && size < b_size && a[a_size - 1 - size] == b[b_size - 1 - size])
        size++;
    return size;
}

static enum origin origin_of(const struct source_frame *source)
{
    return source->module ? source->module->origin : ORIGIN_NATIVE;
}

/* How well a frame fits a function of its name; 0 if it is another's. One file is one function, as
 * overloads share a name, and line tables alone do not say what is static. */
static size_t likeness(const struct known_function *known, const struct source_frame *source)
{
    if (known->origin != origin_of(source))
        return 0;
    if ((known->is_unique && source->is_unique) || (known->home && known->home == source->home))
        return SIZE_MAX;
    if (!known->home || !source->home)
        return 1;
    /* Another build of the module may have been made in another folder. */
    bool is_rebuilt = known->module && source->module && known->module->id != source->module->id &&
                      known->module->name == source->module->name &&
                      strcmp(last_component(known->home), last_component(source->home)) == 0;
    return is_rebuilt ? 1 + common_ending(known->home, source->home) : 0;
}

static uint32_t function_id(struct locations *locations, const struct source_frame *source)
{
    uint64_t hash = reel_hash_word((uintptr_t)source->function);
    struct reel_probe probe = reel_table_probe(&locations->functions, hash);
    struct known_function *known = NULL;
    size_t best = 0;
    for (uintptr_t item; (item = reel_table_next(&locations->functions, &probe));) {
        size_t fit = likeness((struct known_function *)item, source);
        if (fit > best) {
            best = fit;
            known = (struct known_function *)item;
        }
    }
    if (!known) {
        known = must_alloc(1, sizeof *known);
        known->id = (uint32_t)locations->functions.count;
        known->origin = origin_of(source);
        table_add(&locations->functions, hash, known);
    }
    known->is_unique |= source->is_unique;
    if (!known->home) {
        known->home = source->home;
        known->module = source->module;
    }
    return known->id;
}

struct frame locations_frame(struct locations *locations, const struct source_frame *source)
{
    /* Two builds of one name are one module here, so that a fleet in mid-upgrade still merges. */
    const char *module = source->module ? source->module->name : NULL;
    const uintptr_t key[] = {(uintptr_t)source->function, (uintptr_t)source->file, source->line,
                             (uintptr_t)module, origin_of(source)};
    bool is_new;
    uint32_t id = intern(&locations->keys, key, sizeof key, &is_new);
    if (is_new) {
        struct location location = {
            .id = id,
            .function_id = function_id(locations, source),
            .line = source->line,
            .function = source->function,
            .plain_name = source->plain_name,
            .file = source->file,
            .module = source->module,
            .origin = origin_of(source),
        };
        array_push(&locations->list, must_copy(&location, sizeof location));
    }
    if (source->plain_name) /* one that was adopted from a database has none */
        locations->list.items[id]->plain_name = source->plain_name;
    return (struct frame){locations->list.items[id], 0, source->language, source->flags};
}

struct function_home locations_home(const struct locations *locations,
                                    const struct location *location)
{
    uint64_t hash = reel_hash_word((uintptr_t)location->function);
    struct reel_probe probe = reel_table_probe(&locations->functions, hash);
    for (uintptr_t item; (item = reel_table_next(&locations->functions, &probe));) {
        const struct known_function *known = (const struct known_function *)item;
        if (known->id == location->function_id)
            return (struct function_home){known->home, known->is_unique};
    }
    return (struct function_home){0};
}

void locations_deinit(struct locations *locations)
{
    for (size_t i = 0; i < locations->list.count; i++)
        free(locations->list.items[i]);
    free(locations->list.items);
    interner_deinit(&locations->keys);
    reel_table_deinit_items(&locations->functions);
}
