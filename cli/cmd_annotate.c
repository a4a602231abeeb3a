#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "cli/command.h"
#include "cli/names.h"
#include "cli/source.h"
#include "cli/source_text.h"
#include "cli/table.h"
#include "common/text/quantity.h"

static const char help[] =
    "Usage: stackreel annotate FILE FUNCTION [--kind K] [FILTER...] [OPTION...]\n"
    "\n"
    "Shows a function's callers and callees, summed over all paths, and its costliest lines\n"
    "with their source text. 'self' is what a line spent itself, and 'total' includes what it\n"
    "called. It warns if a source file is newer than the binary. FUNCTION is a name as top\n"
    "shows it, whole or short.\n"
    "\n"
    "Options:\n"
    "  -k, --kind K         as for top (default: the first that has samples)\n"
    "  -n, --limit N        how many callers, callees and lines; 0 for all (default 20)\n"
    "  -C, --context N      lines of text on either side of each (default 3)\n"
    "  --format FORMAT      table, or tsv, csv or json with exact numbers\n" CLI_SOURCE_TEXT_HELP
        CLI_CHARGE_HELP CLI_NAMES_HELP CLI_FILTER_HELP CLI_SYMBOL_HELP "\n"
    "Examples:\n"
    "  stackreel annotate run.db parse\n"
    "  stackreel annotate run.db parse --kind alloc --phase steady -n 5\n"
    "  stackreel annotate run.db parse --source-map /build/app=.\n";

struct printer {
    const struct annotation_request *request;
    const struct annotation *annotation;
    struct short_names *names;
    bool has_shortened;
};

static size_t count_shown(const struct printer *printer, const function_costs *calls)
{
    return MIN(calls->count, printer->request->limit ?: SIZE_MAX);
}

/* ---- For people. Values come first, so that no text can push them out of sight. ---- */

#define COST_COLUMNS "%10s %6s"

static struct quantity value_text(const struct printer *printer, int64_t value)
{
    return quantity_of((double)value, printer->request->kind->unit);
}

static struct quantity share_text(int64_t value, int64_t whole)
{
    struct quantity share;
    snprintf(share.text, sizeof share.text, "%.1f%%",
             value && whole ? 100 * (double)value / (double)whole : 0);
    return share;
}

static void print_cost(const struct printer *printer, int64_t value, int64_t whole, bool is_shown)
{
    printf(COST_COLUMNS "  ", is_shown ? value_text(printer, value).text : "",
           is_shown ? share_text(value, whole).text : "");
}

static void print_rest(size_t count, const char *noun)
{
    if (count)
        printf("%19sand %s more %s%s; -n 0 lists all\n", "", count_text(count), noun,
               count > 1 ? "s" : "");
}

static void print_calls(struct printer *printer, const char *noun, const function_costs *calls,
                        int64_t whole)
{
    if (calls->count)
        printf("\n" COST_COLUMNS "  %s\n", "total", "%", noun);
    for (size_t i = 0; i < count_shown(printer, calls); i++) {
        const char *name = short_names_apply(printer->names, calls->items[i].name);
        printer->has_shortened |= name != calls->items[i].name;
        print_cost(printer, calls->items[i].total, whole, true);
        cli_say(stdout, "%s", name);
    }
    print_rest(calls->count - count_shown(printer, calls), noun);
}

static void print_lines(const struct printer *printer, const struct annotated_function *function)
{
    for (size_t i = 0; i < function->lines.count; i++) {
        const struct annotated_line *line = &function->lines.items[i];
        if (i == 0 || strcmp(line->file, line[-1].file) != 0) {
            putchar('\n');
            cli_say(stdout, COST_COLUMNS "  " COST_COLUMNS "  %6s  %s", "self", "%", "total", "%",
                    "line", *line->file ? line->file : "(no file is known)");
        } else if (line->text && line[-1].text && line->line != line[-1].line + 1) {
            printf("%44s\n", "...");
        }
        print_cost(printer, line->self, function->cost.total, line->self != 0);
        print_cost(printer, line->total, function->cost.total, line->has_cost);
        if (line->line)
            printf("%6" PRIu32 "%s%s\n", line->line, line->text && *line->text ? "  " : "",
                   line->text ?: "");
        else
            printf("%6s\n", "?");
    }
    print_rest(function->omitted_lines, "line");
}

static void print_for_people(struct printer *printer, const struct annotated_function *function)
{
    const struct kind *kind = printer->request->kind;
    const struct function_cost *cost = &function->cost;
    int64_t whole = printer->annotation->value;
    bool needs_unit = !quantity_shows_unit(kind->unit);
    cli_say(stdout, "%s", cost->name);
    cli_say(stdout, "%s: self %s (%s), total %s (%s) of %s%s%s; the shares below are of this total",
            kind->name, value_text(printer, cost->self).text, share_text(cost->self, whole).text,
            value_text(printer, cost->total).text, share_text(cost->total, whole).text,
            value_text(printer, whole).text, needs_unit ? " " : "", needs_unit ? kind->unit : "");
    print_calls(printer, "caller", &function->callers, cost->total);
    print_calls(printer, "callee", &function->callees, cost->total);
    print_lines(printer, function);
}

