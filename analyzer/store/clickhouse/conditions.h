/* A filter as SQL, for a SELECT from all_shards(). The filter has been checked. A text may name an
 * external table, and then holds until the same function is called again. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_CONDITIONS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_CONDITIONS_H

#include "analyzer/store/clickhouse/clickhouse.h"

/* On a row of `context`: --pid, --thread, --label, --state and --idle. */
const char *context_condition(const struct profile *profile, const struct filter *filter);

/* On a row of `context`: its events are of this kind, whatever name their recording gave it. */
const char *kind_condition(struct clickhouse *database, const struct kind *kind);

/* On a row of `context`: it may have events that touch the window, or its end. */
const char *touch_condition(struct clickhouse *database, struct window window);

/* On a row of `event` or `stretch`: --span and --slower-than. From span_choice.c. */
const char *span_condition(const struct profile *profile, const struct filter *filter);

/* A subquery of one shard's spans, from the stretches that meet a condition: recording_id, span_id,
 * span_name, span_ns and is_open. With all_shards() as the table it has those of all. */
const char *spans_among(struct clickhouse *database, const char *table, const char *condition);

#endif
