/* The store for a fleet: a ClickHouse database, with the tables of schema/clickhouse/. */
#include "analyzer/store/clickhouse/clickhouse.h"

#include <errno.h>

#include "common/memory.h"

static struct store *open_database(const char *address)
{
    struct clickhouse *database = must_alloc(1, sizeof *database);
    client_init(&database->client, &clickhouse_store, address);
    return &database->client.store;
}

static struct store *create_database(const char *address, struct output *file)
{
    (void)file;
    struct store *store = open_database(address);
    store_fail(store, EINVAL, "%s is no file: 'stackreel push' writes to ClickHouse", address);
    return store;
}

static void close_database(struct store *store)
{
    struct clickhouse *database = clickhouse_of(store);
    client_deinit(&database->client);
    free(database);
}

static void load_summary(struct profile *profile)
{
    struct client *client = &clickhouse_of(profile->store)->client;
    rows_first_int(rows_query(client, "i", "count() from system.one"));
}

const struct store_type clickhouse_store = {
    .exists = is_server_address,
    .open = open_database,
    .create = create_database,
    .close = close_database,
    .load_summary = load_summary,
};
