#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/follow.h"
#include "cli/names.h"
#include "cli/source.h"
#include "cli/table.h"
#include "common/clock.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"

enum {
    MOST_REASONS = 4,
    MOST_HEADING_LINES = 5, /* of wall time, with the names of the columns */
};

static const char help[] =
    "Usage: stackreel top FILE [--kind K] [FILTER...] [OPTION...]\n"
    "\n"
    "Lists the functions that cost most in a database or a log. 'self' is what a function\n"
    "spent itself, and 'total' includes what it called.\n"
    "\n"
    "Options:\n"
    "  -k, --kind K         cpu, alloc, inuse, peak, mutex, block or a kind of the program's\n"
    "                       own (default: the first of these that has samples); or wall,\n"
    "                       without its idle time by default; or holder, mapped or mapped_peak\n"
    "  --sort self|total    the order (default self)\n"
    "  -n, --limit N        how many functions to list; 0 for all (default 20)\n"
    "  --format FORMAT      table, or tsv, csv or json with exact numbers\n"
    "  -f, --follow         show a log again and again while it is written, until it ends\n"
    "  --interval TIME      how often, with --follow (default 1s)\n" CLI_CHARGE_HELP CLI_NAMES_HELP
        CLI_FILTER_HELP CLI_SYMBOL_HELP "\n"
    "Examples:\n"
    "  stackreel top run.db\n"
    "  stackreel top run.db --kind mutex --phase steady --sort total\n"
    "  stackreel top run.db --kind wall --span request --slower-than p99\n"
    "  stackreel top run.reel --follow --last 10s\n"
    "  stackreel top run.db --frames managed\n"
    "  stackreel top run.db --charge own\n"
    "  stackreel top run.reel --kind inuse --to 30s --label route=/search\n";

struct listing {
    const char *path;
    const char *kind_name; /* as given */
    struct filter given_filter;
    const struct kind *kind;
    struct filter filter; /* with the kind's defaults */
    enum table_format format;
    bool by_total, charges_own_code;
    uint64_t limit;
    struct ranking ranking;
};

static void format_value(const struct listing *listing, int64_t value, struct quantity *texts)
{
    bool for_people = listing->format == TABLE_ALIGNED;
    if (for_people)
        texts[0] = quantity_of((double)value, listing->kind->unit);
    else
        snprintf(texts[0].text, sizeof texts[0].text, "%" PRId64, value);
    int64_t whole = listing->ranking.value;
    double share = value && whole ? (double)value / (double)whole : 0;
    snprintf(texts[1].text, sizeof texts[1].text, for_people ? "%.1f%%" : "%.2f", 100 * share);
}

/* The heaviest function is often a wrapper, such as an allocator's, so its callers come next. */
static void suggest_callers(const struct listing *listing, const char *function)
{
    fflush(stdout);
    fputs("Next: stackreel query ", stderr);
    escape_shell(stderr, listing->path);
    fputs(" callers function=", stderr);
    escape_shell(stderr, function);
    fputs(" kind=", stderr);
    escape_shell(stderr, listing->kind->name);
    fputs(listing->charges_own_code ? " --charge own" : "", stderr);
    fputs(listing->given_filter.managed_only ? " --frames managed\n" : "\n", stderr);
}

