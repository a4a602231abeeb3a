/* Opening and creating database files. Close what these return with sqlite3_close. */
#ifndef STACKREEL_ANALYZER_STORE_DATABASE_H
#define STACKREEL_ANALYZER_STORE_DATABASE_H

#include <sqlite3.h>
#include <stddef.h>

#include "common/error.h"

enum {
    DATABASE_APPLICATION_ID = 0x5265656c, /* "Reel" */
    DATABASE_VERSION = 1,
};

/* Whether a file that starts with these bytes is an SQLite database, ours or not. */
bool database_is_sqlite(const void *start, size_t size);

/* Read-only. Refuses another program's database, and one from a newer release. */
sqlite3 *database_open(const char *path, struct reel_error *error);

/* An empty database in an open, empty file, which needs no name. With -1, in memory, and in a
 * temporary file once it is large. */
sqlite3 *database_create(int file, const char *name, struct reel_error *error);

/* Words the last failure on a database. */
void database_explain(sqlite3 *database, const char *name, struct reel_error *error);

#endif
