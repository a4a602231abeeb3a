/* Which tables a database has: their version, and the cluster that they are spread over. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_LAYOUT_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_LAYOUT_H

#include "analyzer/store/clickhouse/client.h"

enum {
    LAYOUT_VERSION = 1, /* of schema/clickhouse/ */
};

struct table_layout {
    bool exists;
    char cluster[256]; /* "" on a single server */
};

/* What follows a table's name for it to stand for all shards. */
static inline const char *layout_suffix(const struct table_layout *layout)
{
    return *layout->cluster ? "_all" : "";
}

/* Fails the client if the tables are of another version. The second also does if there are none. */
struct table_layout layout_find(struct client *client);
struct table_layout layout_require(struct client *client);

#endif