/* ---- For programs: one table, whose column `part` says what a row is ---- */

struct number {
    char text[24];
};

static struct number number_of(int64_t value)
{
    struct number number;
    snprintf(number.text, sizeof number.text, "%" PRId64, value);
    return number;
}

/* `call` and `line` may be NULL. */
static void add_row(struct table *table, const char *part,
                    const struct annotated_function *function, const struct function_cost *call,
                    const struct annotated_line *line)
{
    struct number self = number_of(line ? line->self : function->cost.self);
    struct number total = number_of(call ? call->total : line ? line->total : function->cost.total);
    struct number number = number_of(line ? line->line : 0);
    table_add_row(table, (struct cell[]){{part, false},
                                         {call ? NULL : self.text, true},
                                         {total.text, true},
                                         {function->cost.name, false},
                                         {call ? call->name : NULL, false},
                                         {line ? line->file : NULL, false},
                                         {line ? number.text : NULL, true},
                                         {line ? line->text : NULL, false}});
}

static void print_for_programs(const struct printer *printer, enum table_format format)
{
    static const char *const fields[] = {"part",  "self", "total", "function",
                                         "other", "file", "line",  "text"};
    struct table *table = table_begin(stdout, format, fields, REEL_COUNT_OF(fields), true);
    for (size_t i = 0; i < printer->annotation->functions.count; i++) {
        const struct annotated_function *function = &printer->annotation->functions.items[i];
        add_row(table, "function", function, NULL, NULL);
        for (size_t k = 0; k < count_shown(printer, &function->callers); k++)
            add_row(table, "caller", function, &function->callers.items[k], NULL);
        for (size_t k = 0; k < count_shown(printer, &function->callees); k++)
            add_row(table, "callee", function, &function->callees.items[k], NULL);
        for (size_t k = 0; k < function->lines.count; k++)
            add_row(table, function->lines.items[k].has_cost ? "line" : "context", function, NULL,
                    &function->lines.items[k]);
    }
    table_end(table);
}

static void print(const struct profile *profile, struct printer *printer, enum table_format format)
{
    const struct annotation_request *request = printer->request;
    if (printer->annotation->functions.count == 0)
        cli_warn("no sample of the kind '%s' %shas '%s' in its stack", request->kind->name,
                 filter_is_empty(&request->filter) ? "" : "that passes the filter ",
                 request->function);
    if (format != TABLE_ALIGNED) {
        print_for_programs(printer, format);
        return;
    }
    printer->names = cli_short_names(profile, NULL);
    for (size_t i = 0; i < printer->annotation->functions.count; i++) {
        fputs(i ? "\n" : "", stdout);
        print_for_people(printer, &printer->annotation->functions.items[i]);
    }
    if (printer->has_shortened)
        cli_explain_short_names();
    short_names_destroy(printer->names);
}

static int run(int argc, char **argv)
{
    struct annotation_request request = {.limit = 20, .context = 3};
    struct symbol_options symbols = {0};
    const char *kind = NULL, *format = "table";
    const struct cli_option options[] = {
        {"kind", 'k', cli_text, &kind},
        {"limit", 'n', cli_count, &request.limit},
        {"context", 'C', cli_count, &request.context},
        {"format", 0, cli_text, &format},
        CLI_SOURCE_TEXT_OPTIONS(&request.sources),
        CLI_CHARGE_OPTION(&symbols),
        CLI_NAMES_OPTION,
        CLI_FILTER_OPTIONS(&request.filter),
        CLI_SYMBOL_OPTIONS(&symbols),
        {0},
    };
    struct strings operands;
    if (!cli_parse(argc, argv, options, &operands) ||
        !cli_expect_operands(&operands, 2, 2, "a database or a log, then a function's name"))
        return CLI_USAGE;
    int format_index = cli_choose("format", format, table_format_names);
    if (format_index < 0)
        return CLI_USAGE;
    request.function = operands.items[1];
    cli_share_paths(operands.items[0], &symbols, &request.sources);

    struct reel_error error;
    struct annotation annotation = {0};
    struct profile *profile =
        cli_open_profile(operands.items[0], &symbols, &request.filter, FOR_SELECTION, &error);
    request.kind = profile ? profile_kind(profile, kind, &error) : NULL;
    enum idle_choice given = request.filter.idle;
    if (request.kind)
        filter_set_idle_apart(&request.filter, request.kind);
    bool ok = request.kind && profile_annotate(profile, &request, &annotation, cli_warn, &error);
    if (ok && given == IDLE_UNSAID && request.filter.idle == IDLE_WITHOUT)
        cli_explain_idle_time();
    if (ok)
        print(profile, &(struct printer){&request, .annotation = &annotation},
              (enum table_format)format_index);
    annotation_deinit(&annotation);
    profile_close(profile);
    return ok ? CLI_OK : cli_fail(&error);
}

const struct cli_command annotate_command = {
    "annotate", "show a function's callers, callees and costliest source lines", help, run};
