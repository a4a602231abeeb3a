/* Runs a user's statement, read-only. */
#include "analyzer/store/sqlite/query.h"
#include "analyzer/store/sqlite/event_filter.h"

#include <errno.h>
#include <math.h>

#include "analyzer/store/ready_query.h"
#include "common/memory.h"
#include "common/text/strings.h"
#include "common/text/suggest.h"

static void suggest_relation(struct sql *sql, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    sqlite3_stmt *row = sql_query(sql, "select name from sqlite_master where type = 'view'");
    while (sql_next(sql, row))
        suggestion_consider(&suggestion, row_text(row, 0));
    store_fail(&sql->store, EINVAL, "bad SQL: no such table: %s%s", name, suggestion.text);
}

static void refuse_writing(struct sql *sql)
{
    store_fail(&sql->store, EPERM, "query is read-only, and this statement would write");
}

static void explain_failure(struct sql *sql)
{
    static const char no_table[] = "no such table: ";
    int status = sqlite3_errcode(sql->database);
    char *message = must_copy_text(sqlite3_errmsg(sql->database));
    if (status == SQLITE_AUTH || status == SQLITE_READONLY || strstr(message, "cannot modify"))
        refuse_writing(sql);
    else if (status != SQLITE_ERROR && status != SQLITE_TOOBIG && status != SQLITE_MISMATCH)
        sql_explain(sql);
    else if (has_prefix(message, no_table))
        suggest_relation(sql, message + strlen(no_table));
    else
        store_fail(&sql->store, EINVAL, "bad SQL: %s", message);
    free(message);
}

/* A read-only connection could still create files through ATTACH, which VACUUM INTO uses too. */
static int authorize(void *needs, int action, const char *first, const char *second,
                     const char *schema, const char *view)
{
    (void)second, (void)schema;
    bool is_for_periods = view && strcmp(view, "kinds") == 0; /* which no filter changes */
    if (action == SQLITE_READ && first && !is_for_periods)
        shadow_needs_add(needs, first);
    ((struct shadow_needs *)needs)->reads_costs |= view && strcmp(view, "costs") == 0;
    return action == SQLITE_ATTACH ? SQLITE_DENY : SQLITE_OK;
}

sqlite3_stmt *query_prepare(struct sql *sql, const char *text, struct shadow_needs *needs)
{
    sqlite3_set_authorizer(sql->database, authorize, needs);
    /* Joins over frames read pages at random, which a mapping spares the copying, and the index
     * that SQLite makes for a join with events outgrows its own cache. */
    sql_script(sql, "pragma query_only = on; pragma mmap_size = 2000000000;"
                    "pragma temp_store = memory");
    const char *rest;
    sqlite3_stmt *statement = NULL, *second = NULL;
    if (sqlite3_prepare_v2(sql->database, text, -1, &statement, &rest) != SQLITE_OK)
        explain_failure(sql);
    else if (!statement)
        store_fail(&sql->store, EINVAL, "bad SQL: there is no statement");
    else if (!sqlite3_stmt_readonly(statement))
        refuse_writing(sql);
    else if (sqlite3_prepare_v2(sql->database, rest, -1, &second, NULL) != SQLITE_OK || second)
        store_fail(&sql->store, EINVAL, "bad SQL: give one statement at a time");
    sqlite3_finalize(second);
    return statement;
}

struct sql_value *query_ask_for_values(sqlite3_stmt *statement, const struct query_handler *handler,
                                       struct shadow_needs *needs)
{
    size_t count = (size_t)sqlite3_bind_parameter_count(statement);
    const char **names = must_alloc(count, sizeof *names);
    struct sql_value *values = must_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        const char *name = sqlite3_bind_parameter_name(statement, (int)i + 1);
        names[i] = name ? name + 1 : "?";
    }
    bool has_values = handler->bind(handler->argument, names, values, count);
    for (size_t i = 0; has_values && needs->is_ready && i < count; i++)
        if (strcmp(names[i], "kind") == 0)
            needs->only_kind = values[i].bytes;
    free(names);
    if (has_values)
        return values;
    free(values);
    return NULL;
}

/* A blob's text is from malloc. */
static struct cell cell_at(sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL)
        return (struct cell){0};
    if (type != SQLITE_BLOB) {
        bool is_number = type == SQLITE_INTEGER ||
                         (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(row, column)));
        return (struct cell){row_text(row, column), is_number};
    }
    const uint8_t *bytes = sqlite3_column_blob(row, column);
    return (struct cell){hex_text(bytes, (size_t)sqlite3_column_bytes(row, column)), false};
}

/* Returns the status of the last step. */
static int hand_over_rows(sqlite3_stmt *row, const struct query_handler *handler)
{
    int status = sqlite3_step(row);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return status;
    size_t count = (size_t)sqlite3_column_count(row);
    const char **names = must_alloc(count, sizeof *names);
    struct cell *cells = must_alloc(count, sizeof *cells);
    for (size_t i = 0; i < count; i++)
        must(names[i] = sqlite3_column_name(row, (int)i));
    handler->begin(handler->argument, names, count);
    for (bool goes_on = true; goes_on && status == SQLITE_ROW; status = sqlite3_step(row)) {
        for (size_t i = 0; i < count; i++)
            cells[i] = cell_at(row, (int)i);
        goes_on = handler->row(handler->argument, cells);
        for (size_t i = 0; i < count; i++)
            if (!cells[i].is_number && sqlite3_column_type(row, (int)i) == SQLITE_BLOB)
                free((char *)cells[i].text);
    }
    free(cells);
    free(names);
    return status;
}

void query_answer(struct sql *sql, sqlite3_stmt *statement, const struct query_handler *handler)
{
    int status = sql->store.failed ? SQLITE_DONE : hand_over_rows(statement, handler);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        explain_failure(sql);
}

bool query_charges(const struct profile *profile, const char *text)
{
    return profile->charge == CHARGE_UNSAID ? query_charges_own_code(text)
                                            : profile->charge == CHARGE_OWN;
}

const struct kind *query_level(const struct profile *profile, const char *name)
{
    const struct kind *kind = name ? profile_kind(profile, name, &(struct reel_error){0}) : NULL;
    return is_level_of_blocks(kind) ? kind : NULL;
}

/* The filter is read only after the parameters are bound, since its defaults depend on the kind. */
void database_query(const struct profile *profile, const char *text, const struct filter *filter,
                    const struct query_handler *handler)
{
    struct sql *sql = &database_of(profile->store)->sql;
    struct shadow_needs needs = {.is_ready = query_is_ready(text)};
    sqlite3_stmt *statement = query_prepare(sql, text, &needs);
    struct sql_value *values =
        sql->store.failed ? NULL : query_ask_for_values(statement, handler, &needs);
    needs.charges_own_code = query_charges(profile, text);
    if (values && filter &&
        (leaves_events_out(profile, filter) || filter->managed_only || needs.charges_own_code)) {
        sqlite3_finalize(statement);
        sql_script(sql, "pragma query_only = off");
        needs.level = filter_limits_time(filter) ? query_level(profile, needs.only_kind) : NULL;
        shadow_relations(profile, filter, &needs);
        statement = query_prepare(sql, text, &needs);
    }
    if (values && !sql->store.failed)
        sql_bind(sql, statement, values, (size_t)sqlite3_bind_parameter_count(statement));
    if (values)
        query_answer(sql, statement, handler);
    free(values);
    sqlite3_finalize(statement);
    sqlite3_set_authorizer(sql->database, NULL, NULL);
}
