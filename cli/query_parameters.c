#include "cli/query_parameters.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "analyzer/store/profile.h"
#include "analyzer/store/sql.h"
#include "cli/command.h"
#include "cli/ready_query.h"
#include "common/memory.h"
#include "common/text/suggest.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct parameter {
    const char *name; /* without its colon; "?" if it has none */
    const char *value;
    char *fallback;
};

struct binding {
    sqlite3_stmt *statement;
    const char *path;
    bool is_ready;
    struct parameter *parameters;
    size_t count;
};

/* The length of NAME in NAME=VALUE, else 0. C++'s `operator=` is a value. */
static size_t name_length(const char *word)
{
    size_t length = strspn(word, NAME_CHARACTERS);
    return word[length] == '=' && strncmp(word, "operator=", length + 1) != 0 ? length : 0;
}

static int assign_named(struct binding *binding, const char *word)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)name_length(word), word);
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < binding->count; i++) {
        if (strcmp(binding->parameters[i].name, name) == 0) {
            binding->parameters[i].value = word + name_length(word) + 1;
            return CLI_OK;
        }
        suggestion_consider(&suggestion, binding->parameters[i].name);
    }
    return cli_usage_error("the query has no parameter '%s'%s", name, suggestion_text(&suggestion));
}

/* A ready query's order is that of its comments, which is also what --list shows. */
static struct parameter *first_unset(struct binding *binding)
{
    struct parameter *first = NULL;
    const char *first_mention = NULL;
    for (size_t i = 0; i < binding->count; i++) {
        struct parameter *parameter = &binding->parameters[i];
        if (parameter->value)
            continue;
        if (!binding->is_ready)
            return parameter;
        const char *mention = strstr(sqlite3_sql(binding->statement), parameter->name - 1);
        if (!first || mention < first_mention) {
            first = parameter;
            first_mention = mention;
        }
    }
    return first;
}

static int assign(struct binding *binding, const struct cli_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (name_length(words->items[i]) && assign_named(binding, words->items[i]) != CLI_OK)
            return CLI_USAGE;
    for (size_t i = 0; i < words->count; i++) {
        if (name_length(words->items[i]))
            continue;
        struct parameter *parameter = first_unset(binding);
        if (!parameter)
            return cli_usage_error("unexpected argument '%s'%s", words->items[i],
                                   binding->is_ready ? "" : "; put the SQL in quotes");
        parameter->value = words->items[i];
    }
    return CLI_OK;
}

static bool require_function(const struct binding *binding, const char *name,
                             struct reel_error *error)
{
    struct sql sql = {.database = sqlite3_db_handle(binding->statement), .name = binding->path};
    if (!sql_number(&sql, "select 1 from function where name = ?", sql_text(name))) {
        struct suggestion suggestion = {.typed = name};
        char *longer = NULL; /* the shortest name that holds the typed one, as ns::f(int) does f */
        sqlite3_stmt *row = sql_query(&sql, "select name from function order by length(name)");
        while (sql_next(&sql, row)) {
            suggestion_consider(&suggestion, row_text(row, 0));
            if (!longer && strstr(row_text(row, 0), name))
                longer = must_format("; did you mean '%s'?", row_text(row, 0));
        }
        sql_fail(&sql, ENOENT, "%s has no function '%s'%s", binding->path, name,
                 longer ? longer : suggestion_text(&suggestion));
        free(longer);
    }
    return sql_end(&sql, error);
}

/* What reads as a number is bound as one, or a comparison with a sum would always fail. */
static void bind_text_or_number(sqlite3_stmt *statement, int index, const char *value)
{
    const char *digits = value + (*value == '-');
    bool is_plain = isdigit((unsigned char)digits[0]) && !value[strspn(value, "-.0123456789")] &&
                    (digits[0] != '0' || !isdigit((unsigned char)digits[1]));
    char *integer_end, *real_end;
    errno = 0;
    long long integer = strtoll(value, &integer_end, 10);
    double real = strtod(value, &real_end);
    if (is_plain && !*integer_end && errno == 0)
        sqlite3_bind_int64(statement, index, integer);
    else if (is_plain && !*real_end && *integer_end == '.')
        sqlite3_bind_double(statement, index, real);
    else
        must(sqlite3_bind_text(statement, index, value, -1, SQLITE_TRANSIENT) == SQLITE_OK);
}

/* The type of a ready query's parameter is that of its default: a count, a time or text. */
static int bind_ready(const struct binding *binding, int index, const char *value)
{
    const struct parameter *parameter = &binding->parameters[index - 1];
    const char *expected = NULL;
    int64_t number = 0;
    if (!parameter->fallback || !isdigit((unsigned char)*parameter->fallback)) {
        must(sqlite3_bind_text(binding->statement, index, value, -1, SQLITE_TRANSIENT) ==
             SQLITE_OK);
        return CLI_OK;
    }
    expected = cli_count(parameter->fallback, &number) ? cli_time(value, &number)
                                                       : cli_count(value, &number);
    if (expected)
        return cli_usage_error("%s needs %s, not '%s'", parameter->name, expected, value);
    sqlite3_bind_int64(binding->statement, index, number);
    return CLI_OK;
}

static int bind_one(const struct binding *binding, int index)
{
    const struct parameter *parameter = &binding->parameters[index - 1];
    const char *value = parameter->value ? parameter->value : parameter->fallback;
    struct reel_error error;
    if (binding->is_ready && strcmp(parameter->name, "kind") == 0) {
        char *kind =
            database_kind(sqlite3_db_handle(binding->statement), binding->path, value, &error);
        int status = kind ? bind_ready(binding, index, kind) : cli_fail(&error);
        free(kind);
        return status;
    }
    if (!value && *parameter->name == '?')
        return cli_usage_error("the query needs a value for parameter %d", index);
    if (!value)
        return cli_usage_error("the query needs %s=VALUE", parameter->name);
    if (!binding->is_ready) {
        bind_text_or_number(binding->statement, index, value);
        return CLI_OK;
    }
    if (strcmp(parameter->name, "function") == 0 && !require_function(binding, value, &error))
        return cli_fail(&error);
    return bind_ready(binding, index, value);
}

int bind_query_parameters(sqlite3_stmt *statement, const struct cli_words *words, bool is_ready,
                          const char *path)
{
    size_t count = (size_t)sqlite3_bind_parameter_count(statement);
    struct parameter *parameters = must_alloc(count, sizeof *parameters);
    for (size_t i = 0; i < count; i++) {
        const char *name = sqlite3_bind_parameter_name(statement, (int)i + 1);
        parameters[i].name = name ? name + 1 : "?";
        if (is_ready)
            parameters[i].fallback =
                ready_query_default(sqlite3_sql(statement), parameters[i].name);
    }
    struct binding binding = {statement, path, is_ready, parameters, count};
    int status = assign(&binding, words);
    for (size_t i = 0; i < count; i++) {
        if (status == CLI_OK)
            status = bind_one(&binding, (int)i + 1);
        free(parameters[i].fallback);
    }
    free(parameters);
    return status;
}
