#include "analyzer/stacks/locations.h"

#include "common/memory.h"

/* Two builds of one name are one module here, so that a fleet in mid-upgrade still merges. */
static const char *name_of(const struct module *module)
{
    return module ? module->name : NULL;
}

static uint32_t function_id(struct locations *locations, const char *function)
{
    uint64_t hash = reel_hash_word((uintptr_t)function);
    uintptr_t number = reel_table_find(&locations->function_ids, hash);
    if (!number) {
        number = locations->function_ids.count + 1;
        table_add(&locations->function_ids, hash, number);
    }
    return (uint32_t)(number - 1);
}

static const struct location *find_or_add(struct locations *locations,
                                          const struct source_frame *source)
{
    const uintptr_t key[] = {(uintptr_t)source->function, (uintptr_t)source->file, source->line,
                             (uintptr_t)name_of(source->module)};
    uint64_t hash = reel_hash_bytes(key, sizeof key, 0);
    struct reel_probe probe = reel_table_probe(&locations->by_content, hash);
    for (uintptr_t item; (item = reel_table_next(&locations->by_content, &probe));) {
        const struct location *known = (const struct location *)item;
        if (known->function == source->function && known->file == source->file &&
            known->line == source->line && name_of(known->module) == name_of(source->module))
            return known;
    }
    struct location *location = must_alloc(1, sizeof *location);
    *location = (struct location){
        .id = (uint32_t)locations->list.count,
        .function_id = function_id(locations, source->function),
        .line = source->line,
        .function = source->function,
        .file = source->file,
        .module = source->module,
    };
    array_push(&locations->list, location);
    table_add(&locations->by_content, hash, location);
    return location;
}

struct frame locations_frame(struct locations *locations, const struct source_frame *source)
{
    return (struct frame){find_or_add(locations, source), 0, source->language, source->flags};
}

void locations_deinit(struct locations *locations)
{
    free(locations->list.items);
    reel_table_deinit_items(&locations->by_content);
    reel_table_deinit(&locations->function_ids);
}
