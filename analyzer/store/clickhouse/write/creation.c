/* Without ZooKeeper there is no ON CLUSTER, so each server is asked in turn. Every step may be
 * repeated, and the row in `layout` comes last. */
#include "analyzer/store/clickhouse/write/creation.h"

#include <errno.h>

#include "analyzer/embedded.h"
#include "analyzer/store/clickhouse/quote.h"
#include "common/text/strings.h"

/* From the server's ErrorCodes.cpp. */
enum {
    TABLE_ALREADY_EXISTS = 57,
    UNKNOWN_TABLE = 60,
    UNKNOWN_DATABASE = 81,
    DATABASE_ALREADY_EXISTS = 82,
    ALL_CONNECTION_TRIES_FAILED = 279,
};

static const struct {
    const char *name, *shard_key;
} tables[] = {
    {"recording", "recording_id"},  {"context", "recording_id"}, {"event", "recording_id"},
    {"total", "recording_id"},      {"stretch", "recording_id"}, {"stall", "recording_id"},
    {"process", "recording_id"},    {"title", "recording_id"},   {"usage", "recording_id"},
    {"checkpoint", "recording_id"}, {"stack", "stack_id"},       {"location", "location_id"},
};

static void run(struct client *client, char *text, bool without_database)
{
    client_run(client, &(struct statement){text, .without_database = without_database});
    /* An old server says so, in spite of IF NOT EXISTS, while another pusher is creating it. */
    client->may_retry |= client->exception_code == TABLE_ALREADY_EXISTS ||
                         client->exception_code == DATABASE_ALREADY_EXISTS;
    free(text);
}

/* Leaves out the comments, and fills in {db} and {all}. No literal there has "--". */
static void run_script(struct client *client, const char *path, const char *cluster)
{
    const struct embedded_file *script = embedded_find(path);
    for (const char *at = script ? script->text : ""; strchr(at, ';'); at++) {
        struct text_stream text;
        text_stream_open(&text);
        while (*at && !has_prefix(at, ";\n")) {
            if (has_prefix(at, "--")) {
                at += strcspn(at, "\n");
            } else if (has_prefix(at, "{db}")) {
                put_identifier(text.stream, client->address.database);
                at += strlen("{db}");
            } else if (has_prefix(at, "{all}")) {
                fputs(cluster ? "_all" : "", text.stream);
                at += strlen("{all}");
            } else {
                putc(*at++, text.stream);
            }
        }
        if (!*at) {
            free(text_stream_close(&text));
            return;
        }
        run(client, text_stream_close(&text), false);
    }
}

static void create_database(struct client *client)
{
    /* A user who may not create databases can be given an empty one. */
    if (client->store.failed)
        return;
    rows_first_int(rows_query(client, "i", "count() from system.one"));
    if (client->exception_code != UNKNOWN_DATABASE)
        return;
    client_recover(client);
    char *name = quote_identifier(client->address.database);
    run(client, must_format("create database if not exists %s", name), true);
    free(name);
}

static void check_names_are_free(struct client *client, const char *cluster)
{
    const char *taken = NULL;
    bool has_layout = false, is_spread = false;
    struct rows *row =
        rows_query(client, "s", "name from system.tables where database = currentDatabase()");
    while (rows_next(row)) {
        const char *name = rows_text(row, 0);
        has_layout |= strcmp(name, "layout") == 0;
        is_spread |= strcmp(name, "recording_all") == 0;
        for (size_t i = 0; i < REEL_COUNT_OF(tables); i++)
            taken = strcmp(name, tables[i].name) == 0 ? tables[i].name : taken;
    }
    struct store *store = &client->store;
    if (taken && !has_layout)
        store_fail(store, EEXIST, "%s has a table '%s' that is not Stackreel's; use a new database",
                   store->name, taken);
    if (is_spread && !cluster)
        store_fail(store, EINVAL, "%s was being created for a cluster; give --cluster again",
                   store->name);
}

