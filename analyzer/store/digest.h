/* Lets another store answer a ready query with its one text, which is SQLite's. A digest is a
 * temporary database with a profile's recordings and stacks but no events. The store's engine sums
 * those, and its sums take the place of the parts of the query that would read them.
 *
 * The functions are due in this order. After a failure they do nothing; digest_close reports it. */
#ifndef STACKREEL_ANALYZER_STORE_DIGEST_H
#define STACKREEL_ANALYZER_STORE_DIGEST_H

#include "analyzer/store/store.h"

struct digest;

/* Has the handler bind the parameters, after which the filter may be read. NULL if it gives up. */
struct digest *digest_open(const struct profile *profile, const char *sql,
                           const struct query_handler *handler);

/* NULL if the query has no such parameter. */
struct sql_value digest_parameter(const struct digest *digest, const char *name);

/* Whether the query needs this table of schema/tables.sql. */
bool digest_reads(const struct digest *digest, const char *table);

/* The profile has its stacks loaded. */
void digest_add_stacks(struct digest *digest, const struct profile *stacks);

/* Both begin the rows for digest_add_row; `columns` is a list with commas. The first fills a table
 * of schema/tables.sql, in which the kind that the query is about has the id 0. It is due before
 * digest_apply. The second is due after that, and replaces a relation or a part of the query's
 * WITH. */
void digest_fill(struct digest *digest, const char *table, const char *columns);
void digest_replace(struct digest *digest, const char *name, const char *columns);
void digest_add_row(struct digest *digest, const struct sql_value *values, size_t count);

/* Applies the filter to frames, phases and the recordings' lengths. For a level under a limit of
 * time, `lives` has each recording's level_window. */
void digest_apply(struct digest *digest, const struct filter *filter, const struct window *lives);

/* Runs a SELECT that may use the query's parameters and the parts of its WITH. */
typedef void digest_visitor(void *argument, const struct sql_value *values, size_t count);
void digest_select(struct digest *digest, const char *select, digest_visitor *visit,
                   void *argument);

/* Gives the handler the answer unless either store has failed, and frees the digest. A failure is
 * left in the profile's store. */
void digest_close(struct digest *digest);

#endif
