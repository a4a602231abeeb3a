/* Runs a user's statement on the server, which is told to refuse anything but reading. */
#include <errno.h>

#include "analyzer/store/clickhouse/answer.h"
#include "analyzer/store/clickhouse/filtered_views.h"
#include "analyzer/store/clickhouse/quote.h"
#include "analyzer/store/ready_query.h"
#include "analyzer/store/sql_token.h"

/* From the server's ErrorCodes.cpp. */
enum {
    READONLY = 164,
};

static struct sql_token first_word(const char *sql)
{
    struct sql_token token = sql_first_token(sql);
    return token.type == TOKEN_SPACE ? sql_token_after(token) : token;
}

/* Where the statement ends, before any semicolon. */
static const char *check_statement(struct store *store, const char *sql)
{
    struct sql_token token = first_word(sql);
    if (!token.size || sql_token_is(token, ";"))
        store_fail(store, EINVAL, "bad SQL: there is no statement");
    for (; token.size && !sql_token_is(token, ";"); token = sql_token_after(token)) {
        struct sql_token next = sql_token_after(token), after = sql_token_after(next);
        if (sql_token_is(token, "format") && next.type == TOKEN_WORD &&
            !sql_token_is(next, "desc") && !sql_token_is(next, "asc") &&
            (!after.size || sql_token_is(after, ";")))
            store_fail(store, EINVAL, "bad SQL: choose the format with --format");
    }
    const char *end = token.text;
    while (sql_token_is(token, ";"))
        token = sql_token_after(token);
    if (token.size)
        store_fail(store, EINVAL, "bad SQL: give one statement at a time");
    return end;
}

static uint32_t parameter_number(struct interner *names, struct sql_token token)
{
    char *name = sql_token_name(token);
    uint32_t number = intern_text(names, name, NULL);
    free(name);
    return number;
}

/* With literals in place of the parameters; from malloc. NULL if the handler gives up. */
static char *bind_parameters(const char *sql, const char *end, const struct query_handler *handler,
                             struct interner *known)
{
    for (struct sql_token token = sql_first_token(sql); token.text < end; sql_next_token(&token))
        if (token.type == TOKEN_PARAMETER)
            parameter_number(known, token);
    size_t count = known->entries.count;
    const char **names = must_alloc(count, sizeof *names);
    struct sql_value *values = must_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        names[i] = known->entries.items[i].data;
    struct text_stream bound = {0};
    if (handler->bind(handler->argument, names, values, count)) {
        FILE *out = text_stream_open(&bound);
        for (struct sql_token token = sql_first_token(sql); token.text < end;
             sql_next_token(&token))
            if (token.type == TOKEN_PARAMETER)
                put_value(out, values[parameter_number(known, token)]);
            else
                fwrite(token.text, 1, token.size, out);
        text_stream_close(&bound);
    }
    free(names);
    free(values);
    return bound.text;
}

/* A user who is read-only already may not set that again. */
static const char *read_only_setting(struct client *client)
{
    struct rows *row =
        rows_query(client, "i", "toInt64(value) from system.settings where name = 'readonly'");
    return rows_first_int(row) ? "" : "readonly=1&";
}

static void hand_over_rows(struct client *client, struct statement statement,
                           const struct query_handler *handler)
{
    struct answer answer;
    answer_open(&answer, client, statement);
    if (!client->store.failed)
        handler->begin(handler->argument, answer.names, answer.count);
    while (answer_next(&answer) && handler->row(handler->argument, answer.cells))
        continue;
    answer_close(&answer);
}

static bool selects(const char *sql)
{
    struct sql_token verb = first_word(sql);
    return sql_token_is(verb, "(") || sql_token_is(verb, "select") || sql_token_is(verb, "with") ||
           sql_token_is(verb, "explain");
}

/* No filter bears on these. */
static bool asks_about_tables(const char *sql)
{
    struct sql_token verb = first_word(sql);
    return sql_token_is(verb, "show") || sql_token_is(verb, "desc") ||
           sql_token_is(verb, "describe") || sql_token_is(verb, "exists");
}

static void run_statement(const struct profile *profile, const char *sql,
                          const struct filter *filter, const struct query_handler *handler)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct client *client = &database->client;
    char *filtered = selects(sql) ? filter_views(profile, filter, sql) : NULL;
    /* In another database, a relation that was not found and filtered is an error. */
    struct statement statement = {filtered ?: sql,
                                  sql_format(database, "%sdatabase=%s", read_only_setting(client),
                                             filtered ? "system" : client->address.database),
                                  .without_database = true};
    hand_over_rows(client, statement, handler);
    if (client->exception_code == READONLY) {
        struct reel_error cause = client->store.error;
        reel_error_set(&client->store.error, EPERM, "query is read-only: %s", cause.message);
    }
    free(filtered);
}

void clickhouse_query(const struct profile *profile, const char *sql, const struct filter *filter,
                      const struct query_handler *handler)
{
    static const struct filter everything;
    struct store *store = profile->store;
    filter = filter ?: &everything;
    if (query_is_ready(sql)) {
        run_ready_query(profile, sql, filter, handler);
        return;
    }
    const char *end = check_statement(store, sql);
    /* In a statement that writes, the server would take the added FORMAT for a syntax error. */
    if (!selects(sql) && !asks_about_tables(sql))
        store_fail(store, EPERM, "query is read-only, and this statement is no SELECT");
    struct interner names = {0};
    char *bound = store->failed ? NULL : bind_parameters(sql, end, handler, &names);
    if (bound)
        run_statement(profile, bound, filter, handler);
    free(bound);
    interner_deinit(&names);
}
