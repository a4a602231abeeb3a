/* A thin layer over SQLite in which the first failure sticks: later calls do nothing, so a caller
 * checks once, with store_check.
 *
 *     sql_run(&sql, "insert into kind values (?, ?)", sql_int(id), sql_text(name));
 *     for (sqlite3_stmt *row = sql_query(&sql, "select name from kind"); sql_next(&sql, row);)
 *         puts(row_text(row, 0));
 *
 * A loop over rows runs to its end, which frees the statement; a failure ends it early. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_SQL_H
#define STACKREEL_ANALYZER_STORE_SQLITE_SQL_H

#include <sqlite3.h>

#include "analyzer/store/store.h"

#define sql_blob(data, size) ((struct sql_value){SQL_BLOB, (int)(size), .bytes = (data)})

struct sql {
    struct store store; /* holds the failure */
    sqlite3 *database;
    struct reel_table cache; /* sql_run's statements, by the address of their text */
};

void sql_close(struct sql *sql);

/* Fails with the last error on the database. */
void sql_explain(struct sql *sql);

/* Fails unless what was read `holds`, which it returns. */
bool sql_expect(struct sql *sql, bool holds);

void sql_script(struct sql *sql, const char *statements);

/* `text` is a literal. Values are the statement's parameters, and must outlive its rows. */
#define sql_run(sql, text, ...) sql_run_with(sql, text, SQL_VALUES(__VA_ARGS__))
#define sql_query(sql, text, ...) sql_query_with(sql, text, SQL_VALUES(__VA_ARGS__))
#define sql_number(sql, ...) sql_first_number(sql, sql_query(sql, __VA_ARGS__))

void sql_run_with(struct sql *sql, const char *text, const struct sql_value *values, size_t count);
sqlite3_stmt *sql_query_with(struct sql *sql, const char *text, const struct sql_value *values,
                             size_t count);
void sql_bind(struct sql *sql, sqlite3_stmt *statement, const struct sql_value *values,
              size_t count);
bool sql_next(struct sql *sql, sqlite3_stmt *row);
int64_t sql_first_number(struct sql *sql, sqlite3_stmt *row); /* 0 without a row */

#define row_int(row, column) ((int64_t)sqlite3_column_int64(row, column))
#define row_real sqlite3_column_double
#define row_is_null(row, column) (sqlite3_column_type(row, column) == SQLITE_NULL)
#define row_int_or(row, column, otherwise)                                                         \
    (row_is_null(row, column) ? (otherwise) : row_int(row, column))
const char *row_text(sqlite3_stmt *row, int column); /* "" for NULL */

/* Inserts rows of numbers, many with each statement. */
struct sql_batch {
    struct sql *sql;
    size_t columns;
    size_t used;
    struct sql_value *values;
    struct sql_value *bound; /* what `many` holds now */
    sqlite3_stmt *one, *many;
};

void sql_batch_begin(struct sql_batch *batch, struct sql *sql, const char *table, size_t columns);
void sql_batch_add_row(struct sql_batch *batch, const struct sql_value *values);
#define sql_batch_add(batch, ...) sql_batch_add_row(batch, (const struct sql_value[]){__VA_ARGS__})
void sql_batch_flush(struct sql_batch *batch);
void sql_batch_end(struct sql_batch *batch); /* flushes; the batch may be zeroed */

/* Makes a temporary table with these ids as its one column, and replaces any of that name. */
void create_id_table(struct sql *sql, const char *table, const char *column,
                     const struct id_set *ids);

#endif
