/* What the files of the SQLite store share. The functions are those of struct store_type. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_DATABASE_H
#define STACKREEL_ANALYZER_STORE_SQLITE_DATABASE_H

#include "analyzer/store/sqlite/events.h"
#include "analyzer/store/sqlite/totals.h"

enum {
    DATABASE_APPLICATION_ID = 0x5265656c, /* "Reel" */
    DATABASE_VERSION = 1, /* stays while tables only grow, so that earlier releases can read them */
};

struct database {
    struct sql sql;
    struct context_table contexts;
    struct event_writer events;       /* this and the rest serve writing */
    REEL_ARRAY(struct totals) totals; /* by kind id */
    FILE *copy;                       /* a pipe or a device, which gets the finished database */
};

static inline struct database *database_of(struct store *store)
{
    return (struct database *)store;
}

/* write.c */
void database_begin(struct database *database);
void database_add_row(struct store *store, enum row_type type, const struct sql_value *values,
                      size_t count);
void database_add_event(struct store *store, const struct event_row *event, int64_t last_ns);
void database_add_total(struct store *store, uint32_t kind_id, struct tally_key key,
                        const struct amount *amount);
void database_add_peak(struct store *store, const struct kind *kind, int64_t time_ns,
                       block_visitor *visit, void *argument);
void database_finish(struct store *store, const struct resolver *resolver);

/* load.c */
void database_load_summary(struct profile *profile);
void database_load_stacks(struct profile *profile);
void database_list_names(const struct profile *profile, enum name_list list, name_visitor *visit,
                         void *argument);
bool database_has_function(const struct profile *profile, const char *name);
void database_sum_endings(const struct profile *profile, const struct kind *kind,
                          struct ending_shares *shares);

/* select.c, timeline.c and query.c */
void database_select(const struct profile *profile, const struct criteria *criteria,
                     struct tally *tally);
void database_fill_timeline(const struct profile *profile, struct timeline *timeline);
void database_query(const struct profile *profile, const char *text,
                    const struct query_handler *handler);

#endif
