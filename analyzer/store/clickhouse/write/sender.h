/* A client that writes, and tries again after a failure that may pass:
 *
 *     do
 *         what_may_be_repeated(sender);
 *     while (sender_retries(sender));
 */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_SENDER_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_SENDER_H

#include "analyzer/push.h"
#include "analyzer/store/clickhouse/layout.h"
#include "analyzer/store/clickhouse/row_binary.h"
#include "analyzer/store/clickhouse/rows.h"

struct sender {
    struct client client;
    const struct push_target *target;
    const char *all;          /* see layout_suffix */
    int64_t failing_since_ns; /* 0 if the last try worked */
    int64_t pause_ns;
    row_buffer frames; /* for compressing */
};

void sender_deinit(struct sender *sender);

/* False after a success, and when the failure is final. Otherwise it waits a while first. */
bool sender_retries(struct sender *sender);

/* One try. On success every shard has stored its rows. */
void sender_insert(struct sender *sender, const char *table, const char *format,
                   const row_buffer *rows);

/* Calls `ask` with parts of the ids, as "1,2,3", which each fit a statement. */
void for_id_lists(const uint64_t *ids, size_t count, void (*ask)(void *argument, const char *list),
                  void *argument);

#define ID_MASK ((uint64_t)INT64_MAX)

/* Leaves room to count up from it. Never 0. */
uint64_t random_id(void);

/* The same on every host, and in every release that has this layout. Never 0. */
static inline uint64_t content_id(const void *data, size_t size)
{
    return (reel_hash_bytes(data, size, 0) & ID_MASK) ?: 1;
}

#endif
