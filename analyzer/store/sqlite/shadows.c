/* The private tables are shadowed first. A stored view never looks at temporary tables, so those
 * above them are then made again, from their own text, as temporary ones. */
#include "analyzer/store/sqlite/shadows.h"

#include "analyzer/profile/own_code.h"
#include "analyzer/store/sqlite/event_filter.h"
#include "common/memory.h"

/* The part of an event `e` inside the window `w`, as wait_clip has it. */
#define LASTS "(e.raw_value > 0 and c.kind in lasting_kind)"
#define FROM "max(e.time_ns, w.from_ns)"
#define TO "min(e.time_ns + e.raw_value, w.to_ns)"
#define IS_CUT "(" LASTS " and " TO " - " FROM " < e.raw_value)"
#define VALUE_UNTIL(time)                                                                          \
    "iif(e.value is null, " time " - e.time_ns,"                                                   \
    " cast(1.0 * e.value * (" time " - e.time_ns) / e.raw_value as integer))"

/* clang-format off */
#define EVENTS_IN_WINDOWS                                                                          \
    "create temp view event as select e.event_id, e.context_id, e.stack_id, " FROM " as time_ns,"  \
    " iif(" IS_CUT ", " TO " - " FROM ", e.raw_value) as raw_value,"                               \
    " iif(" IS_CUT ", coalesce(e.end_ns, e.time_ns + e.raw_value), e.end_ns) as end_ns,"           \
    " iif(" IS_CUT ", " VALUE_UNTIL(TO) " - " VALUE_UNTIL(FROM) ", e.value) as value,"             \
    " iif(e.time_ns < w.from_ns, 0.0, e.count) as count,"                                          \
    " iif(e.time_ns < w.from_ns, 0, e.samples) as samples, e.stretch_id"                           \
    " from stored_event e cross join main.context c on c.context_id = e.context_id"                \
    " cross join chosen_window w on w.recording_id = c.recording_id and w.to_ns > e.time_ns"       \
    " and w.from_ns = (select max(from_ns) from chosen_window where recording_id = c.recording_id" \
    "                  and from_ns <= e.time_ns + iif(" LASTS ", e.raw_value - 1, 0))"             \
    " where %s"
/* clang-format on */

#define WINDOW_OF_ROW "exists (select 1 from chosen_window w where w.recording_id = r.recording_id"

void shadow_needs_add(struct shadow_needs *needs, const char *table)
{
    static const char *const tables[] = {"total", "function_total", "call_total", "recording_kind"};
    for (size_t i = 0; i < REEL_COUNT_OF(tables); i++)
        needs->reads_totals |= strcmp(table, tables[i]) == 0;
    needs->reads_functions |=
        strcmp(table, "function_total") == 0 || strcmp(table, "call_total") == 0;
    if (needs->tables)
        intern_text(needs->tables, table, NULL);
}

static void shadow_events(const struct profile *profile, const struct filter *filter,
                          const struct kind *level, const char *condition)
{
    struct sql *sql = &database_of(profile->store)->sql;
    set_aside(sql, "event");
    if (level) {
        shadow_lives(sql, level, condition);
        return;
    }
    if (!filter_limits_time(filter)) {
        run_formatted(sql, "create temp view event as select * from stored_event e where %s",
                      condition);
        return;
    }
    sql_script(sql, "create temp table lasting_kind (name text primary key)");
    for (size_t i = 0; i < profile->summary.kinds.count; i++) {
        const struct kind *kind = &profile->summary.kinds.items[i].kind;
        if (kind->shape == KIND_DURATION)
            sql_run(sql, "insert into lasting_kind values (?)", sql_text(kind->name));
    }
    run_formatted(sql, EVENTS_IN_WINDOWS, condition);
}

static const char *pid_condition(const struct filter *filter)
{
    return filter->pids.count ? "+pid in chosen_pid" : "1";
}

/* A span stays whole, and belongs to the time at which it began. */
static void shadow_spans(struct sql *sql, const struct filter *filter)
{
    set_aside(sql, "spans");
    run_formatted(sql,
                  "create temp view spans as select * from stored_spans r"
                  " where %s and %s and %s",
                  pid_condition(filter), filter->span ? "+span_id in chosen_stretch" : "1",
                  filter_limits_time(filter) ? WINDOW_OF_ROW
                      " and w.from_ns <= start_ns and start_ns < w.to_ns)"
                                             : "1");
}

/* A stall stays whole too, if it touches a window. A row of length 0 shows that a thread is a loop,
 * whatever the time. */
static void shadow_stalls(struct sql *sql, const struct filter *filter)
{
    set_aside(sql, "loop_stalls");
    run_formatted(sql,
                  "create temp view loop_stalls as select * from stored_loop_stalls r"
                  " where %s and %s and (duration_ns = 0"
                  " or " WINDOW_OF_ROW
                  " and w.from_ns < start_ns + duration_ns and start_ns < w.to_ns))",
                  pid_condition(filter), filter->threads.count ? "+thread in chosen_loop" : "1");
}

static void charge_own_code(struct profile *stacks, const struct rules *rules)
{
    struct sql *sql = &database_of(stacks->store)->sql;
    uint32_t *depths = must_alloc(stacks->stacks.count, sizeof *depths);
    for (size_t id = 0; id < stacks->stacks.count; id++)
        depths[id] = stacks->stacks.items[id].depth;
    if (!sql->store.failed && profile_charge_own_code(stacks, rules)) {
        set_aside(sql, "stacks");
        set_aside(sql, "stack_frames");
        shadow_library_frames(stacks, depths);
    }
    free(depths);
}

static void shadow_from_stacks(const struct profile *profile, const struct filter *filter,
                               const struct shadow_needs *needs)
{
    struct profile stacks = profile_borrow(profile);
    database_load_stacks(&stacks);
    if (filter->managed_only && stacks.managed_ids)
        shadow_frames(&stacks);
    if (needs->charges_own_code)
        charge_own_code(&stacks, profile->library_rules);
    bool has_other_frames = filter->managed_only || needs->charges_own_code;
    bool changes_functions =
        (has_other_frames || needs->lacks_function_totals) && needs->reads_functions;
    if (changes_functions || (needs->reads_totals && leaves_events_out(profile, filter)))
        shadow_totals(profile, &stacks, filter, needs->only_kind, changes_functions);
    profile_give_back(&stacks);
}

void shadow_relations(const struct profile *profile, const struct filter *filter,
                      const struct shadow_needs *needs)
{
    static const char *const views[] = {
        "events", "event_labels",     "allocations", "memory_blocks",   "waits",
        "costs",  "recording_totals", "totals",      "function_totals", "call_totals"};
    struct sql *sql = &database_of(profile->store)->sql;
    const char *condition = event_filter_sql(profile, filter);
    /* First, since these scan the events as they are stored. */
    if (needs->level)
        choose_lives(profile, filter, needs->level);
    if (needs->reads_totals || filter->managed_only || needs->charges_own_code)
        shadow_from_stacks(profile, filter, needs);
    if (leaves_events_out(profile, filter))
        shadow_events(profile, filter, needs->level, condition);
    for (size_t i = 0; i < REEL_COUNT_OF(views); i++)
        copy_view(sql, views[i]);
    shadow_spans(sql, filter);
    shadow_stalls(sql, filter);
    if (needs->is_ready && filter_limits_time(filter))
        shadow_time(sql, needs);
}
