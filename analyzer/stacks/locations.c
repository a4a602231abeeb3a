#include "analyzer/stacks/locations.h"

#include "common/memory.h"

struct frame locations_frame(struct locations *locations, const struct source_frame *source)
{
    /* Two builds of one name are one module here, so that a fleet in mid-upgrade still merges. */
    const char *module = source->module ? source->module->name : NULL;
    const uintptr_t key[] = {(uintptr_t)source->function, (uintptr_t)source->file, source->line,
                             (uintptr_t)module};
    bool is_new;
    uint32_t id = intern(&locations->keys, key, sizeof key, &is_new);
    if (is_new) {
        struct location location = {
            .id = id,
            .function_id = intern(&locations->functions, &source->function, sizeof(char *), NULL),
            .line = source->line,
            .function = source->function,
            .file = source->file,
            .module = source->module,
        };
        array_push(&locations->list, must_copy(&location, sizeof location));
    }
    return (struct frame){locations->list.items[id], 0, source->language, source->flags};
}

void locations_deinit(struct locations *locations)
{
    for (size_t i = 0; i < locations->list.count; i++)
        free(locations->list.items[i]);
    free(locations->list.items);
    interner_deinit(&locations->keys);
    interner_deinit(&locations->functions);
}
