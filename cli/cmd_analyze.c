#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output_name.h"
#include "cli/overview.h"
#include "cli/source.h"
#include "common/memory.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"

enum {
    MOST_SPAN_NAMES = 10
};

static const char help[] =
    "Usage: stackreel analyze INPUT... [-o run.db] [OPTION...]\n"
    "\n"
    "Turns logs, perf.data, folded stacks, or profiles from Go, gperftools, jemalloc and pprof\n"
    "into one SQLite database of stacks as the source shows them. A log may still be being\n"
    "written. An earlier database is replaced only once the new one is whole.\n"
    "\n"
    "A database is an input too, and may be the output. Beside logs or profiles, --host and --tag\n"
    "leave its recordings as they are. One that another input has too counts once.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE    the database to write (default run.db)\n" CLI_NAMING_HELP
        CLI_SYMBOL_HELP
    "  --base OLD           subtract an earlier snapshot from another tool's profile\n"
    "  --explain            show what each step did to the heaviest raw stacks\n"
    "  -q, --quiet          print warnings and errors only\n"
    "\n"
    "Examples:\n"
    "  stackreel analyze run.reel -o run.db\n"
    "  stackreel analyze web1.reel web2.reel --debug-dir bundle -o fleet.db\n"
    "  stackreel analyze nightly.db tonight.reel --tag run=1432 -o nightly.db\n"
    "  stackreel analyze perf.data -o perf.db\n"
    "  stackreel analyze heap.new --base heap.old --binary ./server -o delta.db\n";

static void print_summary(const struct summary *summary, span_totals spans, const char *path)
{
    size_t stacks = summary->stack_count, recordings = summary->recordings.count;
    cli_say(stderr, "Wrote %s: %s stack%s from %s recording%s", path, count_text(stacks),
            stacks == 1 ? "" : "s", count_text(recordings), recordings == 1 ? "" : "s");
    print_kinds(stderr, summary, &summary->kinds);
    print_spans(stderr, spans, MOST_SPAN_NAMES);
    fputs(summary->advice, stderr);
}

static void print_next_steps(const char *path)
{
    fputs("Next: stackreel top ", stderr);
    escape_shell(stderr, path);
    fputs("\n      stackreel report ", stderr);
    escape_shell(stderr, path);
    fputs(" -o report.html\n", stderr);
}

static bool open_output(const struct analysis *analysis, const char *path, struct output *output,
                        struct reel_error *error)
{
    struct strings inputs = {0};
    for (size_t i = 0; i < analysis->inputs.count; i++)
        if (input_type_of(analysis->inputs.items[i]) != INPUT_DATABASE)
            array_push(&inputs, analysis->inputs.items[i]);
    for (size_t i = 0; i < analysis->symbols.rule_files.count; i++)
        array_push(&inputs, analysis->symbols.rule_files.items[i]);
    if (analysis->base)
        array_push(&inputs, analysis->base);
    if (analysis->symbols.paths.binary)
        array_push(&inputs, analysis->symbols.paths.binary);
    bool ok = cli_open_output(output, path, inputs.items, inputs.count, error);
    free(inputs.items);
    return ok;
}

static bool is_same_file(const char *path, int file)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(file, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

/* The file that the output is to replace, if it is an input; else -1. While it is open, no other
 * file can get its inode number. */
static int open_replaced_input(const struct analysis *analysis, const struct output *output)
{
    int file = output->is_direct ? -1 : open(output->path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    for (size_t i = 0; i < analysis->inputs.count; i++)
        if (is_same_file(analysis->inputs.items[i], file))
            return file;
    close(file);
    return -1;
}

/* Another `analyze` has the lock only from its check to its rename. Whoever has it for longer is
 * likely to be our caller, as in `flock all.db stackreel analyze`. */
static void lock_if_possible(int file)
{
    for (int tries = 0; tries < 200 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         tries++)
        usleep(10000);
}

/* The logs of a database that grows may be long gone, so neither a crash of the machine nor a
 * second `analyze` may lose any of it. `old` is to stay open until the output is committed. */
static bool may_replace_input(struct output *output, int old, struct reel_error *error)
{
    if (fsync(fileno(output->stream)) != 0)
        return reel_fail_errno(error, "cannot write %s", output->path);
    lock_if_possible(old);
    return is_same_file(output->path, old) ||
           reel_fail(
               error, ESTALE,
               "cannot write %s: another command has replaced it meanwhile; run this one again",
               output->path);
}

static int write_database(const struct analysis *analysis, const char *path, bool quiet)
{
    struct reel_error error;
    struct output output;
    if (!open_output(analysis, path, &output, &error))
        return cli_fail(&error);
    bool is_file = !output.is_direct;
    int old = open_replaced_input(analysis, &output);
    struct profile *profile =
        output_expect_binary(&output, &error) ? analyze(analysis, &output, &error) : NULL;
    if (profile) {
        profile_warn_of_options(profile, cli_warn);
        profile_warn(profile, cli_warn);
    }
    span_totals spans = {0};
    bool ok = profile && (quiet || profile_sum_spans(profile, &spans, &error)) &&
              (old < 0 || may_replace_input(&output, old, &error)) &&
              output_commit(&output, &error);
    if (old >= 0)
        close(old);
    if (ok)
        cli_check_output_name(path, CONTENT_DATABASE);
    if (ok && !quiet) {
        print_summary(profile_summary(profile), spans, output.path);
        if (is_file)
            print_next_steps(path);
    }
    free(spans.items);
    profile_close(profile);
    output_discard(&output);
    return ok ? CLI_OK : cli_fail(&error);
}

static int run(int argc, char **argv)
{
    struct analysis analysis = {0};
    const char *path = "run.db";
    bool explain = false, quiet = false;
    const struct cli_option options[] = {
        {"output", 'o', cli_text, &path},
        CLI_SYMBOL_OPTIONS(&analysis.symbols),
        {"base", 0, cli_text, &analysis.base},
        {"explain", 0, cli_flag, &explain},
        {"quiet", 'q', cli_flag, &quiet},
        CLI_NAMING_OPTIONS(&analysis.names),
        {0},
    };
    if (!cli_parse(argc, argv, options, &analysis.inputs) ||
        !cli_expect_operands(&analysis.inputs, 1, SIZE_MAX, "a log or a profile to analyze"))
        return CLI_USAGE;
    const char *conflict = cli_check_base(&analysis);
    if (conflict)
        return cli_usage_error("%s", conflict);
    if (explain && strcmp(path, "-") == 0)
        return cli_usage_error("--explain and -o - cannot share standard output");
    cli_settle_names(&analysis.names);
    analysis.explanation = explain ? stdout : NULL;
    return write_database(&analysis, path, quiet);
}

const struct cli_command analyze_command = {
    "analyze", "turn logs or other tools' profiles into a database, or merge databases", help, run};
