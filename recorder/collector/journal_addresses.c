#include "recorder/collector/journal_addresses.h"

#include <stdlib.h>

enum {
    EMPTY_LEAVES_ALLOWED = 256
};

void journal_addresses_deinit(struct journal_addresses *map)
{
    reel_table_deinit_items(&map->leaves);
}

static bool keep_unless_empty(uintptr_t item, void *context)
{
    (void)context;
    uint32_t *leaf = (uint32_t *)item, any = 0;
    for (int i = 0; i < JOURNAL_LEAF_SIZE; i++)
        any |= leaf[i];
    if (!any)
        free(leaf);
    return any;
}

/* An empty leaf is likely to be used again, so they go only when the map has doubled. */
uint32_t *journal_addresses_add_leaf(struct journal_addresses *map, uint64_t hash)
{
    if (map->leaves.count >= map->prune_at) {
        reel_table_filter(&map->leaves, keep_unless_empty, NULL);
        map->prune_at = 2 * map->leaves.count + EMPTY_LEAVES_ALLOWED;
    }
    return reel_table_add_new(&map->leaves, hash, JOURNAL_LEAF_SIZE * sizeof(uint32_t));
}
