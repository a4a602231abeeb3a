/* What a database holds, for people. */
#ifndef STACKREEL_CLI_OVERVIEW_H
#define STACKREEL_CLI_OVERVIEW_H

#include <stdio.h>

#include "analyzer/store/sql.h"

/* A line for each kind: its samples, its total and how it was sampled. With recording 0, summed
 * over all recordings. */
void print_kinds(FILE *stream, struct sql *sql, int64_t recording_id);

#endif
