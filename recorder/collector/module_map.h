/* What one process has loaded where, and the stacks that its raw frames stand for. */
#ifndef STACKREEL_RECORDER_COLLECTOR_MODULE_MAP_H
#define STACKREEL_RECORDER_COLLECTOR_MODULE_MAP_H

#include "common/array.h"
#include "common/table.h"
#include "format/catalog.h"

struct module_map {
    REEL_ARRAY(struct reel_module *) modules; /* by address */
    struct reel_table stacks;                 /* by a hash of the raw frames */
    uint64_t version; /* when it changes, the same raw frames may mean other code */
};

void module_map_deinit(struct module_map *map);

/* The module replaces those that it overlaps. False when memory runs out. */
bool module_map_add(struct module_map *map, struct reel_module *module);

/* `frames` are as in messages.h, but root first. NULL when memory runs out. */
struct reel_stack *module_map_stack(struct module_map *map, struct reel_catalog *catalog,
                                    const uint64_t *frames, uint32_t depth,
                                    enum reel_ending ending);

/* Before a sweep of the catalog. */
void module_map_hold(struct module_map *map);

#endif
