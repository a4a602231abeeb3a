/* Applies a filter to a user's statement. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_FILTERED_VIEWS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_FILTERED_VIEWS_H

#include "analyzer/store/clickhouse/clickhouse.h"

/* The statement with a subquery in place of each relation of views.sql; from malloc. NULL if there
 * is nothing to filter, and if the store fails. */
char *filter_views(const struct profile *profile, const struct filter *filter, const char *sql);

#endif
