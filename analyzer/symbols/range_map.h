/* Address ranges, which may nest or overlap, each with a nonzero value. Add them all, seal the map,
 * then look up. A zeroed map is empty. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_RANGE_MAP_H
#define STACKREEL_ANALYZER_SYMBOLS_RANGE_MAP_H

#include <stdint.h>

#include "common/array.h"

struct range {
    uint64_t low, high;
    uint64_t reach; /* the highest `high` up to here, which bounds the search for overlaps */
    size_t value;
};

struct range_map {
    REEL_ARRAY(struct range) ranges;
};

void range_map_add(struct range_map *map, uint64_t low, uint64_t high, size_t value);
void range_map_seal(struct range_map *map);
void range_map_deinit(struct range_map *map);

/* The range around `address` that starts last; among those, the one with the least value. */
const struct range *range_map_find(const struct range_map *map, uint64_t address);

/* The range around `address` that comes after `previous` in that order, or NULL. */
const struct range *range_map_next(const struct range_map *map, const struct range *previous,
                                   uint64_t address);

#endif
