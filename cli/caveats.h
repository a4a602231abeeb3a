/* Tells the user what a profile lacks. A database that cannot be read gets no warning here: the
 * command fails on it next. */
#ifndef STACKREEL_CLI_CAVEATS_H
#define STACKREEL_CLI_CAVEATS_H

#include <sqlite3.h>

#include "analyzer/stacks/resolver.h"

/* Logs that wrapped, are damaged or are not finished. */
void warn_of_gaps(sqlite3 *database);

/* Every other reason in `losses`, summed over the recordings. */
void warn_of_losses(sqlite3 *database);

void print_symbol_advice(FILE *stream, sqlite3 *database, const struct resolver *resolver);

#endif
