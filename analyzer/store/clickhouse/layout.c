#include "analyzer/store/clickhouse/layout.h"

#include <errno.h>
#include <inttypes.h>

#include "analyzer/store/clickhouse/rows.h"

/* From the server's ErrorCodes.cpp. */
enum {
    UNKNOWN_TABLE = 60,
};

struct table_layout layout_find(struct client *client)
{
    struct store *store = &client->store;
    struct table_layout layout = {0};
    if (store->failed)
        return layout;
    /* Only these two columns are the same in every version. */
    struct rows *row =
        rows_query(client, "ws",
                   "version, cluster from layout group by version, cluster order by version desc");
    while (rows_next(row)) {
        int64_t version = rows_int(row, 0);
        if (version != LAYOUT_VERSION)
            store_fail(store, EPROTONOSUPPORT,
                       "%s has tables of schema version %" PRId64 ", and this Stackreel knows only "
                       "version %d; %s",
                       store->name, version, LAYOUT_VERSION,
                       version > LAYOUT_VERSION ? "use a newer Stackreel" : "use a new database");
        else if (layout.exists)
            store_fail(store, EINVAL,
                       "%s was created twice at once, with different --cluster; use a new database",
                       store->name);
        layout.exists = true;
        snprintf(layout.cluster, sizeof layout.cluster, "%s", rows_text(row, 1));
    }
    if (client->exception_code == UNKNOWN_TABLE)
        client_recover(client);
    return layout;
}

struct table_layout layout_require(struct client *client)
{
    struct table_layout layout = layout_find(client);
    if (!layout.exists)
        store_fail(&client->store, ENOENT,
                   "%s has no tables of Stackreel's; 'stackreel push' creates them",
                   client->store.name);
    return layout;
}
