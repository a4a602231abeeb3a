#include "cli/command.h"
#include "cli/names.h"
#include "cli/output_name.h"
#include "cli/source.h"
#include "cli/source_notes.h"
#include "cli/source_text.h"
#include "common/text/progress.h"
#include "common/units.h"

enum {
    DEFAULT_MAX_SIZE = 24900000
};

static const char *parse_size(const char *value, void *target)
{
    return reel_parse_size(value, target) && *(uint64_t *)target ? NULL : "a size, such as 10M";
}

static int run(int argc, char **argv)
{
    const char *path = "report.html";
    struct filter filter = {0};
    struct symbol_options symbols = {0};
    bool with_source = false;
    struct report_options page = {.max_size = DEFAULT_MAX_SIZE};
    struct source_notes notes = {0};
    struct source_inclusion sources = {.note = source_notes_add, .argument = &notes};
    const struct cli_option options[] = {
        {"output", 'o', cli_text, &path},
        {"title", 0, cli_text, &page.title},
        {"source", 0, cli_flag, &with_source},
        CLI_SOURCE_TEXT_OPTIONS(&sources.options),
        CLI_CHARGE_OPTION(&symbols),
        CLI_FILTER_OPTIONS(&filter),
        CLI_SYMBOL_OPTIONS(&symbols),
        {"max-size", 0, parse_size, &page.max_size},
        {0},
    };
    const char *input;
    if (!cli_parse_with_source(argc, argv, options, &input))
        return CLI_USAGE;
    if (!with_source && (sources.options.maps.count || sources.options.roots.count))
        return cli_usage_error("--source-map and --source-root need --source");
    if (with_source) {
        cli_share_paths(input, &symbols, &sources.options);
        sources.most_text = page.max_size / 3;
        page.sources = &sources;
    }
    page.charges_own_code = symbols.charge == CHARGE_OWN;
    symbols.charge = CHARGE_LEAF;

    struct reel_error error;
    struct output output;
    if (!source_options_check(&sources.options, &error) ||
        !cli_open_output(&output, path, &input, 1, &error))
        return cli_fail(&error);
    struct profile *profile = cli_open_profile(input, &symbols, &filter, FOR_SELECTION, &error);
    if (profile)
        profile_warn(profile, cli_warn);
    bool ok = profile && report_write(profile, &filter, &page, output.stream, &error);
    long size = ok ? ftell(output.stream) : 0;
    ok = ok && output_commit(&output, &error);
    if (ok && size > 0 && (uint64_t)size > page.max_size)
        cli_warn("the page is larger than --max-size: what cannot be given up, such as its stacks, "
                 "takes too much");
    profile_close(profile);
    output_discard(&output);
    progress_clear();
    if (ok && with_source)
        source_notes_finish(&notes);
    if (ok)
        cli_check_output_name(path, CONTENT_PAGE);
    if (ok && !output.is_direct)
        cli_say(stderr, "Wrote %s; open it in a browser", path);
    return ok ? CLI_OK : cli_fail(&error);
}

const struct cli_command report_command = {
    .name = "report",
    .summary = "write flame graphs, a timeline and tables as one HTML file",
    .help = "Usage: stackreel report FILE [-o report.html] [--title TEXT] [--source] [FILTER...]\n"
            "\n"
            "Writes one HTML file that works offline: a flame graph for each kind, a timeline\n"
            "with the phases, a function table, and what the profile lacks. FILE is a database,\n"
            "a log or another tool's profile. Idle waits are left out of wall time until you\n"
            "tick them on the page, or give --idle. --frames managed and --charge own open the\n"
            "page with those switches on.\n"
            "\n"
            "Options:\n"
            "  -o, --output FILE    the page; report.html by default, - for standard output\n"
            "  --title TEXT         its heading; the recorded command by default\n"
            "  --max-size SIZE      give up detail to stay within it; 25 MB by default\n"
            "  --source             include the text around each line that has a "
            "cost\n" CLI_SOURCE_TEXT_HELP CLI_CHARGE_HELP CLI_FILTER_HELP "\n"
            "Options for a log:\n" CLI_SYMBOL_HELP "\n"
            "Examples:\n"
            "  stackreel report run.db -o report.html\n"
            "  stackreel report run.reel --title 'Nightly load test'\n"
            "  stackreel report run.db --source --source-root .\n"
            "  stackreel report run.db --span request --slower-than p99 -o slow.html\n",
    .run = run,
};
