#include "analyzer/symbols/range_map.h"

#include "common/memory.h"
#include "common/search.h"

void range_map_add(struct range_map *map, uint64_t low, uint64_t high, size_t value)
{
    if (low < high)
        array_push(&map->ranges, (struct range){low, high, 0, value});
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return REEL_COMPARE(a->low, b->low) ?: REEL_COMPARE(b->value, a->value);
}

void range_map_seal(struct range_map *map)
{
    reel_array_sort(&map->ranges, compare_ranges);
    uint64_t reach = 0;
    for (size_t i = 0; i < map->ranges.count; i++) {
        struct range *range = &map->ranges.items[i];
        reach = range->high > reach ? range->high : reach;
        range->reach = reach;
    }
}

void range_map_deinit(struct range_map *map)
{
    free(map->ranges.items);
    *map = (struct range_map){0};
}

static const struct range *search_below(const struct range_map *map, size_t end, uint64_t address)
{
    while (end-- > 0 && map->ranges.items[end].reach > address)
        if (map->ranges.items[end].high > address)
            return &map->ranges.items[end];
    return NULL;
}

const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
    size_t end = partition_point(i, map->ranges.count, map->ranges.items[i].low <= address);
    return search_below(map, end, address);
}

const struct range *range_map_next(const struct range_map *map, const struct range *previous,
                                   uint64_t address)
{
    return search_below(map, (size_t)(previous - map->ranges.items), address);
}
