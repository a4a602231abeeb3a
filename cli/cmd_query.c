#include <errno.h>
#include <math.h>
#include <string.h>

#include "analyzer/store/database.h"
#include "cli/command.h"
#include "cli/query_parameters.h"
#include "cli/ready_query.h"
#include "cli/source.h"
#include "cli/table.h"
#include "common/memory.h"
#include "common/text/suggest.h"
#include "common/text/text.h"

static const char help[] =
    "Usage: stackreel query FILE SQL|NAME [PARAMETER=VALUE...] [OPTION...]\n"
    "       stackreel query --list\n"
    "       stackreel query --show NAME\n"
    "\n"
    "Runs one SQL statement, or a ready query by its name, on a database or a log. It never\n"
    "writes. With - for SQL, it reads the statement from standard input. The relations are\n"
    "events, event_labels, totals, stacks, stack_frames, function_totals, call_totals,\n"
    "allocations, waits, costs, recordings, recording_totals, phases, kinds, processes,\n"
    "modules and losses.\n"
    "\n"
    "Options:\n"
    "  --format FORMAT      table, tsv, csv or json (default table)\n"
    "  --no-header          leave out the column names\n"
    "  --list               list the ready queries and their parameters\n"
    "  --show NAME          print a ready query's SQL\n" CLI_SYMBOL_HELP "\n"
    "Examples:\n"
    "  stackreel query run.db 'select function, self from function_totals order by self desc "
    "limit 10'\n"
    "  stackreel query run.db leaks\n"
    "  stackreel query run.db callers function=malloc kind=cpu --format csv\n";

struct query {
    const char *path;
    const char *sql;
    bool is_ready;
    struct cli_words parameters;
    enum table_format format;
    bool no_header;
};

static void suggest_relation(sqlite3 *database, const char *name, struct reel_error *error)
{
    struct suggestion suggestion = {.typed = name};
    struct sql sql = {.database = database, .name = ""};
    sqlite3_stmt *row = sql_query(&sql, "select name from sqlite_master where type = 'view'");
    while (sql_next(&sql, row))
        suggestion_consider(&suggestion, row_text(row, 0));
    sql_end(&sql, NULL);
    reel_error_set(error, EINVAL, "bad SQL: no such table: %s%s", name,
                   suggestion_text(&suggestion));
}

static bool refuse_writing(struct reel_error *error)
{
    return reel_fail(error, EPERM, "query is read-only, and this statement would write");
}

static bool explain_failure(sqlite3 *database, const char *path, struct reel_error *error)
{
    static const char no_table[] = "no such table: ";
    int status = sqlite3_errcode(database);
    char *message = must_copy_text(sqlite3_errmsg(database));
    if (status == SQLITE_AUTH || status == SQLITE_READONLY || strstr(message, "cannot modify"))
        refuse_writing(error);
    else if (status != SQLITE_ERROR && status != SQLITE_TOOBIG && status != SQLITE_MISMATCH)
        database_explain(database, path, error);
    else if (strncmp(message, no_table, strlen(no_table)) == 0)
        suggest_relation(database, message + strlen(no_table), error);
    else
        reel_error_set(error, EINVAL, "bad SQL: %s", message);
    free(message);
    return false;
}

/* A read-only connection could still create files through ATTACH, which VACUUM INTO uses too. */
static int authorize(void *argument, int action, const char *first, const char *second,
                     const char *schema, const char *trigger)
{
    (void)argument, (void)first, (void)second, (void)schema, (void)trigger;
    return action == SQLITE_ATTACH ? SQLITE_DENY : SQLITE_OK;
}

