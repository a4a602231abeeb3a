/* Pieces of statements. */
#include <stdarg.h>

#include "analyzer/store/clickhouse/clickhouse.h"
#include "analyzer/store/clickhouse/quote.h"

const char *sql_format(struct clickhouse *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    must(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return intern_and_free(&database->texts, text);
}

const char *sql_literal(struct clickhouse *database, const char *text)
{
    return intern_and_free(&database->texts, quote_literal(text));
}

/* A bare number has the least type that holds it, and might not mix with a signed column. */
const char *sql_integer(struct clickhouse *database, int64_t value)
{
    return sql_format(database, "toInt64(%lld)", (long long)value);
}

const char *own_shard(struct clickhouse *database, const char *table)
{
    char *name = quote_identifier(database->client.address.database);
    const char *text = sql_format(database, "%s.%s", name, table);
    free(name);
    return text;
}

const char *all_shards(struct clickhouse *database, const char *table)
{
    return sql_format(database, "%s%s", own_shard(database, table),
                      layout_suffix(&database->layout));
}

void put_batches(row_buffer *rows, const struct chosen_commit *commit)
{
    for (size_t i = 0; i < commit->batches.count; i++)
        row_put_fixed(rows, commit->batches.items[i], 8);
}

const char *is_of_recording(struct clickhouse *database, const struct recording *recording)
{
    put_batches(client_table(&database->client, "recording_batch", "batch_id UInt64"),
                commit_of(database, recording));
    return "batch_id in (select batch_id from recording_batch)";
}
