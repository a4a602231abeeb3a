/* The steps of database_query, which a digest takes too. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_QUERY_H
#define STACKREEL_ANALYZER_STORE_SQLITE_QUERY_H

#include "analyzer/store/sqlite/shadows.h"

/* Makes the connection read-only, and sets an authorizer that notes in `needs` what is read. */
sqlite3_stmt *query_prepare(struct sql *sql, const char *text, struct shadow_needs *needs);

/* From malloc; NULL if the caller gives up. A ready query with a :kind reads no other's totals. */
struct sql_value *query_ask_for_values(sqlite3_stmt *statement, const struct query_handler *handler,
                                       struct shadow_needs *needs);

/* Whether costs go to the program's own code. */
bool query_charges(const struct profile *profile, const char *text);

/* The kind of this name if it is a level of blocks; else NULL. */
const struct kind *query_level(const struct profile *profile, const char *name);

/* Runs a statement that has its values, unless the store has failed. */
void query_answer(struct sql *sql, sqlite3_stmt *statement, const struct query_handler *handler);

#endif
