/* What the files of the SQLite store share. Each database_* is a member of store_type. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_DATABASE_H
#define STACKREEL_ANALYZER_STORE_SQLITE_DATABASE_H

#include "analyzer/store/sqlite/sql.h"
#include "common/interner.h"

enum {
    DATABASE_APPLICATION_ID = 0x5265656c, /* "Reel" */
    DATABASE_VERSION = 1, /* stays while tables only grow, so that earlier releases can read them */
};

/* A row of `context`. Its names are interned in the database's `names`. */
struct stored_context {
    const char *kind;
    const char *thread; /* NULL for none */
    uint32_t label_set, activity;
    bool carried;
    int64_t recording_id, pid, tid;
    int64_t process_end_ns; /* FOREVER if it outlived the recording */
};

/* One kind's sums while its events are stored. */
struct totals {
    bool has_details;     /* some key has more than a stack */
    struct tally recent;  /* by the whole key; written out when it grows large */
    struct tally earlier; /* by stack alone */
};

/* What the last --span chose. A series of exports asks for the same many times. */
struct chosen_spans {
    const char *name; /* interned; NULL before the first choice */
    struct slowness slower_than;
    int64_t limit_ns;
    struct id_set spans;     /* of that name, and slow enough */
    struct id_set stretches; /* theirs, and all that are nested in those */
};

struct database {
    struct sql sql;
    REEL_ARRAY(struct stored_context) contexts; /* by id, less 1 */
    struct interner names;
    struct chosen_spans chosen;
    bool lacks_stretch_column; /* only while writing; see `event` in schema/tables.sql */

    int64_t recording_id; /* this and the rest serve writing */
    struct sql_batch events, spans, later_stretches, stalls;
    int64_t event_count, span_size;
    struct window span;               /* both ends inclusive */
    REEL_ARRAY(struct totals) totals; /* by kind id */
    FILE *copy;                       /* a pipe or a device, which gets the finished database */
};

static inline struct database *database_of(struct store *store)
{
    return (struct database *)store;
}

/* write.c */
void begin_writing(struct database *database);
void database_add_row(struct store *store, enum row_type type, const struct sql_value *values,
                      size_t count);
void database_add_peak(struct store *store, const struct kind *kind, int64_t time_ns,
                       block_visitor *visit, void *argument);
void database_rename_kind(struct store *store, const char *from, const char *to);
void database_finish(struct store *store, const struct resolver *resolver);

/* events.c. A flush makes all rows readable, and is also due before `recording_id` changes. */
void database_add_event(struct store *store, const struct event_row *event, int64_t last_ns);
void flush_events(struct database *database);
void add_stretch_column(struct database *database); /* unless it is there */

/* spans.c. The filter has a span; what it chose lasts until the next call. */
void database_merge_spans(struct store *store, const struct id_set *suspects);
const struct chosen_spans *choose_spans(const struct profile *profile, const struct filter *filter);
void forget_chosen_spans(struct database *database);
int64_t database_span_limit(const struct profile *profile, const struct filter *filter);
void database_sum_spans(struct profile *profile, span_totals *totals);
void database_count_spans(const struct profile *profile, struct interner *names,
                          span_histograms *histograms);

/* From malloc. */
stretch_nests nest_stretches(const struct profile *profile, struct grouping *grouping);

/* totals.c */
void database_add_total(struct store *store, uint32_t kind_id, struct tally_key key,
                        const struct amount *amount);
void write_totals(struct database *database, uint32_t kind_id, const struct profile *stacks);

/* stack_tables.c: modules, functions, locations and stacks. The last three also go into the zeroed
 * `stacks`, under the ids that they got; it borrows the resolver's strings. */
void write_stack_tables(struct sql *sql, const struct resolver *resolver, struct profile *stacks);

/* The same and the call tree, but for modules, from a profile that has its stacks loaded. */
void copy_stack_tables(struct sql *sql, const struct profile *profile);

/* digest_tables.c, in this order. Only the kind of this name is added, if any. */
struct database *create_digest_tables(const struct summary *summary);
void add_digest_kind(struct sql *sql, const struct summary *summary, const char *name);
void index_digest_tables(struct sql *sql);

/* call_tree.c: `node`, `path` and `position`, behind the view `stack_frames`. */
void write_call_tree(struct sql *sql, const struct profile *profile);

/* chosen_recordings.c. For a partial summary, the first makes the public relations that have a
 * recording_id hold only its rows, but for those of events, which shadows.h narrows. The second
 * prepares a statement in which "CHOSEN" stands for that condition on recording_id. */
void hide_other_recordings(const struct profile *profile);
#define query_chosen(profile, text, ...) query_chosen_with(profile, text, SQL_VALUES(__VA_ARGS__))
sqlite3_stmt *query_chosen_with(const struct profile *profile, const char *text,
                                const struct sql_value *values, size_t count);

/* load.c */
void database_load_summary(struct profile *profile);
void database_load_stacks(struct profile *profile);
void database_list_names(const struct profile *profile, enum name_list list, name_visitor *visit,
                         void *argument);
bool database_has_function(const struct profile *profile, const char *name);

/* dump.c */
void database_load_homes(struct profile *profile, struct function_home *homes);
void database_dump(const struct profile *profile, const struct recording *recording,
                   const struct dump_visitor *visitor);

/* event_list.c */
void database_list_events(const struct profile *profile, struct selection *selection,
                          event_visitor *visit, void *argument);

/* select.c: the events that database_select would sum for one recording, as they are stored. */
typedef void selected_visitor(void *argument, const struct stored_context *context,
                              const struct event_row *event);
void visit_selected(const struct profile *profile, struct selection *selection,
                    const struct recording *recording, selected_visitor *visit, void *argument);

/* select.c: when a log's peak of this kind was within the filter's time; or NO_TIME. */
int64_t find_peak(const struct profile *profile, struct selection *selection,
                  const struct recording *recording);

/* select.c, slices.c and query.c */
void database_select(const struct profile *profile, struct selection *selections, size_t count);
double database_sum_unnamed(const struct profile *profile, const struct kind *kind);
int64_t database_sum_cpu_clocks(const struct profile *profile);
void database_find_peaks(const struct profile *profile, struct slices *blocks);
bool database_sum_slices(const struct profile *profile, struct slicing *slicing);
void database_list_processes(const struct profile *profile, int64_t slice_ns,
                             process_visitor *visit, void *argument);
void database_query(const struct profile *profile, const char *text, const struct filter *filter,
                    const struct query_handler *handler);

#endif
