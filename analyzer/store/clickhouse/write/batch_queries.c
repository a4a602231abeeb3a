#include "analyzer/store/clickhouse/write/batch_queries.h"

#include <inttypes.h>

#include "analyzer/store/clickhouse/quote.h"

/* Not in the statement, whose size is limited: each push of a growing log adds a run. */
static void list_batches(struct client *client, const batch_runs *batches)
{
    row_buffer *rows = client_table(client, "listed_batch", "batch_id UInt64");
    for (size_t i = 0; i < batches->count; i++)
        for (uint32_t step = 0; step < batches->items[i].count; step++)
            row_put_fixed(rows, batches->items[i].first + step, 8);
}

struct live_sum {
    uint64_t stack_id;
    struct amount amount;
};

struct amount sum_live_blocks(struct sender *sender, const batch_runs *batches,
                              const struct committed_kind *kind, int64_t time_ns,
                              struct batch *totals)
{
    list_batches(&sender->client, batches);
    char *database = quote_identifier(sender->client.address.database);
    REEL_ARRAY(struct live_sum) sums = {0};
    do {
        sums.count = 0;
        struct rows *row = rows_query(
            &sender->client, "iifif",
            "stack_id, sum(samples), sum(count), sum(value), sum(toFloat64(value) * value)"
            " from event%s where context_id in (select context_id from %s.context where"
            " batch_id in (select batch_id from listed_batch)"
            " and sampling = '%s' and last_ns >= %" PRId64 ") and time_ns <= %" PRId64
            " and least(end_ns, process_end_ns) > %" PRId64 " group by stack_id",
            sender->all, database, kind->sampling, time_ns, time_ns, time_ns);
        while (rows_next(row))
            array_push(&sums, (struct live_sum){(uint64_t)rows_int(row, 0),
                                                {rows_int(row, 1), rows_real(row, 2),
                                                 rows_int(row, 3), rows_real(row, 4)}});
    } while (sender_retries(sender));
    struct amount all = {0};
    for (size_t i = 0; i < sums.count; i++) {
        batch_add_total(totals, kind->name, false, sums.items[i].stack_id, &sums.items[i].amount);
        amount_add(&all, &sums.items[i].amount);
    }
    free(sums.items);
    free(database);
    return all;
}

void fetch_checkpoint(struct sender *sender, const batch_runs *batches, row_buffer *state)
{
    if (!batches->count)
        return;
    const struct batch_run *last = &batches->items[batches->count - 1];
    do {
        state->count = 0;
        struct rows *row =
            rows_query(&sender->client, "s", "state from checkpoint%s where batch_id = %" PRIu64,
                       sender->all, last->first + last->count - 1);
        while (rows_next(row)) {
            struct cursor bytes = rows_bytes(row, 0);
            array_reserve(state, cursor_left(&bytes));
            memcpy(state->items, bytes.at, state->count = cursor_left(&bytes));
        }
    } while (sender_retries(sender));
}
