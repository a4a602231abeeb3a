#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "cli/command.h"
#include "cli/names.h"
#include "cli/output_name.h"
#include "cli/source.h"
#include "common/memory.h"
#include "common/text/progress.h"
#include "common/text/quantity.h"
#include "common/units.h"

struct diff_job {
    struct strings inputs, outputs;
    struct symbol_options symbols;
    const char *title;
    bool is_json;
    uint64_t limit;
    struct recording_choice choices[SIDES]; /* each side's own */
};

#define NOT_GIVEN (-1)

/* What one side has in place of --phase, --from and --to. */
struct side_options {
    const char *phase;
    int64_t from_ns, to_ns;
};

static const char *const side_names[] = {"old", "new"};

static const char *take_edge(const char *value, void *target)
{
    cli_check_time_unit("a window's edge at", value, CLI_LONG_TIME);
    return cli_time(value, target);
}

static bool has_window(const struct side_options *side)
{
    return side->from_ns != NOT_GIVEN || side->to_ns != NOT_GIVEN;
}

static bool has_own_time(const struct side_options *side)
{
    return side->phase || has_window(side);
}

static void warn_if_dropped(const char *name, bool is_dropped)
{
    if (is_dropped)
        cli_warn("--%s is dropped, because --old-%s and --new-%s take its place", name, name, name);
}

static int make_filters(const struct filter *both, const struct side_options *sides,
                        struct filter *filters)
{
    const struct side_options *old = &sides[OLD], *new = &sides[NEW];
    warn_if_dropped("phase", both->phase && old->phase && new->phase);
    warn_if_dropped("from", both->from_ns && MIN(old->from_ns, new->from_ns) != NOT_GIVEN);
    warn_if_dropped("to", both->to_ns && MIN(old->to_ns, new->to_ns) != NOT_GIVEN);
    for (int side = OLD; side < SIDES; side++) {
        const struct side_options *own = &sides[side];
        struct filter *filter = &filters[side];
        *filter = *both;
        filter->phase = own->phase ?: both->phase;
        filter->from_ns = own->from_ns == NOT_GIVEN ? both->from_ns : own->from_ns;
        filter->to_ns = own->to_ns == NOT_GIVEN ? both->to_ns : own->to_ns;
        if ((filter->to_ns || own->to_ns != NOT_GIVEN) && filter->from_ns >= filter->to_ns)
            return cli_usage_error("the %s window must begin before it ends, and is from %s to %s",
                                   side_names[side], time_text(filter->from_ns),
                                   time_text(filter->to_ns));
    }
    return CLI_OK;
}

static bool has_own_part(const struct diff_job *job, const struct side_options *sides, int side)
{
    return has_own_time(&sides[side]) || !recording_choice_is_empty(&job->choices[side]);
}

/* A side's own hosts take the place of --host, and each of its tags that of --tag with that key. */
static void add_common_choice(const struct recording_choice *both, struct recording_choice *own)
{
    struct recording_choice given = *own;
    own->tags = (struct strings){0};
    for (size_t i = 0; i < given.tags.count; i++)
        cli_list(given.tags.items[i], &own->tags);
    if (!own->hosts.count)
        own->hosts = both->hosts;
    for (size_t i = 0; i < both->tags.count; i++)
        if (!tags_have_key(&given.tags, both->tags.items[i]))
            cli_list(both->tags.items[i], &own->tags);
}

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
    uint64_t *requests = target;
    char *copy = must_copy_text(value), *second = copy;
    const char *first = strsep(&second, ":");
    bool is_valid = second && reel_parse_count(first, 1, INT64_MAX, &requests[OLD]) &&
                    reel_parse_count(second, 1, INT64_MAX, &requests[NEW]);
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

static bool check_output(const char *path)
{
    if (!is_page(path) && !ends_with(path, ".gz") && !ends_with(path, ".pprof")) {
        cli_usage_error("--output needs a name that ends in .html (a flame graph) or .pb.gz "
                        "(pprof), not '%s'",
                        path);
        return false;
    }
    cli_check_output_name(path, is_page(path) ? CONTENT_PAGE : CONTENT_PPROF);
    return true;
}

