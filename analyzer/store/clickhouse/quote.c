#include "analyzer/store/clickhouse/quote.h"

#include <inttypes.h>
#include <string.h>

#include "common/memory.h"

static void put_quoted(FILE *statement, char quote, const uint8_t *bytes, size_t size)
{
    putc(quote, statement);
    for (size_t i = 0; i < size; i++)
        if (bytes[i] < ' ' || bytes[i] > '~' || strchr("\\'`", bytes[i]))
            fprintf(statement, "\\x%02X", bytes[i]);
        else
            putc(bytes[i], statement);
    putc(quote, statement);
}

void put_literal(FILE *statement, const char *text)
{
    put_quoted(statement, '\'', (const uint8_t *)text, strlen(text));
}

void put_identifier(FILE *statement, const char *name)
{
    put_quoted(statement, '`', (const uint8_t *)name, strlen(name));
}

/* A negative number has parentheses, or after a minus it would begin a comment. */
void put_value(FILE *statement, struct sql_value value)
{
    if (value.type == SQL_INTEGER)
        fprintf(statement, value.integer < 0 ? "(%" PRId64 ")" : "%" PRId64, value.integer);
    else if (value.type == SQL_REAL)
        fprintf(statement, "(%.17e)", value.real);
    else if (value.type == SQL_NULL || !value.bytes)
        fputs("NULL", statement);
    else if (value.type == SQL_TEXT)
        put_literal(statement, value.bytes);
    else
        put_quoted(statement, '\'', value.bytes, (size_t)value.size);
}

char *quote_literal(const char *text)
{
    struct text_stream quoted;
    put_literal(text_stream_open(&quoted), text);
    return text_stream_close(&quoted);
}

char *quote_identifier(const char *name)
{
    struct text_stream quoted;
    put_identifier(text_stream_open(&quoted), name);
    return text_stream_close(&quoted);
}
