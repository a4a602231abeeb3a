#include "cli/command.h"
#include "cli/source.h"
#include "common/clock.h"
#include "common/text/progress.h"
#include "common/text/quantity.h"

static const char help[] =
    "Usage: stackreel push INPUT... --to clickhouse://HOST:PORT/DATABASE [OPTION...]\n"
    "\n"
    "Analyzes logs, perf.data, other tools' profiles and databases where their binaries are,\n"
    "and sends the result to ClickHouse. It creates the database and its tables. A recording\n"
    "arrives whole or not at all, and counts once however often it is pushed. PORT is the\n"
    "HTTP port; clickhouses:// uses TLS. A password comes from STACKREEL_CLICKHOUSE_PASSWORD,\n"
    "or from the file that STACKREEL_CLICKHOUSE_PASSWORD_FILE names.\n"
    "\n"
    "Options:\n"
    "  --to ADDRESS         the database; USER@ may stand before the host\n" CLI_NAMING_HELP
    "  --follow             send one log while it is written, until its recording ends\n"
    "  --interval TIME      with --follow, how often readers get new events (default 10s)\n"
    "  --cluster NAME       spread a new database over this cluster of the server's\n"
    "  --server HOST:PORT   a server of that cluster, where they differ in their HTTP ports;\n"
    "                       may be repeated\n"
    "  --retry TIME         how long to keep trying a server that is away; by default 300s once\n"
    "                       it has answered, and with --follow for ever\n"
    "  --replace            send recordings that are there again, as with better "
    "symbols\n" CLI_SYMBOL_HELP
    "  --base OLD           subtract an earlier snapshot from another tool's profile\n"
    "  -q, --quiet          print warnings and errors only\n"
    "\n"
    "Examples:\n"
    "  stackreel push run.reel --to clickhouse://db1:8123/profiles --tag run=1432\n"
    "  stackreel push run.reel --to clickhouses://load@db1/profiles --follow\n"
    "  stackreel push *.reel --to clickhouse://db1/profiles --cluster main\n";

static void tell(const struct push_outcome *outcome)
{
    progress_clear();
    if (outcome->type == PUSH_SENT)
        cli_say(stderr, "Pushed %s: %s event%s", outcome->source, count_text(outcome->events),
                outcome->events == 1 ? "" : "s");
    else if (outcome->type == PUSH_WAITING)
        cli_say(stderr, "Waiting for a recording to write %s", outcome->source);
    else
        cli_say(stderr, "%s is there already%s", outcome->source,
                outcome->type == PUSH_RENAMED ? ", and now has the given host and tags" : "");
}

static void keep_quiet(const struct push_outcome *outcome)
{
    (void)outcome;
}

static const char *take_interval(const char *value, void *target)
{
    return cli_length("--interval", value, target);
}

/* NULL if there is none. */
static const char *find_conflict(const struct analysis *analysis, const struct push_target *target)
{
    if (!target->address)
        return "--to is missing: the database, as clickhouse://HOST:PORT/DATABASE";
    if (target->servers.count && !target->cluster)
        return "--server goes with --cluster";
    if (target->cluster && !*target->cluster)
        return "--cluster needs a name";
    if (target->interval_ns && !target->follows)
        return "--interval goes with --follow";
    if (!target->follows)
        return cli_check_base(analysis);
    if (target->replaces || analysis->base)
        return "--follow takes neither --replace nor --base";
    const char *path = analysis->inputs.items[0];
    enum input_type type = input_type_of(path);
    if (analysis->inputs.count > 1 || strcmp(path, "-") == 0 || type == INPUT_DATABASE ||
        type == INPUT_PERF_DATA)
        return "--follow needs the path of one log that `stackreel record` writes";
    return NULL;
}

static int run(int argc, char **argv)
{
    struct analysis analysis = {0};
    struct push_target target = {.patience_ns = -1, .warn = cli_warn};
    bool quiet = false;
    const struct cli_option options[] = {
        {"to", 0, cli_text, &target.address},
        CLI_NAMING_OPTIONS(&analysis.names),
        {"follow", 0, cli_flag, &target.follows},
        {"interval", 0, take_interval, &target.interval_ns},
        {"cluster", 0, cli_text, &target.cluster},
        {"server", 0, cli_list, &target.servers},
        {"retry", 0, cli_time, &target.patience_ns},
        {"replace", 0, cli_flag, &target.replaces},
        CLI_SYMBOL_OPTIONS(&analysis.symbols),
        {"base", 0, cli_text, &analysis.base},
        {"quiet", 'q', cli_flag, &quiet},
        {0},
    };
    if (!cli_parse(argc, argv, options, &analysis.inputs) ||
        !cli_expect_operands(&analysis.inputs, 1, SIZE_MAX, "a log or a profile to push"))
        return CLI_USAGE;
    const char *conflict = find_conflict(&analysis, &target);
    if (conflict)
        return cli_usage_error("%s", conflict);
    cli_settle_names(&analysis.names);
    if (target.follows && target.patience_ns < 0)
        target.patience_ns = FOREVER;
    target.interval_ns = target.interval_ns ?: 10 * SECOND;
    target.tell = quiet ? keep_quiet : tell;
    target.advice = quiet ? NULL : stderr;
    struct reel_error error;
    return push(&analysis, &target, &error) ? CLI_OK : cli_fail(&error);
}

const struct cli_command push_command = {"push", "send logs or profiles to a ClickHouse database",
                                         help, run};
