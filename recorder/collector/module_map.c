#include "recorder/collector/module_map.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/common/messages.h"

void module_map_deinit(struct module_map *map)
{
    free(map->modules.items);
    reel_table_deinit(&map->stacks);
}

/* The index of the first module that ends past `address`. */
static size_t first_past(const struct module_map *map, uint64_t address)
{
    size_t low = 0, high = map->modules.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->modules.items[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool module_map_add(struct module_map *map, struct reel_module *module)
{
    if (!reel_array_reserve(&map->modules, map->modules.count + 1))
        return false;
    struct reel_module **modules = map->modules.items;
    size_t count = map->modules.count, first = first_past(map, module->start), past = first;
    if (first < count && modules[first] == module)
        return true;
    while (past < count && modules[past]->start < module->end)
        past++;
    memmove(modules + first + 1, modules + past, (count - past) * sizeof *modules);
    modules[first] = module;
    map->modules.count = count - (past - first) + 1;
    map->version++;
    reel_table_deinit(&map->stacks);
    return true;
}

static struct reel_frame *frame_of(const struct module_map *map, struct reel_catalog *catalog,
                                   uint64_t word)
{
    bool exact = word & SR_FRAME_EXACT;
    uint64_t pc = word & SR_FRAME_ADDRESS, inside = pc - !exact;
    size_t index = first_past(map, inside);
    struct reel_module *module = NULL;
    if (!(word & SR_FRAME_NO_MODULE) && index < map->modules.count &&
        map->modules.items[index]->start <= inside)
        module = map->modules.items[index];
    return reel_catalog_frame(catalog, module, pc, exact);
}

static struct reel_stack *define_stack(const struct module_map *map, struct reel_catalog *catalog,
                                       const uint64_t *words, uint32_t depth,
                                       enum reel_ending ending)
{
    struct reel_frame **frames = malloc((depth + 1) * sizeof *frames);
    uint32_t done = 0;
    while (frames && done < depth &&
           (frames[done] = frame_of(map, catalog, words[depth - 1 - done])))
        done++;
    struct reel_stack *stack =
        frames && done == depth ? reel_catalog_stack(catalog, frames, depth, ending) : NULL;
    free(frames);
    return stack;
}

struct reel_stack *module_map_stack(struct module_map *map, struct reel_catalog *catalog,
                                    const uint64_t *frames, uint32_t depth, enum reel_ending ending)
{
    /* The 64-bit hash is trusted: among a million stacks, the odds of a clash are 1 in 30 million.
     */
    uint64_t hash = reel_hash_bytes(frames, depth * sizeof *frames, ending + 1);
    struct reel_stack *stack = (struct reel_stack *)reel_table_find(&map->stacks, hash);
    if (stack)
        return stack;
    stack = define_stack(map, catalog, frames, depth, ending);
    return stack && reel_table_add(&map->stacks, hash, (uintptr_t)stack) ? stack : NULL;
}

void module_map_hold(struct module_map *map)
{
    for (size_t i = 0; i < map->modules.count; i++)
        map->modules.items[i]->object.in_use = true;
    reel_table_deinit(&map->stacks);
}
