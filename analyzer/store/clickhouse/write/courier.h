/* Sends batches and commits on a second thread, so that the server works while the next batch is
 * being filled. It has one delivery under way at a time. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_COURIER_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_COURIER_H

#include "analyzer/store/clickhouse/write/batch.h"

/* It has a connection of its own, and leaves its failures in that of `owner`. */
struct courier *courier_create(struct sender *owner);
void courier_destroy(struct courier *courier);

/* Takes the rows of a batch of the commit's recording, and leaves the batch empty. */
void courier_send(struct courier *courier, struct batch *batch, const struct commit *commit);

/* The same for the last batch. It then sums the peaks that the commit has times for, and commits
 * all its batches. The commit is left zeroed. `outcome` is told in the end, unless it is NULL. */
void courier_commit(struct courier *courier, struct batch *batch, struct commit *commit,
                    const struct push_outcome *outcome);

void courier_wait(struct courier *courier);

#endif
