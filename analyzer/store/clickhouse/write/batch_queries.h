/* Asks the server about batches that it has, whether they are committed or not. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_BATCH_QUERIES_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_BATCH_QUERIES_H

#include "analyzer/store/clickhouse/write/batch.h"

/* Gives `totals` the sums, as `kind`, of the blocks that were live at that time, and returns their
 * sum. So the pusher need not keep freed blocks. */
struct amount sum_live_blocks(struct sender *sender, const batch_runs *batches,
                              const struct committed_kind *kind, int64_t time_ns,
                              struct batch *totals);

/* It is in the last batch. Leaves `state` empty if that has none. */
void fetch_checkpoint(struct sender *sender, const batch_runs *batches, row_buffer *state);

#endif
