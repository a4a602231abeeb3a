#include "analyzer/store/store.h"

const struct store_type *store_type_for(const char *address)
{
    return clickhouse_store.exists(address) ? &clickhouse_store : &sqlite_store;
}
