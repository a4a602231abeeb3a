/* What the files of the ClickHouse store share. Each clickhouse_* is a member of store_type. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_CLICKHOUSE_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_CLICKHOUSE_H

#include "analyzer/store/clickhouse/rows.h"

struct clickhouse {
    struct client client;
};

static inline struct clickhouse *clickhouse_of(struct store *store)
{
    return (struct clickhouse *)store;
}

#endif
