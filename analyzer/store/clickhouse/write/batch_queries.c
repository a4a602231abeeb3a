#include "analyzer/store/clickhouse/write/batch_queries.h"

#include <inttypes.h>

#include "analyzer/store/clickhouse/quote.h"

/* A condition on batch_id. From malloc. */
static char *condition_of(const batch_runs *batches)
{
    struct text_stream text;
    fputs("(0", text_stream_open(&text));
    for (size_t i = 0; i < batches->count; i++)
        fprintf(text.stream, " or batch_id between %" PRIu64 " and %" PRIu64,
                batches->items[i].first, batches->items[i].first + batches->items[i].count - 1);
    putc(')', text.stream);
    return text_stream_close(&text);
}

struct live_sum {
    uint64_t stack_id;
    struct amount amount;
};

struct amount sum_live_blocks(struct sender *sender, const batch_runs *batches,
                              const struct committed_kind *kind, int64_t time_ns,
                              struct batch *totals)
{
    char *condition = condition_of(batches);
    char *database = quote_identifier(sender->client.address.database);
    REEL_ARRAY(struct live_sum) sums = {0};
    do {
        sums.count = 0;
        struct rows *row = rows_query(
            &sender->client, "iifif",
            "stack_id, sum(samples), sum(count), sum(value), sum(toFloat64(value) * value)"
            " from event%s where context_id in (select context_id from %s.context where %s"
            " and sampling = '%s' and last_ns >= %" PRId64 ") and time_ns <= %" PRId64
            " and least(end_ns, process_end_ns) > %" PRId64 " group by stack_id",
            sender->all, database, condition, kind->sampling, time_ns, time_ns, time_ns);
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
    free(condition);
    return all;
}

void fetch_checkpoint(struct sender *sender, const batch_runs *batches, row_buffer *state)
{
    char *condition = condition_of(batches);
    do {
        state->count = 0;
        struct rows *row = rows_query(&sender->client, "s", "state from checkpoint%s where %s",
                                      sender->all, condition);
        while (rows_next(row)) {
            struct cursor bytes = rows_bytes(row, 0);
            array_reserve(state, cursor_left(&bytes));
            memcpy(state->items, bytes.at, state->count = cursor_left(&bytes));
        }
    } while (sender_retries(sender));
    free(condition);
}
