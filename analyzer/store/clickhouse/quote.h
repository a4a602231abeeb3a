/* The one way for a name or a value to enter a statement, since old servers have no parameters. The
 * result is ASCII, whatever bytes the text has. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_QUOTE_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_QUOTE_H

#include <stdio.h>

#include "analyzer/model.h"

void put_literal(FILE *statement, const char *text);
void put_identifier(FILE *statement, const char *name);
void put_value(FILE *statement, struct sql_value value);

/* The same, from malloc. */
char *quote_literal(const char *text);
char *quote_identifier(const char *name);

#endif
