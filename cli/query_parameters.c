#include "cli/query_parameters.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/source.h"
#include "common/memory.h"
#include "common/text/suggest.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct parameter {
    const char *name; /* without its colon; "?" if it has none */
    const char *value;
    char *fallback;
};

/* The length of NAME in NAME=VALUE, else 0. C++'s `operator=` is a value. */
static size_t name_length(const char *word)
{
    size_t length = strspn(word, NAME_CHARACTERS);
    return word[length] == '=' && strncmp(word, "operator=", length + 1) != 0 ? length : 0;
}

static int assign_named(struct query_parameters *parameters, const char *word)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)name_length(word), word);
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < parameters->count; i++) {
        if (strcmp(parameters->items[i].name, name) == 0) {
            cli_replace_value(name, word + name_length(word) + 1, &parameters->items[i].value);
            return CLI_OK;
        }
        suggestion_consider(&suggestion, parameters->items[i].name);
    }
    return cli_usage_error("the query has no parameter '%s'%s", name, suggestion.text);
}

/* A ready query's order is that of its comments, which is also what --list shows. */
static struct parameter *first_unset(struct query_parameters *parameters)
{
    struct parameter *first = NULL;
    const char *first_mention = NULL;
    for (size_t i = 0; i < parameters->count; i++) {
        struct parameter *parameter = &parameters->items[i];
        if (parameter->value || (!parameters->is_ready && parameter->fallback))
            continue;
        if (!parameters->is_ready)
            return parameter;
        char *spelled = must_format(":%s", parameter->name);
        const char *mention = strstr(parameters->sql, spelled);
        free(spelled);
        if (!first || mention < first_mention) {
            first = parameter;
            first_mention = mention;
        }
    }
    return first;
}

static int assign(struct query_parameters *parameters)
{
    const struct strings *words = &parameters->words;
    for (size_t i = 0; i < words->count; i++)
        if (name_length(words->items[i]) && assign_named(parameters, words->items[i]) != CLI_OK)
            return CLI_USAGE;
    for (size_t i = 0; i < words->count; i++) {
        if (name_length(words->items[i]))
            continue;
        struct parameter *parameter = first_unset(parameters);
        if (!parameter)
            return cli_usage_error("unexpected argument '%s'%s", words->items[i],
                                   parameters->is_ready ? "" : "; put the SQL in quotes");
        parameter->value = words->items[i];
    }
    return CLI_OK;
}

/* What reads as a number is bound as one, or a comparison with a sum would always fail. */
static struct sql_value text_or_number(const char *value)
{
    const char *digits = value + (*value == '-');
    bool is_plain = isdigit((unsigned char)digits[0]) && !value[strspn(value, "-.0123456789")] &&
                    (digits[0] != '0' || !isdigit((unsigned char)digits[1]));
    char *integer_end, *real_end;
    errno = 0;
    long long integer = strtoll(value, &integer_end, 10);
    double real = strtod(value, &real_end);
    if (is_plain && !*integer_end && errno == 0)
        return sql_int(integer);
    return is_plain && !*real_end && *integer_end == '.' ? sql_real(real) : sql_text(value);
}

/* The type of a ready query's parameter is that of its default: a count, a time or text. */
static int bind_ready(const struct parameter *parameter, const char *value, struct sql_value *bound)
{
    *bound = sql_text(value);
    if (!parameter->fallback || !isdigit((unsigned char)*parameter->fallback))
        return CLI_OK;
    int64_t number = 0;
    bool is_time = cli_count(parameter->fallback, &number);
    const char *expected = is_time ? cli_time(value, &number) : cli_count(value, &number);
    if (is_time)
        cli_check_time_unit(parameter->name, value, 0);
    *bound = sql_int(number);
    return expected ? cli_usage_error("%s needs %s, not '%s'", parameter->name, expected, value)
                    : CLI_OK;
}

static int bind_kind(struct query_parameters *parameters, const char *name, struct sql_value *bound)
{
    struct reel_error error;
    struct filter *filter = &parameters->filter;
    const struct kind *kind = parameters->kind = profile_kind(parameters->profile, name, &error);
    if (!kind)
        return cli_fail(&error);
    enum idle_choice given = filter->idle;
    filter_set_idle_apart(filter, kind);
    parameters->sets_idle_apart = given == IDLE_UNSAID && filter->idle == IDLE_WITHOUT;
    *bound = sql_text(kind->name);
    return CLI_OK;
}

/* For a query of memory_blocks. One about the heap has no single kind. */
static int bind_memory_kind(struct query_parameters *parameters, const char *name,
                            struct sql_value *bound)
{
    struct reel_error error;
    const struct kind *mapped = profile_mapped_kind(parameters->profile, name);
    if (name && !mapped && !ready_query_accepts(parameters->sql, "kind", name, &error))
        return cli_usage_error("%s", error.message);
    if (name && !mapped && strcmp(name, "inuse") != 0) {
        reel_error_set(&error, ENOENT, "no mappings were recorded; " NEEDS_LIBRARY("mmap"));
        return cli_fail(&error);
    }
    parameters->kind = mapped;
    *bound = sql_text(mapped ? mapped->name : "inuse");
    return CLI_OK;
}

/* NULL leaves the choice to the query. */
static int bind_span(const struct query_parameters *parameters, const char *name,
                     struct sql_value *bound)
{
    struct reel_error error;
    if (name && !profile_check_filter(parameters->profile, &(struct filter){.span = name}, &error))
        return cli_fail(&error);
    *bound = sql_text(name ? name : parameters->filter.span);
    return CLI_OK;
}

