/* What the files that read a ClickHouse store share. Each clickhouse_* is a member of store_type.
 *
 * Opening fixes which commit of each recording counts, and every later statement names the batches
 * of those commits. Since rows never change, one command sees one state, whatever is pushed while
 * it runs.
 *
 * Statements keep to what both 18.16 and current servers accept: one join to a SELECT, with USING
 * and with an alias for each subquery, and no alias that is a column's name. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_CLICKHOUSE_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_CLICKHOUSE_H

#include "analyzer/store/clickhouse/layout.h"
#include "analyzer/store/clickhouse/rows.h"
#include "common/interner.h"

/* For any table that has the column: the rows of the chosen recordings' commits. */
#define IS_CHOSEN "batch_id in (select batch_id from chosen_batch)"

/* Of a context: a number that tells its activity, or 0; and its labels as KEY=VALUE. */
#define ACTIVITY_KEY "if(state = '', 0, sipHash64(concat(state, toString(idle), reason)))"
#define LABEL_TEXTS "arrayMap((k, v) -> concat(k, '=', v), labels.key, labels.value)"

/* Two columns for rows_value. The first wraps around, and the second shows if it has. */
#define SUM_OF_VALUES "sum(value), sum(toFloat64(value))"
#define VALUE_TYPES "if"

/* The server's ids, and the numbers that they have in a profile. A zeroed one is empty. */
struct id_map {
    REEL_ARRAY(uint64_t) ids;  /* by number */
    struct reel_table numbers; /* plus one */
};

uint32_t id_map_add(struct id_map *map, uint64_t id, bool *is_new); /* `is_new` may be NULL */
void id_map_deinit(struct id_map *map);

/* What a recording's commit says beyond a struct recording. All but the first two only if it is
 * chosen. */
struct chosen_commit {
    uint64_t id;
    unsigned clash_count; /* of kinds' names, with the recordings before it and in itself */
    REEL_ARRAY(uint64_t) batches;
    REEL_ARRAY(struct kind) kinds; /* with the names that its rows have */
    int64_t mapped_peak_ns;
    uint32_t span_depth;
};

/* For each built-in kind: whether any recording has it, and whether any has another of its name. */
struct name_claims {
    bool is_there[BUILTIN_COUNT], is_taken[BUILTIN_COUNT];
};

/* What is kept of a stack when no profile has the stacks. */
struct stack_traits {
    enum reel_ending ending;
    bool leaf_lacks_name;
};

/* What the last --span chose. A series of exports asks for the same many times. */
struct span_choice {
    const char *name; /* interned; NULL before the first choice */
    struct slowness slower_than;
    int64_t limit_ns;
    const char *condition; /* NULL until it is needed */
};

struct clickhouse {
    struct client client;
    struct table_layout layout;
    struct interner texts;

    struct id_map recordings;                 /* a recording's number is its id less 1 */
    REEL_ARRAY(struct chosen_commit) commits; /* by that number */
    struct id_map modules, activities;        /* the latter by ACTIVITY_KEY */
    struct name_claims claims;
    struct span_choice spans;
    row_buffer *split_spans;                  /* an external table; NULL until it is needed */
    struct strings names[NAMES_OF_SPANS + 1]; /* a list that is not loaded has no `items` */

    struct id_map label_sets; /* after clickhouse_load_stacks */
    struct id_map stacks;     /* this and the next after need_stacks */
    REEL_ARRAY(struct stack_traits) stack_traits;
};

static inline struct clickhouse *clickhouse_of(struct store *store)
{
    return (struct clickhouse *)store;
}

static inline struct chosen_commit *commit_of(const struct clickhouse *database,
                                              const struct recording *recording)
{
    return &database->commits.items[recording->id - 1];
}

