/* Gives a resolver's locations their ids by content, and sends those that the server lacks. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_LOCATIONS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_LOCATIONS_H

#include "analyzer/store/clickhouse/write/sender.h"

/* A zeroed one, with its resolver, is empty. */
struct location_ids {
    const struct resolver *resolver;
    REEL_ARRAY(uint64_t) ids; /* by the resolver's; 0 until it is asked for */
    REEL_ARRAY(uint32_t) unsent;
};

uint64_t module_content_id(const struct module *module);
uint64_t location_content_id(struct location_ids *locations, uint32_t resolver_id);

/* Of those whose ids have been asked for. */
void send_locations(struct location_ids *locations, struct sender *sender);

void location_ids_deinit(struct location_ids *locations);

#endif
