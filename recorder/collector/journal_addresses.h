/* A number for each address of one process; 0 where none was set. A zeroed map is empty.
 *
 * A plain hash table misses the cache on every lookup once the heap is large. Here neighbouring
 * addresses share a leaf, so the map is as kind to the cache as the program's allocator is. */
#ifndef STACKREEL_RECORDER_COLLECTOR_JOURNAL_ADDRESSES_H
#define STACKREEL_RECORDER_COLLECTOR_JOURNAL_ADDRESSES_H

#include "common/table.h"

enum {
    JOURNAL_GRANULE = 16, /* blocks that are not aligned to it get leaves of their own */
    JOURNAL_LEAF_SIZE = 64,
};

struct journal_addresses {
    struct reel_table leaves;
    size_t prune_at;
};

void journal_addresses_deinit(struct journal_addresses *map);
uint32_t *journal_addresses_add_leaf(struct journal_addresses *map, uint64_t hash);

/* The address's place, valid until the next call with `create`. NULL if it has none, or if there is
 * no memory to create one. */
static inline uint32_t *journal_addresses_at(struct journal_addresses *map, uint64_t address,
                                             bool create)
{
    uint64_t position = address / JOURNAL_GRANULE % JOURNAL_LEAF_SIZE;
    uint64_t hash = reel_hash_word(address - position * JOURNAL_GRANULE);
    uint32_t *leaf = (uint32_t *)reel_table_find(&map->leaves, hash);
    if (!leaf && create)
        leaf = journal_addresses_add_leaf(map, hash);
    return leaf ? leaf + position : NULL;
}

#endif
