#include <math.h>
#include <string.h>

#include "analyzer/diff/comparison.h"
#include "analyzer/report/report.h"
#include "cli/command.h"
#include "cli/source.h"
#include "common/memory.h"
#include "common/text/output.h"
#include "common/text/progress.h"
#include "common/units.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
};

struct request {
    struct cli_words inputs, outputs;
    struct symbol_options symbols;
    const char *title;
    enum format format;
    uint64_t limit;
};

static const char *take_percent(const char *value, void *target)
{
    char *end;
    double percent = strtod(value, &end);
    if (end == value || !isfinite(percent) || percent < 0 || (*end && strcmp(end, "%") != 0))
        return "a percentage such as 5 or 2.5%";
    *(double *)target = percent / 100;
    return NULL;
}

static const char *take_requests(const char *value, void *target)
{
    struct side *sides = target;
    char *copy = must_copy_text(value), *second = copy;
    const char *first = strsep(&second, ":");
    bool is_valid = second && reel_parse_count(first, 1, INT64_MAX, &sides[OLD].requests) &&
                    reel_parse_count(second, 1, INT64_MAX, &sides[NEW].requests);
    free(copy);
    return is_valid ? NULL : "two counts such as 120000:135000";
}

static bool ends_with(const char *text, const char *ending)
{
    size_t size = strlen(text), tail = strlen(ending);
    return size >= tail && strcasecmp(text + size - tail, ending) == 0;
}

static bool is_page(const char *path)
{
    return ends_with(path, ".html") || ends_with(path, ".htm");
}

static const char *take_output(const char *value, void *target)
{
    if (!is_page(value) && !ends_with(value, ".gz") && !ends_with(value, ".pprof"))
        return "a name that ends in .html (a flame graph) or .pb.gz (pprof)";
    return cli_list(value, target);
}

static bool parse(int argc, char **argv, struct request *request, struct comparison *comparison)
{
    static const char *const formats[] = {"table", "json", NULL};
    const char *phases[SIDES] = {0}, *format = formats[FORMAT_TABLE];
    struct filter filter = {0};
    const struct cli_option options[] = {
        {"kind", 'k', cli_text, &comparison->kind_name},
        {"old-phase", 0, cli_text, &phases[OLD]},
        {"new-phase", 0, cli_text, &phases[NEW]},
        {"per", 0, cli_text, &comparison->per},
        {"requests", 0, take_requests, comparison->sides},
        {"fail-above", 0, take_percent, &comparison->fail_above},
        {"drift", 0, take_percent, &comparison->drift_limit},
        {"limit", 'n', cli_count, &request->limit},
        {"format", 0, cli_text, &format},
        {"output", 'o', take_output, &request->outputs},
        {"title", 0, cli_text, &request->title},
        CLI_FILTER_OPTIONS(&filter),
        CLI_SYMBOL_OPTIONS(&request->symbols),
        {0},
    };
    if (!cli_parse(argc, argv, options, &request->inputs) ||
        !cli_expect_operands(&request->inputs, phases[OLD] && phases[NEW] ? 1 : 2, 2,
                             "two profiles, or one with --old-phase and --new-phase"))
        return false;
    if (comparison->sides[OLD].requests) {
        if (comparison->per && strcmp(comparison->per, "request") != 0) {
            cli_usage_error("--per and --requests exclude each other");
            return false;
        }
        comparison->per = "request";
    }
    for (int side = OLD; side < SIDES; side++) {
        comparison->sides[side].filter = filter;
        if (phases[side])
            comparison->sides[side].filter.phase = phases[side];
    }
    int chosen = cli_choose("format", format, formats);
    request->format = (enum format)chosen;
    return chosen >= 0;
}

static bool write_output(const struct request *request, const struct comparison *comparison,
                         const char *path, struct reel_error *error)
{
    struct output output;
    if (!cli_open_output(&output, path, request->inputs.items, request->inputs.count, error))
        return false;
    if (!is_page(path)) {
        comparison_write_pprof(comparison, output.stream);
    } else if (!report_write_comparison(comparison, request->title, output.stream, error)) {
        output_discard(&output);
        return false;
    }
    return output_commit(&output, error);
}

