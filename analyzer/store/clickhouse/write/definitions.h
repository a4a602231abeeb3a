/* What a writer has numbered, and its later rows refer to. A zeroed one is empty. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_DEFINITIONS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_DEFINITIONS_H

#include "analyzer/store/clickhouse/write/commit.h"

struct defined_context {
    struct interned columns; /* as batch_context takes them; from malloc */
    int64_t process_end_ns;
    uint64_t generation; /* plus 1; of the batch in which it has `number` */
    uint32_t number;
};

/* A span's name in one process, or an event loop's thread. */
struct defined_name {
    const char *name;
    int64_t pid, tid;
    uint64_t process_serial;
};

struct label_range {
    size_t first, count;
};

/* Each array is indexed by the writer's ids. */
struct definitions {
    REEL_ARRAY(struct committed_kind) kinds;
    REEL_ARRAY(struct label_range) label_sets;
    REEL_ARRAY(struct reel_label) labels;
    REEL_ARRAY(struct defined_context) contexts;
    REEL_ARRAY(int64_t) process_ends;
    REEL_ARRAY(bool) idle_activities;
    REEL_ARRAY(struct defined_name) span_names, loops;
    struct interner texts;
};

/* Takes the rows that define something, and returns false for any other. A context's process gets
 * its id plus `id_base`. The kinds' texts are kept in `texts`. */
bool definitions_add(struct definitions *definitions, enum row_type type,
                     const struct sql_value *values, uint64_t id_base, struct interner *texts);
void definitions_clear(struct definitions *definitions);

static inline const char *value_text(struct sql_value value)
{
    return value.bytes ?: "";
}

static inline int64_t value_or(struct sql_value value, int64_t otherwise)
{
    return value.type == SQL_NULL ? otherwise : value.integer;
}

/* The item of that index, which is added, zeroed, if the array is too short. */
#define array_item(array, index)                                                                   \
    (*({                                                                                           \
        while ((array)->count <= (size_t)(index))                                                  \
            array_push(array, (__typeof__(*(array)->items)){0});                                   \
        &(array)->items[index];                                                                    \
    }))

#endif
