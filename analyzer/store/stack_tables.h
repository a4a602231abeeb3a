/* Writes the tables that describe stacks. */
#ifndef STACKREEL_ANALYZER_STORE_STACK_TABLES_H
#define STACKREEL_ANALYZER_STORE_STACK_TABLES_H

#include "analyzer/stacks/resolver.h"
#include "analyzer/store/profile.h"
#include "analyzer/store/sql.h"

/* Modules, functions, locations and stacks. Returns the last three as a profile, under the ids that
 * they got. It has no database, and borrows the resolver's strings. */
struct profile *write_stack_tables(struct sql *sql, const struct resolver *resolver);

/* The tables `node`, `path` and `position`, behind the view `stack_frames`. */
void write_call_tree(struct sql *sql, const struct profile *profile);

#endif
