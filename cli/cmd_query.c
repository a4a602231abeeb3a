#include <string.h>

#include "cli/command.h"
#include "cli/names.h"
#include "cli/query_parameters.h"
#include "cli/source.h"
#include "cli/table.h"
#include "common/memory.h"
#include "common/text/text.h"

static const char help[] =
    "Usage: stackreel query FILE SQL|NAME [PARAMETER=VALUE...] [FILTER...] [OPTION...]\n"
    "       stackreel query --list\n"
    "       stackreel query --show NAME\n"
    "\n"
    "Runs one SQL statement, or a ready query by its name, on a database or a log. It never\n"
    "writes. With - for SQL, it reads the statement from standard input. The relations are\n"
    "events, event_labels, totals, stacks, stack_frames, function_totals, call_totals,\n"
    "allocations, waits, costs, recordings, recording_totals, phases, kinds, processes,\n"
    "process_stats, process_titles, modules, losses, coverage, spans, loop_stalls,\n"
    "memory_blocks and recording_tags.\n"
    "\n"
    "With a filter, the relations hold only what passes it. A ready query on wall time leaves\n"
    "out idle waits without --idle or --span; your own SQL sees them.\n"
    "\n"
    "FILE may be a ClickHouse address. Your own SQL is then in that server's dialect.\n"
    "\n"
    "Options:\n"
    "  --format FORMAT      table, tsv, csv or json (default table)\n"
    "  --no-header          leave out the column names\n"
    "  --list               list the ready queries and their parameters\n"
    "  --show NAME          print a ready query's SQL\n" CLI_CHARGE_HELP CLI_NAMES_HELP
        CLI_FILTER_HELP CLI_SYMBOL_HELP "\n"
    "Examples:\n"
    "  stackreel query run.db 'select function, self from function_totals order by self desc "
    "limit 10'\n"
    "  stackreel query run.db leaks\n"
    "  stackreel query run.db hot-lines --frames managed\n"
    "  stackreel query run.db callers function=malloc kind=cpu --format csv\n"
    "  stackreel query run.db slow-spans request --phase steady\n";

struct query {
    struct query_parameters parameters;
    enum table_format format;
    bool no_header;
    struct table *table; /* NULL until the statement has run */
    struct short_names *names;
    int status;
};

/* Says where a ready query's answer is not what its filter suggests. */
static void explain_filter(const struct query_parameters *parameters)
{
    if (parameters->sets_idle_apart)
        cli_explain_idle_time();
    ready_query_explain_filter(parameters->sql, &parameters->filter, cli_warn);
}

static bool bind(void *argument, const char *const *names, struct sql_value *values, size_t count)
{
    struct query *query = argument;
    query->status = query_parameters_bind(&query->parameters, names, values, count);
    const struct query_parameters *parameters = &query->parameters;
    struct reel_error error;
    if (query->status == CLI_OK && parameters->is_ready &&
        !ready_query_takes_filter(parameters->sql, parameters->kind, &parameters->filter, &error))
        query->status = cli_usage_error("%s", error.message);
    if (query->status == CLI_OK)
        profile_warn_of_query(parameters->profile, parameters->sql, parameters->kind,
                              &parameters->filter, parameters->is_ready, cli_warn);
    if (query->status == CLI_OK && parameters->is_ready)
        explain_filter(parameters);
    return query->status == CLI_OK;
}

static void begin_table(void *argument, const char *const *columns, size_t count)
{
    struct query *query = argument;
    query->table = table_begin(stdout, query->format, columns, count, !query->no_header);
    query->names = cli_short_names(query->parameters.profile, NULL);
    table_shorten_names(query->table, query->names);
}

static bool print_row(void *argument, const struct cell *cells)
{
    table_add_row(((struct query *)argument)->table, cells);
    return !ferror(stdout);
}

static int answer(struct query *query, const char *path, const struct symbol_options *symbols)
{
    struct reel_error error;
    struct profile *profile =
        cli_open_profile(path, symbols, &query->parameters.filter, FOR_QUERY, &error);
    struct query_handler handler = {bind, begin_table, print_row, query};
    query->parameters.profile = profile;
    bool ok = profile && profile_query(profile, query->parameters.sql, &query->parameters.filter,
                                       &handler, &error);
    if (query->table && table_end(query->table))
        cli_explain_short_names();
    short_names_destroy(query->names);
    query_parameters_deinit(&query->parameters);
    profile_close(profile);
    return ok || query->status != CLI_OK ? query->status : cli_fail(&error);
}

static char *read_statement(struct reel_error *error)
{
    struct text text;
    if (!text_load("-", &text, error))
        return NULL;
    struct text_stream lines;
    text_stream_open(&lines);
    for (const char *line; (line = text_next_line(&text));)
        fprintf(lines.stream, "%s\n", line);
    text_deinit(&text);
    return text_stream_close(&lines);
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
        {"format", 0, cli_text, &format},
        {"no-header", 0, cli_flag, &query.no_header},
        {"list", 0, cli_flag, &list},
        {"show", 0, cli_text, &shown},
        CLI_CHARGE_OPTION(&symbols),
        CLI_NAMES_OPTION,
        CLI_FILTER_OPTIONS(&query.parameters.filter),
        CLI_SYMBOL_OPTIONS(&symbols),
        {0},
    };
    struct strings operands;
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
    const char *sql = operands.items[1];
    query.parameters.words = (struct strings){operands.items + 2, operands.count - 2, 0};
    query.format = (enum table_format)format_index;
    struct reel_error error;
    char *input = NULL;
    bool is_piped = strcmp(sql, "-") == 0;
    query.parameters.is_ready = !is_piped && *sql && !strpbrk(sql, " \t\r\n(*;'\"");
    if (is_piped)
        sql = input = read_statement(&error);
    else if (query.parameters.is_ready)
        sql = ready_query_find(sql, &error);
    query.parameters.sql = sql;
    int status = sql ? answer(&query, operands.items[0], &symbols) : cli_fail(&error);
    free(input);
    return status;
}

const struct cli_command query_command = {"query", "run SQL or a ready query", help, run};
