#include <string.h>

#include "analyzer/store/database.h"
#include "cli/caveats.h"
#include "cli/command.h"
#include "cli/overview.h"
#include "cli/source.h"
#include "common/memory.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"

static const char help[] =
    "Usage: stackreel analyze INPUT... [-o run.db] [OPTION...]\n"
    "\n"
    "Turns logs, or profiles from Go, gperftools, jemalloc and pprof, into one SQLite database\n"
    "of stacks as the source shows them. A log may still be being written. An earlier database\n"
    "is replaced only once the new one is whole.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE    the database to write (default run.db)\n" CLI_SYMBOL_HELP
    "  --base OLD           subtract an earlier snapshot from another tool's profile\n"
    "  --explain            show what each step did to the heaviest raw stacks\n"
    "  -q, --quiet          print warnings and errors only\n"
    "\n"
    "Examples:\n"
    "  stackreel analyze run.reel -o run.db\n"
    "  stackreel analyze web1.reel web2.reel --debug-dir bundle -o fleet.db\n"
    "  stackreel analyze heap.new --base heap.old --binary ./server -o delta.db\n";

struct request {
    struct analysis analysis;
    struct symbol_options symbols;
    const char *output;
    bool quiet;
};

static void print_summary(FILE *stream, sqlite3 *database, const char *path)
{
    struct sql sql = {.database = database, .name = path};
    int64_t recordings = sql_number(&sql, "select count(*) from recordings");
    int64_t stacks = sql_number(&sql, "select count(*) from stack");
    fputs("Wrote ", stream);
    escape_terminal(stream, path);
    fprintf(stream, ": %s stack%s from %s recording%s\n", count_text(stacks),
            stacks == 1 ? "" : "s", count_text(recordings), recordings == 1 ? "" : "s");
    print_kinds(stream, &sql, 0);
    sql_end(&sql, NULL);
}

static void print_next_steps(const char *path)
{
    fputs("Next: stackreel top ", stderr);
    escape_shell(stderr, path);
    fputs("\n      stackreel report ", stderr);
    escape_shell(stderr, path);
    fputs(" -o report.html\n", stderr);
}

static bool open_output(const struct request *request, struct output *output,
                        struct reel_error *error)
{
    REEL_ARRAY(const char *) inputs = {0};
    for (size_t i = 0; i < request->analysis.path_count; i++)
        array_push(&inputs, request->analysis.paths[i]);
    for (size_t i = 0; i < request->symbols.rule_files.count; i++)
        array_push(&inputs, request->symbols.rule_files.items[i]);
    if (request->analysis.base)
        array_push(&inputs, request->analysis.base);
    if (request->symbols.binary)
        array_push(&inputs, request->symbols.binary);
    bool ok = cli_open_output(output, request->output, inputs.items, inputs.count, error);
    free(inputs.items);
    return ok;
}

/* SQLite cannot write to a pipe or a device, so those get a copy of a temporary database. */
static void copy_database(sqlite3 *database, FILE *stream)
{
    sqlite3_int64 size;
    unsigned char *bytes = sqlite3_serialize(database, "main", &size, 0);
    must(bytes);
    fwrite(bytes, 1, (size_t)size, stream);
    sqlite3_free(bytes);
}

/* What goes into `summary` is printed only once the database is in place. */
static bool fill_output(const struct request *request, struct output *output, FILE *summary,
                        struct reel_error *error)
{
    sqlite3 *database =
        database_create(output->is_direct ? -1 : fileno(output->stream), output->path, error);
    char *advice = NULL;
    size_t advice_size;
    FILE *advice_stream = open_memstream(&advice, &advice_size);
    must(advice_stream);
    bool ok = database && cli_analyze(&request->analysis, &request->symbols, database, output->path,
                                      advice_stream, error);
    must(fclose(advice_stream) == 0 && advice);
    if (ok) {
        warn_of_gaps(database);
        warn_of_losses(database);
        print_summary(summary, database, output->path);
        fputs(advice, summary);
        if (output->is_direct)
            copy_database(database, output->stream);
    }
    free(advice);
    sqlite3_close(database);
    return ok;
}

static int analyze(const struct request *request)
{
    struct reel_error error;
    struct output output;
    if (!open_output(request, &output, &error))
        return cli_fail(&error);
    bool is_file = !output.is_direct;
    char *summary = NULL;
    size_t summary_size;
    FILE *stream = open_memstream(&summary, &summary_size);
    must(stream);
    bool ok = output_expect_binary(&output, &error) &&
              fill_output(request, &output, stream, &error) && output_commit(&output, &error);
    output_discard(&output);
    must(fclose(stream) == 0 && summary);
    if (ok && !request->quiet) {
        fputs(summary, stderr);
        if (is_file)
            print_next_steps(request->output);
    }
    free(summary);
    return ok ? CLI_OK : cli_fail(&error);
}

static int run(int argc, char **argv)
{
    struct request request = {.output = "run.db"};
    bool explain = false;
    const struct cli_option options[] = {
        {"output", 'o', cli_text, &request.output},    CLI_SYMBOL_OPTIONS(&request.symbols),
        {"base", 0, cli_text, &request.analysis.base}, {"explain", 0, cli_flag, &explain},
        {"quiet", 'q', cli_flag, &request.quiet},      {0},
    };
    struct cli_words inputs;
    if (!cli_parse(argc, argv, options, &inputs) ||
        !cli_expect_operands(&inputs, 1, SIZE_MAX, "a log or a profile to analyze"))
        return CLI_USAGE;
    if (request.analysis.base && inputs.count > 1)
        return cli_usage_error("--base goes with one input, the later snapshot");
    if (request.analysis.base && input_type_of(inputs.items[0]) == INPUT_LOG)
        return cli_usage_error("--base is for other tools' snapshots; for part of a log, give "
                               "--phase, --from or --to to top or export");
    if (explain && strcmp(request.output, "-") == 0)
        return cli_usage_error("--explain and -o - cannot share standard output");
    request.analysis.paths = inputs.items;
    request.analysis.path_count = inputs.count;
    request.analysis.log.explanation = explain ? stdout : NULL;
    return analyze(&request);
}

static const struct cli_command command = {
    "analyze", 40, "turn logs or other tools' profiles into a database", help, run};
CLI_COMMAND(command);
