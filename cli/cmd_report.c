#include <stdio.h>

#include "cli/command.h"
#include "cli/source.h"
#include "common/text/escape.h"
#include "common/text/progress.h"

static bool write_report(const char *input, const struct symbol_options *symbols, const char *title,
                         struct output *output, struct reel_error *error)
{
    struct profile *profile = cli_open_profile(input, symbols, FOR_SELECTION, error);
    if (!profile)
        return false;
    bool written = report_write(profile, title, output->stream, error);
    profile_close(profile);
    return written && output_commit(output, error);
}

static int run(int argc, char **argv)
{
    const char *path = "report.html", *title = NULL;
    struct symbol_options symbols = {0};
    const struct cli_option options[] = {
        {"output", 'o', cli_text, &path},
        {"title", 0, cli_text, &title},
        CLI_SYMBOL_OPTIONS(&symbols),
        {0},
    };
    struct strings operands;
    if (!cli_parse(argc, argv, options, &operands) ||
        !cli_expect_operands(&operands, 1, 1, "a database or a log"))
        return CLI_USAGE;

    struct reel_error error;
    struct output output = {0};
    if (!cli_open_output(&output, path, operands.items, operands.count, &error) ||
        !write_report(operands.items[0], &symbols, title, &output, &error)) {
        output_discard(&output);
        return cli_fail(&error);
    }
    progress_clear();
    if (!output.is_direct) {
        fputs("Wrote ", stderr);
        escape_terminal(stderr, path);
        fputs("; open it in a browser\n", stderr);
    }
    return CLI_OK;
}

static const struct cli_command report_command = {
    .name = "report",
    .rank = 80,
    .summary = "write flame graphs, a timeline and tables as one HTML file",
    .help = "Usage: stackreel report FILE [-o report.html] [--title TEXT]\n"
            "\n"
            "Writes one HTML file that works offline: a flame graph for each kind, a timeline\n"
            "with the phases, a function table, and what the profile lacks. FILE is a database,\n"
            "a log or another tool's profile.\n"
            "\n"
            "Options:\n"
            "  -o, --output FILE    the page; report.html by default, - for standard output\n"
            "  --title TEXT         its heading; the recorded command by default\n"
            "\n"
            "Options for a log:\n" CLI_SYMBOL_HELP "\n"
            "Examples:\n"
            "  stackreel report run.db -o report.html\n"
            "  stackreel report run.reel --title 'Nightly load test'\n",
    .run = run,
};
CLI_COMMAND(report_command);
