#include "analyzer/report/report.h"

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
    struct sql sql;
    struct page page;
    struct graph *graph;
    char *phases[MOST_PHASES];
    size_t phase_count, phases_left_out;
};

static void write_title(struct report *report, const char *title)
{
    sqlite3_stmt *row = sql_query(&report->sql,
                                  "select coalesce(?, iif(count(distinct command) = 1, "
                                  "nullif(min(command), ''), null), ?) from recordings",
                                  sql_text(title), sql_text(report->profile->path));
    while (sql_next(&report->sql, row))
        json_text(&report->page.json, "title", row_text(row, 0));
}

static void write_phases(struct report *report)
{
    struct json *json = &report->page.json;
    sqlite3_stmt *row =
        sql_query(&report->sql, "select name from phases group by name order by min(start_ns)");
    json_open(json, "phases", '[');
    while (sql_next(&report->sql, row)) {
        if (report->phase_count == MOST_PHASES) {
            report->phases_left_out++;
            continue;
        }
        report->phases[report->phase_count++] = must_copy_text(row_text(row, 0));
        json_text(json, NULL, row_text(row, 0));
    }
    json_close(json, ']');
}

static void begin_kind(const struct profile_kind *kind, struct json *json)
{
    json_open(json, NULL, '{');
    json_text(json, "name", kind->name);
    json_text(json, "unit", kind->unit);
    json_open(json, "series", '[');
}

static void end_kind(struct json *json)
{
    json_close(json, ']');
    json_close(json, '}');
}

static bool write_kind(struct report *report, const struct profile_kind *kind,
                       struct reel_error *error)
{
    bool succeeded = true;
    begin_kind(kind, &report->page.json);
    for (size_t i = 0; succeeded && i <= report->phase_count; i++) {
        progress_show("summing phases", -1);
        struct filter filter = {.phase = i ? report->phases[i - 1] : NULL};
        struct tally tally = {0};
        succeeded = profile_select(report->profile, kind, &filter, BY_STACK, &tally, error);
        graph_write_series(report->graph, report->profile, &tally, 1, &report->page.json);
        tally_deinit(&tally);
    }
    end_kind(&report->page.json);
    return succeeded;
}

static bool write_members(struct report *report, const char *title, struct reel_error *error)
{
    const struct profile *profile = report->profile;
    struct json *json = &report->page.json;
    write_title(report, title);
    write_phases(report);

    const struct profile_kind *first_kind = NULL;
    json_open(json, "kinds", '[');
    for (size_t i = 0; i < profile->kinds.count; i++) {
        const struct profile_kind *kind = &profile->kinds.items[i];
        if (kind->samples && !write_kind(report, kind, error))
            return false;
        if (kind->samples && !first_kind)
            first_kind = kind;
    }
    json_close(json, ']');
    graph_write(report->graph, json);
    timeline_write(profile, &report->sql, json);

    json_open(json, "gaps", '[');
    if (report->phases_left_out)
        gaps_write_one("", "Phases that cannot be chosen", count_text(report->phases_left_out),
                       "They count in the whole run. Use top or export with --phase for them.",
                       json);
    gaps_write(profile, first_kind, "", json, &report->sql);
    json_close(json, ']');
    return true;
}

bool report_write(const struct profile *profile, const char *title, FILE *stream,
                  struct reel_error *error)
{
    struct report report = {.profile = profile,
                            .sql = {.database = profile->database, .name = profile->path},
                            .graph = graph_create()};
    page_init(&report.page);
    bool succeeded = write_members(&report, title, error);
    succeeded = sql_end(&report.sql, error) && succeeded;
    if (succeeded)
        page_write(&report.page, stream);
    page_deinit(&report.page);
    graph_destroy(report.graph);
    for (size_t i = 0; i < report.phase_count; i++)
        free(report.phases[i]);
    return succeeded;
}

static char *side_name(const struct side *side)
{
    return side->filter.phase ? must_format("%s (%s)", side->profile->path, side->filter.phase)
                              : must_copy_text(side->profile->path);
}

static void write_comparison_title(const struct side *sides, const char *title, struct json *json)
{
    char *old = side_name(&sides[OLD]), *new = side_name(&sides[NEW]);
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
    json_text(json, "per", comparison->per ? comparison->per : "");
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
        graph_write_series(graph, sides[side].profile, &sides[side].tally,
                           sides[side].exposure.divisor, json);
    end_kind(json);
    json_close(json, ']');
    graph_write(graph, json);
    graph_destroy(graph);
}

static bool write_side_gaps(const struct side *side, const char *prefix, struct json *json,
                            struct reel_error *error)
{
    struct sql sql = {.database = side->profile->database, .name = side->profile->path};
    gaps_write(side->profile, side->kind, prefix, json, &sql);
    return sql_end(&sql, error);
}

bool report_write_comparison(const struct comparison *comparison, const char *title, FILE *stream,
                             struct reel_error *error)
{
    const struct side *old = &comparison->sides[OLD], *new = &comparison->sides[NEW];
    struct page page;
    page_init(&page);
    write_comparison_title(comparison->sides, title, &page.json);
    write_findings(comparison, &page.json);
    write_both_sides(comparison->sides, &page.json);

    bool is_one_profile = old->profile == new->profile;
    json_open(&page.json, "gaps", '[');
    bool succeeded = write_side_gaps(new, is_one_profile ? "" : "new: ", &page.json, error) &&
                     (is_one_profile || write_side_gaps(old, "old: ", &page.json, error));
    json_close(&page.json, ']');
    if (succeeded)
        page_write(&page, stream);
    page_deinit(&page);
    return succeeded;
}
