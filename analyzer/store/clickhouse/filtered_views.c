#include "analyzer/store/clickhouse/filtered_views.h"
char *filter_views(const struct profile *profile, const struct filter *filter, const char *sql)
{ (void)profile, (void)filter, (void)sql; return NULL; }
