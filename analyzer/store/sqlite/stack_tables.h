/* Writes the tables that describe stacks. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_STACK_TABLES_H
#define STACKREEL_ANALYZER_STORE_SQLITE_STACK_TABLES_H

#include "analyzer/profile/profile.h"
#include "analyzer/stacks/resolver.h"
#include "analyzer/store/sqlite/sql.h"

/* Modules, functions, locations and stacks. The last three also go into the zeroed `stacks`, under
 * the ids that they got; it borrows the resolver's strings. */
void write_stack_tables(struct sql *sql, const struct resolver *resolver, struct profile *stacks);

/* The tables `node`, `path` and `position`, behind the view `stack_frames`. */
void write_call_tree(struct sql *sql, const struct profile *profile);

#endif
