/* A user's profile on the server can have it leave out rows or shards without a word. */
#include <errno.h>

#include "analyzer/store/clickhouse/clickhouse.h"

static const struct {
    const char *name, *value;
} needed[] = {
    {"skip_unavailable_shards", "0"},
    {"join_use_nulls", "0"}, /* it changes the types of columns */
    {"distinct_overflow_mode", "throw"},
    {"group_by_overflow_mode", "throw"},
    {"join_overflow_mode", "throw"},
    {"read_overflow_mode", "throw"},
    {"result_overflow_mode", "throw"},
    {"set_overflow_mode", "throw"},
    {"sort_overflow_mode", "throw"},
    {"timeout_overflow_mode", "throw"},
    {"transfer_overflow_mode", "throw"},
};

/* Only what differs is sent, since a read-only user may send no setting. */
void require_whole_answers(struct clickhouse *database)
{
    struct client *client = &database->client;
    const char *changes = NULL;
    bool is_read_only = false;
    struct rows *row = rows_query(client, "ss", "name, value from system.settings where changed");
    while (rows_next(row)) {
        const char *name = rows_text(row, 0), *value = rows_text(row, 1);
        is_read_only |= strcmp(name, "readonly") == 0 && strcmp(value, "1") == 0;
        for (size_t i = 0; i < REEL_COUNT_OF(needed); i++)
            if (strcmp(name, needed[i].name) == 0 && strcmp(value, needed[i].value) != 0)
                changes = sql_format(database, "%s%s%s=%s", changes ?: "", changes ? "&" : "", name,
                                     needed[i].value);
    }
    if (changes && is_read_only)
        store_fail(&client->store, EPERM,
                   "%s: the settings of the user '%s' allow incomplete answers, and cannot be "
                   "changed from here: its profile needs %s, or readonly=2",
                   client->store.name, client->address.user, changes);
    client->settings = changes;
}