static int bind_percentile(const char *value, struct sql_value *bound)
{
    struct filter parsed = {0};
    char *spelled = must_format("p%s", value + (*value == 'p'));
    bool is_bad = cli_filter_slower_than(spelled, &parsed);
    free(spelled);
    *bound = sql_real(parsed.slower_than.percentile);
    return is_bad ? cli_usage_error("percentile needs a number between 0 and 100, not '%s'", value)
                  : CLI_OK;
}

/* NULL leaves the limit to the percentile. */
static int bind_slower_than(const char *value, struct sql_value *bound)
{
    *bound = sql_text(NULL);
    return value ? bind_ready(&(struct parameter){"slower_than", .fallback = (char[]){"0ns"}},
                              value, bound)
                 : CLI_OK;
}

static int bind_points(const char *value, struct sql_value *bound)
{
    *bound = text_or_number(value);
    return bound->type == SQL_TEXT || *value == '-'
               ? cli_usage_error("points needs a number, such as 0.5, not '%s'", value)
               : CLI_OK;
}

static int bind_function(struct query_parameters *parameters, const char *name,
                         struct sql_value *bound)
{
    struct reel_error error;
    if (!profile_require_function(parameters->profile, name, &error) &&
        !(name = parameters->whole_name = profile_whole_name(parameters->profile, name)))
        return cli_fail(&error);
    *bound = sql_text(name);
    return CLI_OK;
}

static bool is_named(const struct parameter *parameter, const char *name)
{
    return strcmp(parameter->name, name) == 0;
}

/* Not if it names another span than --span: it is then about those inside the filter's. */
static bool is_about_filters_span(const struct query_parameters *parameters)
{
    for (size_t i = 0; parameters->filter.span && i < parameters->count; i++) {
        const struct parameter *parameter = &parameters->items[i];
        if (is_named(parameter, "span"))
            return !parameter->value || strcmp(parameter->value, parameters->filter.span) == 0;
    }
    return false;
}

/* To compare slow spans with the others, a query needs both. */
static void take_spans_from_filter(struct query_parameters *parameters, struct sql_value *values)
{
    struct slowness limit = parameters->filter.slower_than;
    for (size_t i = 0; i < parameters->count; i++) {
        const struct parameter *parameter = &parameters->items[i];
        if (is_named(parameter, "percentile") && limit.percentile > 0)
            values[i] = sql_real(limit.percentile);
        if (is_named(parameter, "slower_than") && limit.is_given)
            values[i] = limit.percentile > 0 ? sql_text(NULL) : sql_int(limit.ns);
    }
    parameters->filter.slower_than = (struct slowness){0};
    parameters->filter.span = NULL;
}

static int bind_one(struct query_parameters *parameters, size_t index, struct sql_value *bound)
{
    const struct parameter *parameter = &parameters->items[index];
    const char *value = parameter->value ? parameter->value : parameter->fallback;
    struct reel_error error;
    if (parameters->is_ready && is_named(parameter, "kind") &&
        ready_query_follows_blocks(parameters->sql))
        return bind_memory_kind(parameters, parameter->value, bound);
    if (parameters->is_ready && is_named(parameter, "kind"))
        return bind_kind(parameters, value, bound);
    if (parameters->is_ready && is_named(parameter, "span"))
        return bind_span(parameters, value, bound);
    if (parameters->is_ready && is_named(parameter, "percentile") && value)
        return bind_percentile(value, bound);
    if (parameters->is_ready && is_named(parameter, "slower_than"))
        return bind_slower_than(value, bound);
    if (!value && *parameter->name == '?')
        return cli_usage_error("the query needs a value for parameter %zu", index + 1);
    if (!value)
        return cli_usage_error("the query needs %s=VALUE", parameter->name);
    if (!parameters->is_ready) {
        *bound = text_or_number(value);
        return CLI_OK;
    }
    if (is_named(parameter, "function"))
        return bind_function(parameters, value, bound);
    if (is_named(parameter, "points"))
        return bind_points(value, bound);
    if (is_named(parameter, "tag") && parameter->value &&
        !profile_require_tag_key(parameters->profile, value, &error))
        return cli_fail(&error);
    if (parameter->value && !ready_query_accepts(parameters->sql, parameter->name, value, &error))
        return cli_usage_error("%s", error.message);
    return bind_ready(parameter, value, bound);
}

int query_parameters_bind(struct query_parameters *parameters, const char *const *names,
                          struct sql_value *values, size_t count)
{
    parameters->items = must_alloc(count, sizeof *parameters->items);
    parameters->count = count;
    for (size_t i = 0; i < count; i++) {
        parameters->items[i].name = names[i];
        /* Scripts run the SQL of --show, and do not know of choices that it has gained since. */
        if (parameters->is_ready || ready_query_choices(parameters->sql, names[i]))
            parameters->items[i].fallback = ready_query_default(parameters->sql, names[i]);
    }
    int status = assign(parameters);
    for (size_t i = 0; status == CLI_OK && i < count; i++)
        status = bind_one(parameters, i, &values[i]);
    if (parameters->is_ready && is_about_filters_span(parameters))
        take_spans_from_filter(parameters, values);
    return status;
}

void query_parameters_deinit(struct query_parameters *parameters)
{
    for (size_t i = 0; i < parameters->count; i++)
        free(parameters->items[i].fallback);
    free(parameters->items);
    free(parameters->whole_name);
}