/* statement_parts.c. The texts last until the store is closed. */
const char *sql_format(struct clickhouse *database, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
const char *sql_literal(struct clickhouse *database, const char *text);
const char *sql_integer(struct clickhouse *database, int64_t value);

/* A table of all shards; and for a subquery in a SELECT from one, the table of the same shard. */
const char *all_shards(struct clickhouse *database, const char *table);
const char *own_shard(struct clickhouse *database, const char *table);

void put_batches(row_buffer *rows, const struct chosen_commit *commit);

/* As IS_CHOSEN, for one recording. It holds until the next call. */
const char *is_of_recording(struct clickhouse *database, const struct recording *recording);

/* answer_parts.c. What does not fit the rest fails the store, and gives false, 0 or NULL. */
bool expect_whole(struct clickhouse *database, bool holds);
uint32_t id_map_number(struct clickhouse *database, const struct id_map *map, int64_t id);
struct recording *recording_with_id(const struct profile *profile, int64_t server_id);
const char *keep_text(struct clickhouse *database, struct rows *row, size_t column);
int64_t rows_value(const struct rows *row, size_t column); /* stops where saturating_add does */
unsigned enum_named(struct clickhouse *database, const char *name, const char *const *names,
                    unsigned count);
#define rows_enum(database, row, column, names)                                                    \
    enum_named(database, rows_text(row, column), names, REEL_COUNT_OF(names))

/* server_settings.c */
void require_whole_answers(struct clickhouse *database);

/* load_summary.c, load_stacks.c and names.c */
void clickhouse_load_summary(struct profile *profile);
void clickhouse_load_stacks(struct profile *profile);
void load_stacks_without_labels(struct profile *profile); /* each request may have its own */
void need_stacks(const struct profile *profile);
void clickhouse_list_names(const struct profile *profile, enum name_list list, name_visitor *visit,
                           void *argument);
bool clickhouse_has_function(const struct profile *profile, const char *name);

/* kind_names.c. The first takes the kinds of all recordings, and returns whether this one brings a
 * clash about. The second sums those of the chosen ones in the summary, under settled names. */
bool claim_kind_name(struct name_claims *claims, const struct kind *kind);
void join_kinds(struct profile *profile);

/* What a recording's rows call a kind of the summary; NULL if it has none of it. */
const char *stored_kind_name(const struct clickhouse *database, const struct recording *recording,
                             const struct kind *kind);

/* load_processes.c. With a slice of 0 it lists no readings. */
void clickhouse_list_processes(const struct profile *profile, int64_t slice_ns,
                               process_visitor *visit, void *argument);
int64_t clickhouse_sum_cpu_clocks(const struct profile *profile);

/* select.c and event_list.c */
void clickhouse_select(const struct profile *profile, struct selection *selections, size_t count);
double clickhouse_sum_unnamed(const struct profile *profile, const struct kind *kind);
void sum_endings(struct profile *profile);
void clickhouse_list_events(const struct profile *profile, struct selection *selection,
                            event_visitor *visit, void *argument);

/* span_choice.c and span_totals.c */
int64_t clickhouse_span_limit(const struct profile *profile, const struct filter *filter);
void clickhouse_sum_spans(struct profile *profile, span_totals *totals);
void clickhouse_count_spans(const struct profile *profile, struct interner *names,
                            span_histograms *histograms);

/* query.c, and for a ready query, ready.c */
void clickhouse_query(const struct profile *profile, const char *sql, const struct filter *filter,
                      const struct query_handler *handler);
void run_ready_query(const struct profile *profile, const char *sql, const struct filter *filter,
                     const struct query_handler *handler);

/* peaks.c and slices.c */
void clickhouse_find_peaks(const struct profile *profile, struct slices *blocks);
bool clickhouse_sum_slices(const struct profile *profile, struct slicing *slicing);

/* peaks.c: when a log's level of this kind was highest in the windows; or NO_TIME. */
int64_t search_for_peak(const struct profile *profile, const struct kind *kind,
                        const struct recording *recording, window_list windows);

#endif
