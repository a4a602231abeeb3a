/* The rows of a SELECT, as they arrive.
 *
 *     for (struct rows *row = rows_query(client, "is", "id, name from t"); rows_next(row);)
 *         puts(rows_text(row, 1));
 *
 * A loop runs to its end, which frees the rows; a failure ends it early. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_ROWS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_ROWS_H

#include "analyzer/store/clickhouse/client.h"

struct rows;

/* `types` are as in row_binary.h, and must be exact. The text is what follows the word SELECT, with
 * no DISTINCT or UNION at its top: a first column is added, which tells a row from an exception. */
struct rows *rows_query(struct client *client, const char *types, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

bool rows_next(struct rows *rows);
void rows_abandon(struct rows *rows); /* to leave a loop early */

/* A NULL is 0, or a NULL text. What these return lasts until the next row. */
bool rows_is_null(const struct rows *rows, size_t column);
int64_t rows_int(const struct rows *rows, size_t column);
double rows_real(const struct rows *rows, size_t column);
const char *rows_text(struct rows *rows, size_t column);
struct cursor rows_bytes(const struct rows *rows, size_t column); /* of a String with any bytes */

/* Steps the arrays from the first column to the last to their next items, which the functions above
 * then return. False if there are no more. */
bool rows_next_item(struct rows *rows, size_t first, size_t last);

/* The first column of the first row, or 0. It runs the loop. */
int64_t rows_first_int(struct rows *rows);

#endif
