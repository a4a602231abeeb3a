/* The store for a fleet: a ClickHouse database, with the tables of schema/clickhouse/. */
#include "analyzer/store/clickhouse/clickhouse.h"

#include <errno.h>

static struct clickhouse *prepare(const char *address)
{
    struct clickhouse *database = must_alloc(1, sizeof *database);
    client_init(&database->client, &clickhouse_store, address);
    return database;
}

static struct store *open_database(const char *address)
{
    struct clickhouse *database = prepare(address);
    database->layout = layout_require(&database->client);
    require_whole_answers(database);
    return &database->client.store;
}

static struct store *create_database(const char *address, struct output *file)
{
    (void)file;
    struct store *store = &prepare(address)->client.store;
    store_fail(store, EINVAL, "%s is no file: 'stackreel push' writes to ClickHouse", address);
    return store;
}

static void close_database(struct store *store)
{
    struct clickhouse *database = clickhouse_of(store);
    for (size_t i = 0; i < database->commits.count; i++) {
        free(database->commits.items[i].batches.items);
        free(database->commits.items[i].kinds.items);
    }
    for (size_t i = 0; i < REEL_COUNT_OF(database->names); i++)
        free(database->names[i].items);
    free(database->commits.items);
    free(database->stack_traits.items);
    id_map_deinit(&database->recordings);
    id_map_deinit(&database->modules);
    id_map_deinit(&database->activities);
    id_map_deinit(&database->stacks);
    id_map_deinit(&database->label_sets);
    interner_deinit(&database->texts);
    client_deinit(&database->client);
    free(database);
}

const struct store_type clickhouse_store = {
    .exists = is_server_address,
    .open = open_database,
    .create = create_database,
    .close = close_database,
    .load_summary = clickhouse_load_summary,
    .load_stacks = clickhouse_load_stacks,
    .list_names = clickhouse_list_names,
    .has_function = clickhouse_has_function,
    .select = clickhouse_select,
    .list_events = clickhouse_list_events,
    .sum_unnamed = clickhouse_sum_unnamed,
    .sum_cpu_clocks = clickhouse_sum_cpu_clocks,
    .sum_spans = clickhouse_sum_spans,
    .span_limit = clickhouse_span_limit,
    .count_spans = clickhouse_count_spans,
    .find_peaks = clickhouse_find_peaks,
    .sum_slices = clickhouse_sum_slices,
    .list_processes = clickhouse_list_processes,
    .query = clickhouse_query,
};
