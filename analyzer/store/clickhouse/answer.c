/* It comes as tab-separated text: of the formats that give the types, that is the one that old
 * servers have and that keeps every byte. */
#include "analyzer/store/clickhouse/answer.h"

#include <math.h>

#include "common/memory.h"
#include "common/text/strings.h"

/* Into `line`; false at the end. */
static bool read_line(struct answer *answer)
{
    for (size_t searched = 0;;) {
        struct cursor bytes = response_bytes(answer->response);
        size_t size = cursor_left(&bytes);
        const uint8_t *end = size ? memchr(bytes.at + searched, '\n', size - searched) : NULL;
        if (end) {
            size = (size_t)(end - bytes.at);
            free(answer->line);
            answer->line = memcpy(must_alloc(size + 1, 1), bytes.at, size);
            response_take(answer->response, size + 1);
            return true;
        }
        searched = size;
        if (!response_wait(answer->response)) {
            if (size)
                response_reject(answer->response);
            return false;
        }
    }
}

/* In place. A C string cannot hold a zero byte, so that stays as it is written. */
static const char *unescape(char *field)
{
    static const char letters[] = "bfrnt", characters[] = "\b\f\r\n\t";
    char *out = field;
    for (const char *at = field; *at; at++) {
        bool is_escape = *at == '\\' && at[1] && at[1] != '0';
        const char *letter = is_escape ? strchr(letters, *++at) : NULL;
        *out++ = *(letter ? &characters[letter - letters] : at);
    }
    *out = '\0';
    return field;
}

static size_t count_fields(const char *line)
{
    size_t count = 1;
    for (; (line = strchr(line, '\t')); line++)
        count++;
    return count;
}

static enum column_type type_named(const char *name)
{
    while (has_prefix(name, "Nullable(") || has_prefix(name, "LowCardinality("))
        name = strchr(name, '(') + 1;
    if (has_prefix(name, "UInt") || (has_prefix(name, "Int") && !has_prefix(name, "Interval")))
        return COLUMN_INTEGER;
    if (has_prefix(name, "Float") || has_prefix(name, "Decimal"))
        return COLUMN_REAL;
    bool is_compound =
        has_prefix(name, "Array(") || has_prefix(name, "Tuple(") || has_prefix(name, "Map(");
    return is_compound ? COLUMN_COMPOUND : COLUMN_TEXT;
}

static void read_header(struct answer *answer)
{
    if (read_line(answer))
        answer->header = must_copy_text(answer->line);
    if (!answer->header || !read_line(answer) ||
        count_fields(answer->line) != count_fields(answer->header)) {
        response_reject(answer->response);
        return;
    }
    answer->count = count_fields(answer->header);
    answer->names = must_alloc(answer->count, sizeof *answer->names);
    answer->types = must_alloc(answer->count, sizeof *answer->types);
    answer->cells = must_alloc(answer->count, sizeof *answer->cells);
    char *names = answer->header, *types = answer->line;
    for (size_t i = 0; names && types; i++) {
        answer->names[i] = unescape(strsep(&names, "\t"));
        answer->types[i] = type_named(strsep(&types, "\t"));
    }
}

/* The server holds the rows back until it has all, so that a late failure is not taken for one. */
void answer_open(struct answer *answer, struct client *client, struct statement statement)
{
    *answer = (struct answer){
        .client = client,
        .text = must_format("%s\nformat TabSeparatedWithNamesAndTypes", statement.text),
        .settings = must_format("wait_end_of_query=1%s%s", statement.settings ? "&" : "",
                                statement.settings ?: ""),
        .statement = statement,
    };
    answer->statement.text = answer->text;
    answer->statement.settings = answer->settings;
    answer->response = response_open(client, &answer->statement);
    read_header(answer);
}

static struct cell cell_of(char *field, enum column_type type)
{
    if (strcmp(field, "\\N") == 0)
        return (struct cell){0};
    if (type == COLUMN_TEXT)
        return (struct cell){unescape(field), false};
    char *end;
    bool is_finite = isfinite(strtod(field, &end));
    return (struct cell){field, type != COLUMN_COMPOUND && is_finite && *field && !*end};
}

bool answer_next(struct answer *answer)
{
    do { /* an empty line comes before the row of WITH TOTALS */
        if (answer->client->store.failed || !read_line(answer))
            return false;
    } while (!*answer->line && (answer->count > 1 || answer->types[0] != COLUMN_TEXT));
    if (count_fields(answer->line) != answer->count) {
        response_reject(answer->response);
        return false;
    }
    char *fields = answer->line;
    for (size_t i = 0; fields; i++)
        answer->cells[i] = cell_of(strsep(&fields, "\t"), answer->types[i]);
    return true;
}

struct sql_value answer_value(const struct answer *answer, size_t column)
{
    struct cell cell = answer->cells[column];
    if (!cell.is_number)
        return sql_text(answer->types[column] == COLUMN_TEXT ? cell.text : NULL);
    return answer->types[column] == COLUMN_INTEGER ? sql_int(strtoll(cell.text, NULL, 10))
                                                   : sql_real(strtod(cell.text, NULL));
}

void answer_close(struct answer *answer)
{
    response_close(answer->response);
    free(answer->names);
    free(answer->types);
    free(answer->cells);
    free(answer->text);
    free(answer->settings);
    free(answer->header);
    free(answer->line);
}