/* `room` is SIZE_MAX unless the table is to be drawn again. */
static void print_functions(FILE *out, const struct listing *listing, const struct profile *profile,
                            size_t room)
{
    static const char *const headings[] = {"self", "%", "total", "%", "function"};
    static const char *const fields[] = {"self", "self_percent", "total", "total_percent",
                                         "function"};
    const struct function_cost *costs = listing->ranking.functions;
    size_t count = MIN(listing->ranking.function_count, room);
    struct table *table =
        table_begin(out, listing->format, listing->format == TABLE_ALIGNED ? headings : fields,
                    REEL_COUNT_OF(fields), true);
    struct short_names *names = cli_short_names(profile, NULL);
    table_shorten_names(table, names);
    for (size_t i = 0; i < count && (!listing->limit || i < listing->limit); i++) {
        struct quantity texts[4];
        format_value(listing, costs[i].self, texts);
        format_value(listing, costs[i].total, texts + 2);
        table_add_row(table, (struct cell[]){{texts[0].text, true},
                                             {texts[1].text, true},
                                             {texts[2].text, true},
                                             {texts[3].text, true},
                                             {costs[i].name, false}});
    }
    if (table_end(table) && room == SIZE_MAX)
        cli_explain_short_names();
    if (count > 0 && room == SIZE_MAX && listing->format == TABLE_ALIGNED && !listing->by_total &&
        strcmp(costs[0].name, NO_MANAGED_FRAMES) != 0 && isatty(STDOUT_FILENO))
        suggest_callers(listing, short_names_apply(names, costs[0].name));
    short_names_destroy(names);
}

static void print_heading(FILE *out, const struct listing *listing)
{
    const struct ranking *ranking = &listing->ranking;
    const char *unit = listing->kind->unit;
    escape_terminal(out, listing->kind->name);
    fprintf(out, ": %s", quantity_of((double)ranking->value, unit).text);
    if (!quantity_shows_unit(unit)) {
        putc(' ', out);
        escape_terminal(out, unit);
    }
    fprintf(out, " from %s samples", count_text(ranking->samples));
    if (ranking->stackless_value)
        fprintf(out, ", %s of it with an empty stack",
                quantity_of((double)ranking->stackless_value, unit).text);
    putc('\n', out);
}

static void print_share(FILE *out, const char *separator, const char *name, double value,
                        double whole)
{
    fputs(separator, out);
    escape_terminal(out, name);
    fprintf(out, " %s (%.1f%%)", time_text(value), 100 * value / whole);
}

static void print_activities(FILE *out, const struct ranking *ranking)
{
    double whole = (double)ranking->value, states[REEL_COUNT_OF(thread_state_names)] = {0};
    for (size_t i = 0; i < ranking->activities.count; i++)
        states[ranking->activities.items[i].activity.state] +=
            (double)ranking->activities.items[i].value;
    for (size_t state = REEL_STATE_RUNNING; state < REEL_COUNT_OF(states); state++)
        print_share(out, state == REEL_STATE_RUNNING ? "  " : ", ", thread_state_names[state],
                    states[state], whole);
    size_t shown = 0;
    double others = 0;
    for (size_t i = 0; i < ranking->activities.count; i++) {
        const struct activity_cost *cost = &ranking->activities.items[i];
        if (cost->activity.state != REEL_STATE_BLOCKED)
            continue;
        if (shown++ < MOST_REASONS)
            print_share(out, shown == 1 ? "\n  blocked in " : ", ",
                        cost->activity.reason ?: "unknown calls", (double)cost->value, whole);
        else
            others += (double)cost->value;
    }
    if (shown > MOST_REASONS)
        print_share(out, ", ", "others", others, whole);
    putc('\n', out);
}

/* Beside a table for programs, this goes to standard error. */
static void print_idle_time(FILE *out, const struct listing *listing, const struct filter *filter)
{
    bool for_people = listing->format == TABLE_ALIGNED;
    int64_t idle_ns = listing->ranking.idle_value;
    if (idle_ns && filter->idle == IDLE_WITHOUT)
        cli_say(for_people ? out : stderr,
                "%sleft out: %s in which threads waited for work; see it with --idle only or "
                "--idle with",
                for_people ? "  " : "stackreel: ", time_text(idle_ns));
    else if (idle_ns && filter->idle == IDLE_WITH && for_people)
        cli_say(out, "  included: %s in which threads waited for work", time_text(idle_ns));
}

static void print_overview(FILE *out, const struct listing *listing, const struct profile *profile,
                           const struct filter *filter)
{
    print_heading(out, listing);
    if (filter->slower_than.percentile > 0)
        cli_say(out, "  in '%s' spans slower than p%g, which is %s", filter->span,
                filter->slower_than.percentile,
                time_text(MAX(0, profile_span_limit(profile, filter))));
    if (kind_has_states(listing->kind) && listing->ranking.value > 0)
        print_activities(out, &listing->ranking);
}