static bool prepare(sqlite3 *database, const struct query *query, sqlite3_stmt **statement,
                    struct reel_error *error)
{
    sqlite3_set_authorizer(database, authorize, NULL);
    /* Joins over frames read pages at random, which a mapping spares the copying, and the index
     * that SQLite makes for a join with events outgrows its own cache. */
    const char *rest, *setup = "pragma query_only = on; pragma mmap_size = 2000000000;"
                               "pragma temp_store = memory";
    if (sqlite3_exec(database, setup, NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(database, query->sql, -1, statement, &rest) != SQLITE_OK)
        return explain_failure(database, query->path, error);
    if (!*statement)
        return reel_fail(error, EINVAL, "bad SQL: there is no statement");
    if (!sqlite3_stmt_readonly(*statement))
        return refuse_writing(error);
    sqlite3_stmt *second = NULL;
    bool has_more = sqlite3_prepare_v2(database, rest, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    return !has_more || reel_fail(error, EINVAL, "bad SQL: give one statement at a time");
}

/* `owned` is set to what must be freed after the cell is printed. */
static struct cell cell_at(sqlite3_stmt *row, int column, char **owned)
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
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    *owned = must_alloc(size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(*owned + 2 * i, 3, "%02x", bytes[i]);
    return (struct cell){*owned, false};
}

static bool print_rows(sqlite3_stmt *row, const struct query *query, struct reel_error *error)
{
    int status = sqlite3_step(row);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return explain_failure(sqlite3_db_handle(row), query->path, error);
    size_t count = (size_t)sqlite3_column_count(row);
    const char **names = must_alloc(count, sizeof *names);
    struct cell *cells = must_alloc(count, sizeof *cells);
    char **owned = must_alloc(count, sizeof *owned);
    for (size_t i = 0; i < count; i++)
        must(names[i] = sqlite3_column_name(row, (int)i));
    struct table *table = table_begin(stdout, query->format, names, count, !query->no_header);
    for (; status == SQLITE_ROW && !ferror(stdout); status = sqlite3_step(row)) {
        for (size_t i = 0; i < count; i++)
            cells[i] = cell_at(row, (int)i, &owned[i]);
        table_add_row(table, cells);
        for (size_t i = 0; i < count; i++) {
            free(owned[i]);
            owned[i] = NULL;
        }
    }
    table_end(table);
    free(owned);
    free(cells);
    free(names);
    return status == SQLITE_ROW || status == SQLITE_DONE ||
           explain_failure(sqlite3_db_handle(row), query->path, error);
}

static int answer(const struct query *query, const struct symbol_options *symbols)
{
    struct reel_error error;
    sqlite3 *database = cli_open_database(query->path, symbols, &error);
    sqlite3_stmt *statement = NULL;
    int status =
        database && prepare(database, query, &statement, &error)
            ? bind_query_parameters(statement, &query->parameters, query->is_ready, query->path)
            : cli_fail(&error);
    if (status == CLI_OK && !print_rows(statement, query, &error))
        status = cli_fail(&error);
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return status;
}

static int answer_from_input(struct query *query, const struct symbol_options *symbols)
{
    struct reel_error error;
    struct text text;
    if (!text_load("-", &text, &error))
        return cli_fail(&error);
    char *sql = NULL;
    size_t size;
    FILE *stream = open_memstream(&sql, &size);
    must(stream);
    for (const char *line; (line = text_next_line(&text));)
        fprintf(stream, "%s\n", line);
    must(fclose(stream) == 0 && sql);
    text_deinit(&text);
    query->sql = sql;
    int status = answer(query, symbols);
    free(sql);
    return status;
}

static int show(const char *name)
{
    struct reel_error error;
    const char *sql = ready_query_find(name, &error);
    if (!sql)
        return cli_fail(&error);
    fputs(sql, stdout);
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    struct query query = {0};
    struct symbol_options symbols = {0};
    const char *format = "table", *shown = NULL;
    bool list = false;
    const struct cli_option options[] = {
        {"format", 0, cli_text, &format}, {"no-header", 0, cli_flag, &query.no_header},
        {"list", 0, cli_flag, &list},     {"show", 0, cli_text, &shown},
        CLI_SYMBOL_OPTIONS(&symbols),     {0},
    };
    struct cli_words operands;
    if (!cli_parse(argc, argv, options, &operands))
        return CLI_USAGE;
    if (list)
        ready_query_list(stdout);
    if (list || shown)
        return shown ? show(shown) : CLI_OK;
    int format_index = cli_choose("format", format, table_format_names);
    if (format_index < 0 || !cli_expect_operands(&operands, 2, SIZE_MAX,
                                                 "a database, then SQL or a ready query's name"))
        return CLI_USAGE;
    query.path = operands.items[0];
    query.sql = operands.items[1];
    query.parameters = (struct cli_words){operands.items + 2, operands.count - 2, 0};
    query.format = (enum table_format)format_index;
    if (strcmp(query.sql, "-") == 0)
        return answer_from_input(&query, &symbols);
    struct reel_error error;
    query.is_ready = *query.sql && !strpbrk(query.sql, " \t\r\n(*;'\"");
    if (query.is_ready && !(query.sql = ready_query_find(query.sql, &error)))
        return cli_fail(&error);
    return answer(&query, &symbols);
}

static const struct cli_command command = {"query", 50, "run SQL or a ready query", help, run};
CLI_COMMAND(command);
