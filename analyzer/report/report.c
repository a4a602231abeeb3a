/* One HTML file that shows a profile or a comparison. */
#include <string.h>

#include "analyzer/diff/comparison.h"
#include "analyzer/report/gaps.h"
#include "analyzer/report/graph.h"
#include "analyzer/report/page.h"
#include "analyzer/report/timeline.h"
#include "common/memory.h"
#include "common/text/progress.h"
#include "common/text/quantity.h"

enum {
    MOST_PHASES = 200 /* each costs a pass over the events, and a copy of its stacks' weights */
};

struct report {
    const struct profile *profile;
    struct page page;
    struct graph *graph;
    char *phases[MOST_PHASES];
    size_t phase_count, phases_left_out;
};

/* The recorded command, if there is just one; else the profile's path. */
static const char *default_title(const struct profile *profile)
{
    const char *title = NULL;
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        const char *command = profile->summary.recordings.items[i].command;
        if (command && title && strcmp(command, title) != 0)
            return profile->path;
        title = command ? command : title;
    }
    return title && *title ? title : profile->path;
}

static bool add_phase(void *argument, const char *name)
{
    struct report *report = argument;
    if (report->phase_count == MOST_PHASES) {
        report->phases_left_out++;
    } else {
        report->phases[report->phase_count++] = must_copy_text(name);
        json_text(&report->page.json, NULL, name);
    }
    return true;
}

static void begin_kind(const struct kind *kind, struct json *json)
{
    json_open(json, NULL, '{');
    json_text(json, "name", kind->name);
    json_text(json, "unit", kind->unit);
    json_text(json, "meaning", builtin_of(kind) ? builtin_of(kind)->meaning : "");
    json_open(json, "series", '[');
}

static void end_kind(struct json *json)
{
    json_close(json, ']');
    json_close(json, '}');
}

static bool write_kind(struct report *report, const struct kind *kind, struct reel_error *error)
{
    bool succeeded = true;
    begin_kind(kind, &report->page.json);
    for (size_t i = 0; succeeded && i <= report->phase_count; i++) {
        progress_show("summing phases", -1);
        struct filter filter = {.phase = i ? report->phases[i - 1] : NULL};
        struct selection selection = {0};
        succeeded = profile_select(report->profile, kind, &filter, BY_STACK, &selection, error);
        graph_write_series(report->graph, report->profile, &selection.tally, 1, &report->page.json);
        tally_deinit(&selection.tally);
    }
    end_kind(&report->page.json);
    return succeeded;
}

static bool write_members(struct report *report, const char *title, struct reel_error *error)
{
    const struct profile *profile = report->profile;
    struct json *json = &report->page.json;
    json_text(json, "title", title ? title : default_title(profile));
    json_open(json, "phases", '[');
    profile->store->type->list_names(profile, NAMES_OF_PHASES_BY_START, add_phase, report);
    json_close(json, ']');

    const struct kind *first_kind = NULL;
    json_open(json, "kinds", '[');
    for (size_t i = 0; i < profile->summary.kinds.count; i++) {
        const struct kind_total *total = &profile->summary.kinds.items[i];
        if (total->samples == 0)
            continue;
        if (!write_kind(report, &total->kind, error))
            return false;
        first_kind = first_kind ? first_kind : &total->kind;
    }
    json_close(json, ']');
    graph_write(report->graph, json);
    timeline_write(profile, json);

    json_open(json, "gaps", '[');
    if (report->phases_left_out)
        gaps_write_one("", "Phases that cannot be chosen", count_text(report->phases_left_out),
                       "They count in the whole run. Use top or export with --phase for them.",
                       json);
    bool ok = gaps_write(profile, &profile->quality, first_kind, "", json, error);
    json_close(json, ']');
    return ok && store_check(profile->store, error);
}

bool report_write(const struct profile *profile, const char *title, FILE *stream,
                  struct reel_error *error)
{
    struct report report = {.profile = profile, .graph = graph_create()};
    page_init(&report.page);
    bool succeeded = write_members(&report, title, error);
    page_finish(&report.page, succeeded ? stream : NULL);
    graph_destroy(report.graph);
    for (size_t i = 0; i < report.phase_count; i++)
        free(report.phases[i]);
    return succeeded;
}

static char *side_name(const struct comparison_options *options, int side)
{
    const char *path = options->profiles[side]->path, *phase = options->filters[side].phase;
    return phase ? must_format("%s (%s)", path, phase) : must_copy_text(path);
}

static void write_comparison_title(const struct comparison_options *options, const char *title,
                                   struct json *json)
{
    char *old = side_name(options, OLD), *new = side_name(options, NEW);
    char *both = must_format("%s \u2192 %s", old, new);
    json_text(json, "title", title ? title : both);
    free(both);
    free(new);
    free(old);
}

static void write_findings(const struct comparison *comparison, struct json *json)
{
    struct findings findings = comparison_findings(comparison);
    json_open(json, "comparison", '{');
    json_text(json, "per", comparison->options.per ? comparison->options.per : "");
    json_number(json, "regressions", (double)comparison->regressions);
    json_open(json, "summary", '[');
    for (size_t i = 0; i < findings.count; i++)
        json_text(json, NULL, findings.lines[i]);
    json_close(json, ']');
    comparison_write_changes(comparison, SIZE_MAX, json);
    json_close(json, '}');
    findings_deinit(&findings);
}

static void write_both_sides(const struct side *sides, struct json *json)
{
    struct graph *graph = graph_create();
    json_open(json, "kinds", '[');
    begin_kind(sides[NEW].kind, json);
    for (int side = NEW; side >= OLD; side--)
        graph_write_series(graph, sides[side].profile, &sides[side].selection.tally,
                           sides[side].exposure.divisor, json);
    end_kind(json);
    json_close(json, ']');
    graph_write(graph, json);
    graph_destroy(graph);
}

bool report_write_comparison(const struct comparison *comparison, const char *title, FILE *stream,
                             struct reel_error *error)
{
    const struct side *old = &comparison->sides[OLD], *new = &comparison->sides[NEW];
    struct page page;
    page_init(&page);
    write_comparison_title(&comparison->options, title, &page.json);
    write_findings(comparison, &page.json);
    write_both_sides(comparison->sides, &page.json);

    bool is_one_profile = old->profile == new->profile;
    json_open(&page.json, "gaps", '[');
    bool succeeded = gaps_write(new->profile, &new->selection.quality, new->kind,
                                is_one_profile ? "" : "new: ", &page.json, error) &&
                     (is_one_profile || gaps_write(old->profile, &old->selection.quality, old->kind,
                                                   "old: ", &page.json, error));
    json_close(&page.json, ']');
    page_finish(&page, succeeded ? stream : NULL);
    return succeeded;
}
