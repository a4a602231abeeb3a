/* The ready queries of schema/queries. Each file opens with comments:
 *
 *     -- What it answers, in one line.
 *     -- :function        a required parameter, and what it means
 *     -- :limit = 20      one with a default
 *     -- :way = a         one of a, b, c
 *     -- --charge own     it names a culprit, so that is its default */
#include "analyzer/store/ready_query.h"

#include <errno.h>
#include <string.h>

#include "analyzer/analyzer.h"
#include "analyzer/embedded.h"
#include "common/memory.h"
#include "common/text/strings.h"
#include "common/text/suggest.h"

#define FOLDER "schema/queries/"
#define PARAMETER_LINE "\n-- :"
#define CHARGE_LINE "\n-- --charge own"

struct query_name {
    char text[64]; /* empty for a file that is no query */
};

static struct query_name name_of(const struct embedded_file *file)
{
    struct query_name name = {{0}};
    if (has_prefix(file->path, FOLDER)) {
        const char *start = file->path + strlen(FOLDER);
        snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(start, "."), start);
    }
    return name;
}

const char *ready_query_find(const char *name, struct reel_error *error)
{
    struct query_name wanted;
    snprintf(wanted.text, sizeof wanted.text, "%s", name);
    for (char *underscore; (underscore = strchr(wanted.text, '_'));)
        *underscore = '-';
    struct suggestion suggestion = {.typed = wanted.text};
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        struct query_name known = name_of(file);
        if (!*known.text)
            continue;
        if (strcmp(known.text, wanted.text) == 0)
            return file->text;
        suggestion_consider(&suggestion, known.text);
    }
    const char *hint = suggestion.text;
    reel_error_set(error, ENOENT, "'%s' is neither SQL nor a ready query%s", name,
                   *hint ? hint : "; 'stackreel query --list' shows those");
    return NULL;
}

const char *ready_query_file(const char *sql)
{
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (file->text == sql)
            return last_component(file->path);
    return NULL;
}

bool query_is_ready(const char *sql)
{
    return ready_query_file(sql) != NULL;
}

bool query_charges_own_code(const char *sql)
{
    return strstr(sql, CHARGE_LINE) != NULL;
}

char *ready_query_default(const char *sql, const char *parameter)
{
    char *lead = must_format(PARAMETER_LINE "%s = ", parameter);
    const char *value = strstr(sql, lead);
    if (value)
        value += strlen(lead);
    free(lead);
    return value ? must_format("%.*s", (int)strcspn(value, " \n"), value) : NULL;
}

const char *ready_query_choices(const char *sql, const char *parameter)
{
    static const char lead[] = " one of ";
    char *start = must_format(PARAMETER_LINE "%s ", parameter);
    const char *line = strstr(sql, start), *list = line ? strstr(line, lead) : NULL;
    free(start);
    return list && list < strchrnul(line + 1, '\n') ? list + strlen(lead) : NULL;
}

bool ready_query_accepts(const char *sql, const char *parameter, const char *value,
                         struct reel_error *error)
{
    const char *list = ready_query_choices(sql, parameter);
    if (!list)
        return true;
    const char *end = strchrnul(list, '\n');
    for (const char *at = list; at < end; at += strcspn(at, " \n") + 1)
        if (strcspn(at, ",\n") == strlen(value) && has_prefix(at, value))
            return true;
    return reel_fail(error, EINVAL, "%s needs one of %.*s, not '%s'", parameter, (int)(end - list),
                     list, value);
}

void ready_query_list(FILE *stream)
{
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        struct query_name name = name_of(file);
        if (!*name.text)
            continue;
        const char *line = file->text + strlen("-- ");
        fprintf(stream, "%-14s %.*s\n", name.text, (int)strcspn(line, "\n"), line);
        while ((line = strstr(line, PARAMETER_LINE))) {
            line += strlen(PARAMETER_LINE);
            fprintf(stream, "%17s%.*s\n", "", (int)strcspn(line, "\n"), line);
        }
        if (query_charges_own_code(file->text))
            fprintf(stream, "%17s--charge own     by default\n", "");
    }
}
