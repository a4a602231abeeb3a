#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "analyzer/store/function_sums.h"
#include "cli/command.h"
#include "cli/source.h"
#include "cli/table.h"
#include "common/memory.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"

static const char help[] =
    "Usage: stackreel top FILE [--kind K] [FILTER...] [OPTION...]\n"
    "\n"
    "Lists the functions that cost most in a database or a log. 'self' is what a function\n"
    "spent itself, and 'total' includes what it called.\n"
    "\n"
    "Options:\n"
    "  -k, --kind K         cpu, alloc, inuse, peak, mutex, block or a kind of the program's\n"
    "                       own (default: the first of these that has samples)\n"
    "  --sort self|total    the order (default self)\n"
    "  -n, --limit N        how many functions to list; 0 for all (default 20)\n"
    "  --format FORMAT      table, or tsv, csv or json with exact numbers\n" CLI_FILTER_HELP
        CLI_SYMBOL_HELP "\n"
    "Examples:\n"
    "  stackreel top run.db\n"
    "  stackreel top run.db --kind mutex --phase steady --sort total\n"
    "  stackreel top run.reel --kind inuse --to 30s --label route=/search\n";

struct listing {
    const struct profile *profile;
    const struct profile_kind *kind;
    enum table_format format;
    bool by_total;
    uint64_t limit;
    struct amount whole;
};

static int compare_sizes(int64_t a, int64_t b)
{
    uint64_t left = a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
    uint64_t right = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    return (left < right) - (left > right);
}

static int heaviest_first(const void *left, const void *right, void *argument)
{
    const struct listing *listing = argument;
    const struct function_sum *a = left, *b = right;
    int by_self = compare_sizes(a->self, b->self), by_total = compare_sizes(a->total, b->total);
    int order = listing->by_total ? 2 * by_total + by_self : 2 * by_self + by_total;
    const char *const *names = listing->profile->functions.items;
    return order ? order : strcmp(names[a->function], names[b->function]);
}

static void format_value(const struct listing *listing, int64_t value, struct quantity *texts)
{
    bool for_people = listing->format == TABLE_ALIGNED;
    if (for_people)
        texts[0] = quantity_of((double)value, listing->kind->unit);
    else
        snprintf(texts[0].text, sizeof texts[0].text, "%" PRId64, value);
    double share = value && listing->whole.value ? (double)value / (double)listing->whole.value : 0;
    snprintf(texts[1].text, sizeof texts[1].text, for_people ? "%.1f%%" : "%.2f", 100 * share);
}

/* The heaviest function is often a wrapper, such as an allocator's, so its callers come next. */
static void suggest_callers(const struct listing *listing, const char *function)
{
    fflush(stdout);
    fputs("Next: stackreel query ", stderr);
    escape_shell(stderr, listing->profile->path);
    fputs(" callers function=", stderr);
    escape_shell(stderr, function);
    fputs(" kind=", stderr);
    escape_shell(stderr, listing->kind->name);
    putc('\n', stderr);
}

static void print_functions(const struct listing *listing, const struct tally *tally)
{
    static const char *const headings[] = {"self", "%", "total", "%", "function"};
    static const char *const fields[] = {"self", "self_percent", "total", "total_percent",
                                         "function"};
    struct function_sum *sums = sum_functions(listing->profile, tally);
    size_t count = 0;
    for (size_t i = 0; i < listing->profile->functions.count; i++)
        if (sums[i].last_row)
            sums[count++] = sums[i];
    qsort_r(sums, count, sizeof *sums, heaviest_first, (void *)listing);
    struct table *table =
        table_begin(stdout, listing->format, listing->format == TABLE_ALIGNED ? headings : fields,
                    REEL_COUNT_OF(fields), true);
    for (size_t i = 0; i < count && (!listing->limit || i < listing->limit); i++) {
        struct quantity texts[4];
        format_value(listing, sums[i].self, texts);
        format_value(listing, sums[i].total, texts + 2);
        table_add_row(
            table, (struct cell[]){{texts[0].text, true},
                                   {texts[1].text, true},
                                   {texts[2].text, true},
                                   {texts[3].text, true},
                                   {listing->profile->functions.items[sums[i].function], false}});
    }
    table_end(table);
    if (count > 0 && listing->format == TABLE_ALIGNED && !listing->by_total &&
        isatty(STDOUT_FILENO))
        suggest_callers(listing, listing->profile->functions.items[sums[0].function]);
    free(sums);
}

static void print_heading(const struct listing *listing, const struct tally *tally)
{
    struct amount stackless = {0};
    for (size_t i = 0; i < tally->rows.count; i++)
        if (listing->profile->stacks.items[tally->rows.items[i].key.stack].depth == 0)
            amount_add(&stackless, &tally->rows.items[i].amount);
    const char *unit = listing->kind->unit;
    escape_terminal(stdout, listing->kind->name);
    printf(": %s", quantity_of((double)listing->whole.value, unit).text);
    if (strcmp(unit, "nanoseconds") != 0 && strcmp(unit, "bytes") != 0) {
        putchar(' ');
        escape_terminal(stdout, unit);
    }
    printf(" from %s samples", count_text(listing->whole.samples));
    if (stackless.value)
        printf(", %s of it with an empty stack", quantity_of((double)stackless.value, unit).text);
    putchar('\n');
}

static bool list(struct listing *listing, const struct filter *filter, struct reel_error *error)
{
    struct tally tally = {0};
    bool ok = profile_select(listing->profile, listing->kind, filter, BY_STACK, &tally, error);
    listing->whole = tally_sum(&tally);
    if (ok && listing->format == TABLE_ALIGNED)
        print_heading(listing, &tally);
    if (ok && (tally.rows.count > 0 || listing->format != TABLE_ALIGNED))
        print_functions(listing, &tally);
    tally_deinit(&tally);
    return ok;
}

static int run(int argc, char **argv)
{
    struct listing listing = {.limit = 20};
    struct filter filter = {0};
    struct symbol_options symbols = {0};
    const char *kind = NULL, *sort = "self", *format = "table";
    const struct cli_option options[] = {
        {"kind", 'k', cli_text, &kind},
        {"sort", 0, cli_text, &sort},
        {"limit", 'n', cli_count, &listing.limit},
        {"format", 0, cli_text, &format},
        CLI_FILTER_OPTIONS(&filter),
        CLI_SYMBOL_OPTIONS(&symbols),
        {0},
    };
    struct cli_words operands;
    if (!cli_parse(argc, argv, options, &operands) ||
        !cli_expect_operands(&operands, 1, 1, "a database or a log"))
        return CLI_USAGE;
    int order = cli_choose("order", sort, (const char *[]){"self", "total", NULL});
    int format_index = order < 0 ? -1 : cli_choose("format", format, table_format_names);
    if (format_index < 0)
        return CLI_USAGE;
    listing.by_total = order == 1;
    listing.format = (enum table_format)format_index;

    struct reel_error error;
    struct profile *profile = cli_open_profile(operands.items[0], &symbols, &error);
    listing.profile = profile;
    listing.kind = profile ? profile_kind(profile, kind, &error) : NULL;
    bool ok = listing.kind && list(&listing, &filter, &error);
    profile_close(profile);
    return ok ? CLI_OK : cli_fail(&error);
}

static const struct cli_command command = {"top", 60, "list the functions that cost most", help,
                                           run};
CLI_COMMAND(command);