static int parse(int argc, char **argv, struct diff_job *job, struct comparison_options *comparison)
{
    struct side_options sides[] = {{NULL, NOT_GIVEN, NOT_GIVEN}, {NULL, NOT_GIVEN, NOT_GIVEN}};
    const char *format = "table";
    bool wants_totals = false;
    struct filter filter = {0};
    const struct cli_option options[] = {
        {"kind", 'k', cli_text, &comparison->kind},
        {"old-phase", 0, cli_text, &sides[OLD].phase},
        {"new-phase", 0, cli_text, &sides[NEW].phase},
        {"old-from", 0, take_edge, &sides[OLD].from_ns},
        {"old-to", 0, take_edge, &sides[OLD].to_ns},
        {"new-from", 0, take_edge, &sides[NEW].from_ns},
        {"new-to", 0, take_edge, &sides[NEW].to_ns},
        {"old-tag", 0, cli_label, &job->choices[OLD].tags},
        {"new-tag", 0, cli_label, &job->choices[NEW].tags},
        {"old-host", 0, cli_list, &job->choices[OLD].hosts},
        {"new-host", 0, cli_list, &job->choices[NEW].hosts},
        {"totals", 0, cli_flag, &wants_totals},
        {"per", 0, cli_text, &comparison->per},
        {"requests", 0, take_requests, comparison->requests},
        {"fail-above", 0, take_percent, &comparison->fail_above},
        {"allow-incomplete", 0, cli_flag, &comparison->allows_incomplete},
        {"drift", 0, take_percent, &comparison->drift_limit},
        {"limit", 'n', cli_count, &job->limit},
        {"format", 0, cli_text, &format},
        {"output", 'o', cli_list, &job->outputs},
        {"title", 0, cli_text, &job->title},
        CLI_CHARGE_OPTION(&job->symbols),
        CLI_NAMES_OPTION,
        CLI_FILTER_OPTIONS(&filter),
        CLI_SYMBOL_OPTIONS(&job->symbols),
        {0},
    };
    if (!cli_parse(argc, argv, options, &job->inputs) ||
        !cli_expect_operands(
            &job->inputs, has_own_part(job, sides, OLD) && has_own_part(job, sides, NEW) ? 1 : 2, 2,
            "two profiles, or one with --old-phase and --new-phase or with a "
            "window, a tag or a host for each side"))
        return CLI_USAGE;
    for (size_t i = 0; i < job->outputs.count; i++)
        if (!check_output(job->outputs.items[i]))
            return CLI_USAGE;
    if (wants_totals && (comparison->per || comparison->requests[OLD]))
        return cli_usage_error("--totals excludes --per and --requests");
    if (comparison->requests[OLD] && comparison->per && strcmp(comparison->per, "request") != 0)
        return cli_usage_error("--per and --requests exclude each other");
    if (comparison->requests[OLD])
        comparison->per = "request";
    comparison->evens_out_time =
        !wants_totals && (has_window(&sides[OLD]) || has_window(&sides[NEW]));
    if (make_filters(&filter, sides, comparison->filters) != CLI_OK)
        return CLI_USAGE;
    for (int side = OLD; side < SIDES; side++) {
        comparison->filters[side].recordings = job->choices[side];
        add_common_choice(&filter.recordings, &comparison->filters[side].recordings);
    }
    int chosen = cli_choose("format", format, (const char *[]){"table", "json", NULL});
    job->is_json = chosen == 1;
    return chosen >= 0 ? CLI_OK : CLI_USAGE;
}

static bool write_output(const struct diff_job *job, const struct comparison *comparison,
                         const char *path, struct reel_error *error)
{
    struct output output;
    if (!cli_open_output(&output, path, job->inputs.items, job->inputs.count, error))
        return false;
    if (!is_page(path)) {
        comparison_write_pprof(comparison, output.stream);
    } else if (!report_write_comparison(comparison, job->title, output.stream, error)) {
        output_discard(&output);
        return false;
    }
    return output_commit(&output, error);
}

static void print_table(const struct comparison *comparison,
                        const struct comparison_options *options, size_t limit)
{
    struct short_names *names = cli_short_names(options->profiles[OLD], options->profiles[NEW]);
    if (comparison_print_table(comparison, limit, names, stdout))
        cli_explain_short_names();
    short_names_destroy(names);
}

static int print_comparison(const struct diff_job *job, const struct comparison_options *options,
                            const struct comparison *comparison)
{
    struct reel_error error;
    for (size_t i = 0; i < job->outputs.count; i++)
        if (!write_output(job, comparison, job->outputs.items[i], &error))
            return cli_fail(&error);
    comparison_warn(comparison, cli_warn);
    progress_clear();
    size_t limit = job->limit ? job->limit : SIZE_MAX;
    if (job->is_json)
        comparison_print_json(comparison, limit, stdout);
    else
        print_table(comparison, options, limit);
    static const int statuses[] = {[OUTCOME_PASSED] = CLI_OK,
                                   [OUTCOME_FAILED] = CLI_REGRESSION,
                                   [OUTCOME_INCONCLUSIVE] = CLI_INCONCLUSIVE};
    return statuses[comparison_outcome(comparison)];
}

static int explain_failure(const struct comparison_options *options, const struct reel_error *error)
{
    if (!options->profiles[NEW] || error->code != ENODATA || options->fail_above < 0 ||
        options->allows_incomplete)
        return cli_fail(error);
    cli_error("inconclusive: %s", error->message);
    return CLI_INCONCLUSIVE;
}

