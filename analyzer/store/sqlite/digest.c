#include "analyzer/store/digest.h"

#include <errno.h>

#include "analyzer/store/sql_token.h"
#include "analyzer/store/sqlite/event_filter.h"
#include "analyzer/store/sqlite/query.h"
#include "common/memory.h"

struct digest {
    struct store *source;
    struct profile profile; /* a shallow copy, but for its store */
    struct sql *sql;
    const struct query_handler *handler;
    char *text; /* the query, with the parts that have been replaced */
    struct shadow_needs needs;
    struct interner tables;  /* that it read at first */
    sqlite3_stmt *original;  /* it names the parameters */
    struct sql_value *bound; /* their values */
    sqlite3_stmt *insert;
};

static void discard(struct digest *digest)
{
    if (digest->sql->store.failed)
        store_fail(digest->source, digest->sql->store.error.code, "%s",
                   digest->sql->store.error.message);
    sqlite3_finalize(digest->insert);
    sqlite3_finalize(digest->original);
    sqlite_store.close(&digest->sql->store);
    interner_deinit(&digest->tables);
    free(digest->bound);
    free(digest->text);
    free(digest);
}

/* Notes the tables that it reads, and leaves the database open to writing. */
static sqlite3_stmt *prepare(struct digest *digest, const char *text, struct shadow_needs *needs)
{
    sqlite3_stmt *statement = query_prepare(digest->sql, text, needs);
    sqlite3_set_authorizer(digest->sql->database, NULL, NULL);
    sql_script(digest->sql, "pragma query_only = off");
    return statement;
}

struct digest *digest_open(const struct profile *profile, const char *sql,
                           const struct query_handler *handler)
{
    struct digest *digest = must_alloc(1, sizeof *digest);
    struct database *database = create_digest_tables(&profile->summary);
    *digest = (struct digest){profile->store, *profile, &database->sql, handler,
                              .text = must_copy_text(sql)};
    digest->profile.store = &database->sql.store;
    digest->profile.summary.is_partial = false;
    digest->profile.summary.stack_count = 0;
    digest->needs = (struct shadow_needs){.charges_own_code = query_charges(profile, sql),
                                          .is_ready = true,
                                          .tables = &digest->tables};
    digest->original = prepare(digest, sql, &digest->needs);
    if (!digest->sql->store.failed)
        digest->bound = query_ask_for_values(digest->original, handler, &digest->needs);
    if (!digest->bound) {
        discard(digest);
        return NULL;
    }
    add_digest_kind(digest->sql, &profile->summary, digest->needs.only_kind);
    return digest;
}

struct sql_value digest_parameter(const struct digest *digest, const char *name)
{
    char *spelled = must_format(":%s", name);
    int number = sqlite3_bind_parameter_index(digest->original, spelled);
    free(spelled);
    struct sql_value value = number ? digest->bound[number - 1] : sql_null;
    return value.type == SQL_TEXT && !value.bytes ? sql_null : value;
}

bool digest_reads(const struct digest *digest, const char *table)
{
    return interner_find(&digest->tables, table, strlen(table) + 1, &(uint32_t){0});
}

void digest_add_stacks(struct digest *digest, const struct profile *stacks)
{
    copy_stack_tables(digest->sql, stacks);
    digest->profile.summary.stack_count = stacks->summary.stack_count;
}

void digest_fill(struct digest *digest, const char *table, const char *columns)
{
    struct text_stream text;
    FILE *insert = text_stream_open(&text);
    fprintf(insert, "replace into %s (%s) values (?", table, columns);
    for (const char *comma = columns; (comma = strchr(comma, ',')); comma++)
        fputs(", ?", insert);
    fputc(')', insert);
    sqlite3_finalize(digest->insert);
    digest->insert = sql_query(digest->sql, text_stream_close(&text));
    free(text.text);
}

void digest_add_row(struct digest *digest, const struct sql_value *values, size_t count)
{
    struct sql *sql = digest->sql;
    if (sql->store.failed ||
        !sql_expect(sql, count == (size_t)sqlite3_bind_parameter_count(digest->insert)))
        return;
    sql_bind(sql, digest->insert, values, count);
    if (sqlite3_step(digest->insert) != SQLITE_DONE)
        sql_explain(sql);
    sqlite3_reset(digest->insert);
}

