/* The answer to a SELECT whose columns are not known beforehand.
 *
 *     struct answer answer;
 *     for (answer_open(&answer, client, statement); answer_next(&answer);)
 *         puts(answer.cells[0].text);
 *     answer_close(&answer); */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_ANSWER_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_ANSWER_H

#include "analyzer/store/clickhouse/client.h"

struct answer {
    size_t count;       /* of columns; 0 after a failure to open */
    const char **names; /* theirs */
    struct cell *cells; /* of this row; an array or a tuple is a text, as the server writes it */

    struct client *client; /* this and the rest are private */
    struct response *response;
    char *text, *settings, *header, *line;
    struct statement statement;
    enum column_type {
        COLUMN_TEXT,
        COLUMN_INTEGER,
        COLUMN_REAL,
        COLUMN_COMPOUND,
    } * types;
};

/* `statement` has no FORMAT and no semicolon. */
void answer_open(struct answer *answer, struct client *client, struct statement statement);
bool answer_next(struct answer *answer);
struct sql_value answer_value(const struct answer *answer, size_t column);
void answer_close(struct answer *answer);

#endif
