#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_SHIPPER_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_SHIPPER_H

#include "analyzer/store/clickhouse/write/upload.h"

/* Sends what is new in a log, if it is being written or was so when it was last pushed. For a
 * target that follows, it waits for the log and goes on until that ends. Memory does not grow with
 * time. */
bool ship_log(const char *path, struct upload *upload, struct resolver *resolver,
              struct reel_error *error);

#endif
