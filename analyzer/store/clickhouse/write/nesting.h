/* How deeply a recording's stretches lie inside one another, which a server without recursive
 * queries must be told. A zeroed one is empty. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_NESTING_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_NESTING_H

#include "analyzer/profile/id_set.h"
#include "analyzer/store/clickhouse/write/codec.h"

struct nested_stretch {
    int64_t id, parent_id;
};

struct nesting {
    REEL_ARRAY(struct nested_stretch) nested;
    struct id_set stored, stored_before, referred;
    struct reel_table awaited; /* the stretches that were referred to and have not come */
};

void nesting_add(struct nesting *nesting, int64_t id, int64_t parent_id); /* 0 for no parent */

/* Returns the longest chain that was added to since the last call. It then keeps only the awaited
 * stretches, so all that lie inside a stretch must be added before it or in the same turn. */
uint32_t nesting_settle(struct nesting *nesting);

void code_nesting(struct codec *codec, struct nesting *nesting); /* a settled one */
void nesting_deinit(struct nesting *nesting);                    /* leaves it empty */

#endif
