#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_CREATION_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_CREATION_H

#include "analyzer/store/clickhouse/write/sender.h"

/* Finds the target's tables, or else creates its database and them. Many may do so at once. */
void prepare_tables(struct sender *sender);

#endif