static int compare(const struct request *request, struct comparison *comparison)
{
    struct reel_error error;
    if (!comparison_run(comparison, &error))
        return cli_fail(&error);
    for (size_t i = 0; i < request->outputs.count; i++)
        if (!write_output(request, comparison, request->outputs.items[i], &error))
            return cli_fail(&error);

    for (int side = OLD; side < SIDES; side++)
        if (!comparison->sides[side].tally.rows.count)
            cli_warn("%s: the %s side has no %s samples", comparison->sides[side].profile->path,
                     side == OLD ? "old" : "new", comparison->sides[side].kind->name);
    progress_clear();
    size_t limit = request->limit ? request->limit : SIZE_MAX;
    if (request->format == FORMAT_JSON)
        comparison_print_json(comparison, limit, stdout);
    else
        comparison_print_table(comparison, limit, stdout);
    return comparison->regressions ? CLI_REGRESSION : CLI_OK;
}

static int run(int argc, char **argv)
{
    struct request request = {.limit = 20};
    struct comparison comparison = {.fail_above = -1, .drift_limit = 0.1};
    if (!parse(argc, argv, &request, &comparison))
        return CLI_USAGE;

    struct reel_error error;
    const char *old_path = request.inputs.items[0];
    const char *new_path = request.inputs.items[request.inputs.count - 1];
    struct profile *old = cli_open_profile(old_path, &request.symbols, &error), *new = old;
    if (old && strcmp(old_path, new_path) != 0)
        new = cli_open_profile(new_path, &request.symbols, &error);
    comparison.sides[OLD].profile = old;
    comparison.sides[NEW].profile = new;

    int status = new ? compare(&request, &comparison) : cli_fail(&error);
    comparison_deinit(&comparison);
    if (new &&new != old)
        profile_close(new);
    if (old)
        profile_close(old);
    return status;
}

static const struct cli_command diff_command = {
    .name = "diff",
    .rank = 90,
    .summary = "compare two runs or two phases by function; a gate for CI",
    .help =
        "Usage: stackreel diff OLD NEW [--kind KIND] [--per second|KIND] [--fail-above PERCENT]\n"
        "                      [--format table|json] [-o FILE]... [FILTER...]\n"
        "       stackreel diff FILE --old-phase NAME --new-phase NAME [OPTION...]\n"
        "\n"
        "Shows how each function's total changed, and whether by more than sampling noise.\n"
        "OLD and NEW are databases, logs or other tools' profiles.\n"
        "\n"
        "Options:\n"
        "  -k, --kind KIND      cpu, alloc, inuse, peak, mutex, block or a program's own;\n"
        "                       the first with samples by default\n"
        "  --old-phase NAME     only this phase of OLD\n"
        "  --new-phase NAME     only this phase of NEW\n"
        "  --per second|KIND    divide each side by its duration, or by its events of a kind\n"
        "  --requests OLD:NEW   divide by these counts, as a load generator reports them\n"
        "  --fail-above PERCENT\n"
        "                       exit 3 if a function's total grew by more than this share of\n"
        "                       the old grand total, and by more than noise\n"
        "  --drift PERCENT      count as noise up to this much of a change in CPU time that\n"
        "                       most functions share; 10 by default\n"
        "  -n, --limit N        print this many functions; 20 by default, 0 for all\n"
        "  --format FORMAT      table or json\n"
        "  -o, --output FILE    also write a flame graph (.html) or a pprof difference (.pb.gz);\n"
        "                       may be repeated\n"
        "  --title TEXT         the flame graph's heading\n"
        "\n"
        "Filters, for both sides:\n" CLI_FILTER_HELP "\n"
        "Options for a log:\n" CLI_SYMBOL_HELP "\n"
        "Examples:\n"
        "  stackreel diff before.db after.db -o diff.html\n"
        "  stackreel diff main.db branch.db --phase steady --per request --fail-above 5\n"
        "  stackreel diff run.db --old-phase warm-up --new-phase steady --kind alloc --per "
        "second\n",
    .run = run,
};
CLI_COMMAND(diff_command);