static int run(int argc, char **argv)
{
    struct diff_job job = {.limit = 20};
    struct comparison_options options = {.fail_above = -1, .drift_limit = 0.1};
    if (parse(argc, argv, &job, &options) != CLI_OK)
        return CLI_USAGE;

    struct reel_error error;
    const char *old_path = job.inputs.items[0];
    const char *new_path = job.inputs.items[job.inputs.count - 1];
    struct profile *old =
        cli_open_profile(old_path, &job.symbols, &options.filters[OLD], FOR_SELECTION, &error);
    struct profile *new = old;
    if (old && (strcmp(old_path, new_path) != 0 || !recording_choice_is_empty(&job.choices[OLD]) ||
                !recording_choice_is_empty(&job.choices[NEW])))
        new =
            cli_open_profile(new_path, &job.symbols, &options.filters[NEW], FOR_SELECTION, &error);
    if (old && new) {
        profile_label_functions(old, new);
        profile_label_functions(new, old);
    }
    options.profiles[OLD] = old;
    options.profiles[NEW] = new;
    struct comparison *comparison = new ? comparison_create(&options, &error) : NULL;
    int status = comparison ? print_comparison(&job, &options, comparison)
                            : explain_failure(&options, &error);
    comparison_destroy(comparison);
    if (new != old)
        profile_close(new);
    profile_close(old);
    return status;
}

const struct cli_command diff_command = {
    .name = "diff",
    .summary = "compare two runs, phases or windows by function; a gate for CI",
    .help =
        "Usage: stackreel diff OLD NEW [--kind KIND] [--per second|KIND] [--fail-above PERCENT]\n"
        "                      [--format table|json] [-o FILE]... [FILTER...]\n"
        "       stackreel diff FILE --old-phase NAME --new-phase NAME [OPTION...]\n"
        "       stackreel diff FILE --old-from TIME --old-to TIME --new-from TIME --new-to TIME\n"
        "       stackreel diff FILE --old-tag KEY=VALUE --new-tag KEY=VALUE [OPTION...]\n"
        "\n"
        "Shows how each function's total changed, and whether by more than sampling noise.\n"
        "OLD and NEW are databases, logs or other tools' profiles.\n"
        "\n"
        "Options:\n"
        "  -k, --kind KIND      cpu, alloc, inuse, peak, mutex, block or a program's own\n"
        "                       (default: the first of these with samples); or wall, without its\n"
        "                       idle time by default; or holder, mapped or mapped_peak\n"
        "  --old-phase NAME     only this phase of OLD\n"
        "  --new-phase NAME     only this phase of NEW\n"
        "  --old-from TIME      only from this time of OLD\n"
        "  --old-to TIME        only up to this time of OLD\n"
        "  --new-from TIME      only from this time of NEW\n"
        "  --new-to TIME        only up to this time of NEW\n"
        "  --old-tag KEY=VALUE  only the recordings of OLD with this tag; may be repeated\n"
        "  --new-tag KEY=VALUE  only the recordings of NEW with this tag; may be repeated\n"
        "  --old-host NAME      only these hosts of OLD; may be repeated\n"
        "  --new-host NAME      only these hosts of NEW; may be repeated\n"
        "  --totals             compare totals even if those windows differ in length; by\n"
        "                       default such windows are compared per second\n"
        "  --per second|KIND    divide each side by its duration, or by its events of a kind\n"
        "  --requests OLD:NEW   divide by these counts, as a load generator reports them\n"
        "  --fail-above PERCENT\n"
        "                       exit 3 if a function's total grew by more than this share of\n"
        "                       the old grand total, and by more than noise; exit 4 if missing\n"
        "                       data could change that verdict\n"
        "  --allow-incomplete   give the verdict from the data that there is, and never exit 4\n"
        "  --drift PERCENT      count as noise up to this much of a change in CPU time that\n"
        "                       most functions share; 10 by default\n"
        "  -n, --limit N        print this many functions; 20 by default, 0 for all\n"
        "  --format FORMAT      table or json\n"
        "  -o, --output FILE    also write a flame graph (.html) or a pprof difference (.pb.gz);\n"
        "                       may be repeated\n"
        "  --title TEXT         the flame graph's heading\n" CLI_CHARGE_HELP CLI_NAMES_HELP "\n"
        "Filters, for both sides:\n" CLI_FILTER_HELP "\n"
        "Options for a log:\n" CLI_SYMBOL_HELP "\n"
        "Examples:\n"
        "  stackreel diff before.db after.db -o diff.html\n"
        "  stackreel diff main.db branch.db --phase steady --per request --fail-above 5\n"
        "  stackreel diff run.db --old-to 1m --new-from 9m -o diff.html\n"
        "  stackreel diff run.db --old-phase warm-up --new-phase steady --kind alloc --per "
        "second\n",
    .run = run,
};
