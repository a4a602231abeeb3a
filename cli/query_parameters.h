/* Binds the words after a query to its parameters. NAME=VALUE sets :NAME, and bare values fill the
 * remaining ones in order. */
#ifndef STACKREEL_CLI_QUERY_PARAMETERS_H
#define STACKREEL_CLI_QUERY_PARAMETERS_H

#include <sqlite3.h>

#include "cli/arguments.h"

/* In a ready query, :kind defaults to the first with samples, it and :function must exist in the
 * database, and a parameter whose default is a number takes only numbers. Prints any error and
 * returns an exit status. */
int bind_query_parameters(sqlite3_stmt *statement, const struct cli_words *words, bool is_ready,
                          const char *path);

#endif