static void create_tables(struct client *client, const char *cluster)
{
    create_database(client);
    struct table_layout layout = layout_find(client);
    if (layout.exists && strcmp(layout.cluster, cluster ?: "") != 0)
        store_fail(&client->store, EEXIST, "%s has tables already, which are not of this cluster",
                   client->store.name);
    if (layout.exists)
        return;
    check_names_are_free(client, cluster);
    run_script(client, "schema/clickhouse/tables.sql", cluster);
    run_script(client, "schema/clickhouse/commits.sql", cluster);
    char *name = quote_literal(cluster ?: ""), *database = quote_literal(client->address.database);
    for (size_t i = 0; cluster && i < REEL_COUNT_OF(tables); i++)
        run(client,
            must_format("create table if not exists %s_all as %s"
                        " engine = Distributed(%s, %s, '%s', %s)",
                        tables[i].name, tables[i].name, name, database, tables[i].name,
                        tables[i].shard_key),
            false);
    free(name);
    free(database);
}

static void complete_tables(struct client *client, const char *cluster)
{
    if (layout_find(client).exists)
        return;
    run_script(client, "schema/clickhouse/views.sql", cluster);
    char *name = quote_literal(cluster ?: "");
    run(client, must_format("insert into layout values (%d, %s)", LAYOUT_VERSION, name), false);
    free(name);
}

/* Each is HOST or HOST:PORT, from malloc. */
static struct strings list_servers(struct client *client, const struct push_target *target)
{
    struct strings servers = {0};
    if (!target->cluster)
        return servers;
    bool is_known = false;
    char *name = quote_literal(target->cluster);
    struct rows *row = rows_query(
        client, "s", "host_name from system.clusters where cluster = %s group by host_name", name);
    while (rows_next(row)) {
        const char *host = rows_text(row, 0);
        is_known = true;
        if (!target->servers.count)
            array_push(&servers, must_format(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
                                             client->address.port));
    }
    free(name);
    if (!is_known)
        store_fail(&client->store, ENOENT, "%s: the server knows no cluster '%s'",
                   client->store.name, target->cluster);
    for (size_t i = 0; i < target->servers.count; i++)
        array_push(&servers, must_copy_text(target->servers.items[i]));
    return servers;
}

/* The first server is the last to take the step, and gets any failure. */
static void on_each_server(struct client *first, const struct strings *servers, const char *cluster,
                           void (*step)(struct client *client, const char *cluster))
{
    for (size_t i = 0; i < servers->count && !first->store.failed; i++) {
        char *address = must_format("clickhouse%s://%s/%s", first->address.has_tls ? "s" : "",
                                    servers->items[i], first->address.database);
        struct client other;
        client_init(&other, first->store.type, address);
        memcpy(other.address.user, first->address.user, sizeof other.address.user);
        step(&other, cluster);
        first->store.failed = !store_check(&other.store, &first->store.error);
        first->may_retry = other.may_retry && other.has_answered;
        client_deinit(&other);
        free(address);
    }
    step(first, cluster);
}

static void check_shards(struct client *client, const char *cluster)
{
    if (!cluster || client->store.failed)
        return;
    rows_first_int(rows_query(client, "i", "count() from location_all"));
    int code = client->exception_code;
    if (code != UNKNOWN_TABLE && code != UNKNOWN_DATABASE &&
        (code != ALL_CONNECTION_TRIES_FAILED || !strstr(client->store.error.message, "no table")))
        return;
    client_recover(client);
    store_fail(&client->store, ENOENT,
               "%s: a server of the cluster '%s' has got no tables; name the HTTP port of each "
               "with --server HOST:PORT",
               client->store.name, cluster);
}

static struct table_layout create_all(struct client *client, const struct push_target *target)
{
    create_database(client);
    struct strings servers = list_servers(client, target);
    on_each_server(client, &servers, target->cluster, create_tables);
    check_shards(client, target->cluster);
    on_each_server(client, &servers, target->cluster, complete_tables);
    for (size_t i = 0; i < servers.count; i++)
        free((char *)servers.items[i]);
    free(servers.items);
    return layout_require(client);
}

void prepare_tables(struct sender *sender)
{
    struct client *client = &sender->client;
    const char *cluster = sender->target->cluster;
    struct table_layout layout;
    do {
        layout = layout_find(client);
        if (client->exception_code == UNKNOWN_DATABASE)
            client_recover(client);
        if (!layout.exists && !client->store.failed)
            layout = create_all(client, sender->target);
    } while (sender_retries(sender));
    sender->all = layout_suffix(&layout);
    if (cluster && strcmp(cluster, layout.cluster) != 0)
        store_fail(
            &client->store, EINVAL,
            "%s was created for %s%s%s, so it cannot be spread over '%s'; use a new database",
            client->store.name, *layout.cluster ? "the cluster '" : "a single server",
            layout.cluster, *layout.cluster ? "'" : "", cluster);
}
