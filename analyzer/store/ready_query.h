/* What a store may ask about a ready query. analyzer.h has the rest. */
#ifndef STACKREEL_ANALYZER_STORE_READY_QUERY_H
#define STACKREEL_ANALYZER_STORE_READY_QUERY_H

#include <stdbool.h>

/* Whether ready_query_find returned this. A user's copy of the same text is not ready. */
bool query_is_ready(const char *sql);
const char *ready_query_file(const char *sql); /* its name in schema/queries; else NULL */

/* Whether a comment makes that its default. So an adapted copy answers as the ready query does. */
bool query_charges_own_code(const char *sql);

#endif