void digest_apply(struct digest *digest, const struct filter *filter, const struct window *lives)
{
    const struct summary *summary = &digest->profile.summary;
    struct shadow_needs *needs = &digest->needs;
    index_digest_tables(digest->sql);
    needs->lacks_function_totals = true;
    shadow_relations(&digest->profile, &(struct filter){.managed_only = filter->managed_only},
                     needs);
    if (!filter_limits_time(filter))
        return;
    create_window_table(digest->sql, summary, filter);
    needs->level = query_level(&digest->profile, needs->only_kind);
    if (needs->level)
        create_life_table(digest->sql, summary, lives);
    shadow_time(digest->sql, needs);
}

/* The next token of this text outside all parentheses, or the end. */
static struct sql_token find_outermost(struct sql_token token, const char *text)
{
    while (token.size && (token.depth > 0 || !sql_token_is(token, text)))
        sql_next_token(&token);
    return token;
}

static const char *end_of_with(const char *query)
{
    return find_outermost(sql_first_token(query), "select").text;
}

void digest_replace(struct digest *digest, const char *name, const char *columns)
{
    struct sql_token part = find_outermost(sql_first_token(digest->text), name);
    if (part.text < end_of_with(digest->text)) {
        struct sql_token open = find_outermost(find_outermost(part, "as"), "(");
        char *text = must_format("%.*s(select * from temp.%s%s", (int)(open.text - digest->text),
                                 digest->text, name, find_outermost(open, ")").text);
        free(digest->text);
        digest->text = text;
    }
    run_formatted(digest->sql, "drop view if exists temp.%s; create temp table %s (%s)", name, name,
                  columns);
    digest_fill(digest, name, columns);
}

/* A statement that still reads events would find none, and must not pass for an answer. */
static sqlite3_stmt *prepare_on_sums(struct digest *digest, const char *text)
{
    static const char *const absent[] = {"event", "span", "stall", "usage"};
    struct sql *sql = digest->sql;
    struct interner tables = {0};
    sqlite3_stmt *statement = prepare(digest, text, &(struct shadow_needs){.tables = &tables});
    for (size_t i = 0; i < REEL_COUNT_OF(absent); i++)
        if (interner_find(&tables, absent[i], strlen(absent[i]) + 1, &(uint32_t){0}))
            store_fail(&sql->store, ENOTSUP, "%s has no sums of the table '%s' for this query",
                       digest->source->name, absent[i]);
    interner_deinit(&tables);
    size_t count = (size_t)sqlite3_bind_parameter_count(statement);
    struct sql_value *values = must_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] =
            digest_parameter(digest, sqlite3_bind_parameter_name(statement, (int)i + 1) + 1);
    sql_bind(sql, statement, values, count);
    free(values);
    return statement;
}

void digest_select(struct digest *digest, const char *select, digest_visitor *visit, void *argument)
{
    if (digest->sql->store.failed)
        return;
    char *text = must_format("%.*s%s", (int)(end_of_with(digest->text) - digest->text),
                             digest->text, select);
    sqlite3_stmt *row = prepare_on_sums(digest, text);
    size_t count = (size_t)sqlite3_column_count(row);
    struct sql_value *values = must_alloc(count, sizeof *values);
    while (sql_next(digest->sql, row)) {
        for (int i = 0; i < (int)count; i++)
            values[i] = sqlite3_column_type(row, i) == SQLITE_TEXT ? sql_text(row_text(row, i))
                                                                   : sql_int(row_int(row, i));
        visit(argument, values, count);
    }
    free(values);
    free(text);
}

void digest_close(struct digest *digest)
{
    if (!digest->source->failed && !digest->sql->store.failed) {
        sqlite3_stmt *statement = prepare_on_sums(digest, digest->text);
        query_answer(digest->sql, statement, digest->handler);
        sqlite3_finalize(statement);
    }
    discard(digest);
}
