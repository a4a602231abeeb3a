/* The ready queries of schema/queries. Each file opens with comments:
 *
 *     -- What it answers, in one line.
 *     -- :function        a required parameter, and what it means
 *     -- :limit = 20      one with a default */
#ifndef STACKREEL_CLI_READY_QUERY_H
#define STACKREEL_CLI_READY_QUERY_H

#include <stdio.h>

#include "common/error.h"

/* The query's text. Hyphens and underscores in a name are alike. */
const char *ready_query_find(const char *name, struct reel_error *error);

/* The default that the comments of `sql` give for a parameter, from malloc; or NULL. */
char *ready_query_default(const char *sql, const char *parameter);

void ready_query_list(FILE *stream);

#endif