static bool rank(void *argument, const struct profile *profile, warn_function *warn,
                 struct reel_error *error)
{
    struct listing *listing = argument;
    ranking_deinit(&listing->ranking);
    listing->ranking = (struct ranking){0};
    listing->filter = listing->given_filter;
    if (!(listing->kind = profile_kind(profile, listing->kind_name, error)))
        return false;
    filter_set_idle_apart(&listing->filter, listing->kind);
    if (!profile_rank(profile, listing->kind, &listing->filter, listing->by_total,
                      &listing->ranking, warn, error))
        return false;
    if (listing->format != TABLE_ALIGNED && listing->ranking.is_empty)
        warn("no samples of this kind %s",
             filter_is_empty(&listing->filter) ? "were recorded" : "pass the filter");
    return true;
}

static void print(void *argument, const struct profile *profile, struct screen_room room)
{
    const struct listing *listing = argument;
    if (listing->format == TABLE_ALIGNED)
        print_overview(room.stream, listing, profile, &listing->filter);
    print_idle_time(room.stream, listing, &listing->filter);
    size_t heading = kind_has_states(listing->kind) ? MOST_HEADING_LINES : 2;
    if (!listing->ranking.is_empty || listing->format != TABLE_ALIGNED)
        print_functions(room.stream, listing, profile,
                        room.lines == SIZE_MAX ? SIZE_MAX : MAX(room.lines, heading + 1) - heading);
}

static int list_once(struct listing *listing, const struct symbol_options *symbols)
{
    struct reel_error error;
    struct profile *profile =
        cli_open_profile(listing->path, symbols, &listing->given_filter, FOR_SELECTION, &error);
    bool ok = profile && rank(listing, profile, cli_warn, &error);
    if (ok)
        print(listing, profile, (struct screen_room){stdout, SIZE_MAX});
    profile_close(profile);
    return ok ? CLI_OK : cli_fail(&error);
}

static const char *take_interval(const char *value, void *target)
{
    return cli_length("--interval", value, target);
}

static int run(int argc, char **argv)
{
    struct listing listing = {.limit = 20};
    bool follows = false;
    int64_t interval_ns = SECOND;
    struct symbol_options symbols = {0};
    const char *sort = "self", *format = "table";
    const struct cli_option options[] = {
        {"kind", 'k', cli_text, &listing.kind_name},
        {"sort", 0, cli_text, &sort},
        {"limit", 'n', cli_count, &listing.limit},
        {"format", 0, cli_text, &format},
        {"follow", 'f', cli_flag, &follows},
        {"interval", 0, take_interval, &interval_ns},
        CLI_CHARGE_OPTION(&symbols),
        CLI_NAMES_OPTION,
        CLI_FILTER_OPTIONS(&listing.given_filter),
        CLI_SYMBOL_OPTIONS(&symbols),
        {0},
    };
    if (!cli_parse_with_source(argc, argv, options, &listing.path))
        return CLI_USAGE;
    int order = cli_choose("order", sort, (const char *[]){"self", "total", NULL});
    int format_index = order < 0 ? -1 : cli_choose("format", format, table_format_names);
    if (format_index < 0)
        return CLI_USAGE;
    listing.by_total = order == 1;
    listing.charges_own_code = symbols.charge == CHARGE_OWN;
    listing.format = (enum table_format)format_index;

    struct repeated_question question = {
        .options = {listing.path, listing.kind_name, listing.given_filter, &symbols},
        .interval_ns = interval_ns,
        .is_for_people = listing.format == TABLE_ALIGNED,
        .answer = rank,
        .print = print,
        .argument = &listing};
    int status = follows ? cli_follow(&question) : list_once(&listing, &symbols);
    ranking_deinit(&listing.ranking);
    return status;
}

const struct cli_command top_command = {"top", "list the functions that cost most", help, run};
