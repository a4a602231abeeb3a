/* Reads a database into a profile. */
#include "analyzer/profile/managed.h"
#include "analyzer/profile/recordings.h"
#include "analyzer/store/reading.h"
#include "analyzer/store/sqlite/database.h"
#include "common/memory.h"

_Static_assert(sizeof(struct stack_frame) == 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the `frames` column holds these structures as they are");

static const char *keep_text(struct profile *profile, sqlite3_stmt *row, int column)
{
    return profile_keep(profile, must_copy_text(row_text(row, column)));
}

static const char *keep_nullable(struct profile *profile, sqlite3_stmt *row, int column)
{
    return row_is_null(row, column) ? NULL : keep_text(profile, row, column);
}

static unsigned index_among(struct sql *sql, const char *name, const char *const *names,
                            unsigned count)
{
    unsigned index = index_of_name(name, names, count);
    return sql_expect(sql, index < count) ? index : 0;
}

#define row_enum(sql, row, column, names)                                                          \
    index_among(sql, row_text(row, column), names, REEL_COUNT_OF(names))

/* Ids have no gaps, so that they can index arrays. */
static bool next_with_id(struct sql *sql, sqlite3_stmt *row, size_t id)
{
    if (!sql_next(sql, row))
        return false;
    return sql_expect(sql, row_int(row, 0) == (int64_t)id) || sql_next(sql, row);
}

/* Earlier databases end at `peak_ns`. */
static void load_recordings(struct profile *profile, struct sql *sql)
{
    sqlite3_stmt *row = sql_query(
        sql, "select r.*, v.processor from recording r join recordings v using (recording_id)"
             " order by 1");
    int last = sqlite3_column_count(row) - 1;
    while (next_with_id(sql, row, profile->summary.recordings.count + 1)) {
        struct recording recording = {
            .id = row_int(row, 0),
            .source = keep_text(profile, row, 1),
            .format = keep_text(profile, row, 2),
            .is_log = format_is_log(row_text(row, 2)),
            .host = keep_nullable(profile, row, 3),
            .command = keep_nullable(profile, row, 4),
            .start_unix_ns = row_int(row, 5),
            .duration_ns = row_int(row, 6),
            .complete_from_ns = row_int(row, 7),
            .state = row_enum(sql, row, 8, state_names),
            .capacity = row_int(row, 9),
            .stored_bytes = row_int(row, 10),
            .peak_ns = row_int_or(row, 11, NO_TIME),
            .identity = last > 12 ? (uint64_t)row_int(row, 12) : 0,
            .processor = keep_nullable(profile, row, last),
        };
        array_push(&profile->summary.recordings, recording);
    }
}

/* Steps to the next row, and returns the recording that its first column names; NULL at the end.
 * It passes over those that were not chosen. */
static struct recording *next_in_recording(struct profile *profile, struct sql *sql,
                                           sqlite3_stmt *row)
{
    while (sql_next(sql, row)) {
        struct recording *recording = profile_recording(profile, row_int(row, 0));
        if (recording)
            return recording;
        sql_expect(sql, profile->summary.is_partial);
    }
    return NULL;
}

/* The columns of `k.*` in KIND_TABLES. The first layout ends at the unit. */
enum {
    KIND_NAME_COLUMN = 6,
    KIND_UNIT_COLUMN,
    KIND_SAMPLING_COLUMN,
    KIND_SHAPE_COLUMN
};

static struct kind_total read_kind(struct profile *profile, struct sql *sql, sqlite3_stmt *row)
{
    struct kind kind = {keep_text(profile, row, KIND_NAME_COLUMN),
                        keep_text(profile, row, KIND_UNIT_COLUMN), .period = row_int(row, 1)};
    const struct kind *reserved = reserved_kind(kind.name);
    if (sqlite3_column_count(row) > KIND_SHAPE_COLUMN) {
        kind.sampling = row_enum(sql, row, KIND_SAMPLING_COLUMN, sampling_names);
        kind.shape = row_enum(sql, row, KIND_SHAPE_COLUMN, shape_names);
    } else if (reserved && strcmp(reserved->unit, kind.unit) == 0) { /* see schema/tables.sql */
        kind.sampling = reserved->sampling;
        kind.shape = reserved->shape;
    }
    return (struct kind_total){kind, row_real(row, 2), row_real(row, 3), row_real(row, 4)};
}

#define KIND_TABLES " k.* from recording_kind r join kind k on k.kind_id = r.kind_id"

static void load_kinds(struct profile *profile, struct sql *sql)
{
    sqlite3_stmt *row = sql_query(
        sql, "select 0, max(period), total(samples), total(count), total(value)," KIND_TABLES
             " group by k.kind_id");
    while (sql_next(sql, row))
        array_push(&profile->summary.kinds, read_kind(profile, sql, row));
    kinds_sort(&profile->summary.kinds);
}

static void choose_recordings(struct profile *profile, struct sql *sql)
{
    struct recording *recording;
    sqlite3_stmt *row =
        sql_query(sql, "select recording_id, key || '=' || value from recording_tags order by key");
    while ((recording = next_in_recording(profile, sql, row)))
        array_push(&recording->tags, keep_text(profile, row, 1));
    if (profile->purpose != FOR_SUMMARY && profile->purpose != FOR_MERGING &&
        recording_choice_is_empty(&profile->choice))
        return;
    row = sql_query(sql, "select recording_id, period, samples, count, value," KIND_TABLES);
    while ((recording = next_in_recording(profile, sql, row)))
        array_push(&recording->kinds, read_kind(profile, sql, row));
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        kinds_sort(&profile->summary.recordings.items[i].kinds);
    profile_choose_recordings(profile, &(struct reel_error){0});
    if (profile->summary.is_partial)
        hide_other_recordings(profile);
}

/* The columns of the table `loss`. Earlier databases end at the meaning. */
static struct loss read_loss(struct profile *profile, sqlite3_stmt *row)
{
    struct loss loss = {keep_text(profile, row, 1), keep_nullable(profile, row, 3),
                        .count = row_real(row, 2)};
    if (sqlite3_column_count(row) > 5) {
        loss.from_ns = row_int(row, 4);
        loss.to_ns = row_int(row, 5);
    }
    return loss;
}

static void load_details(struct profile *profile, struct sql *sql)
{
    struct recording *recording;
    sqlite3_stmt *row = sql_query(sql, "select recording_id, name, start_ns, end_ns from phase");
    while ((recording = next_in_recording(profile, sql, row)))
        array_push(&recording->phases, (struct recorded_phase){keep_text(profile, row, 1),
                                                               row_int(row, 2), row_int(row, 3)});
    row = sql_query(sql, "select * from loss");
    while ((recording = next_in_recording(profile, sql, row)))
        recording_add_loss(recording, read_loss(profile, row));
    profile->summary.has_usage = sql_number(sql, "select 1 from process_stats limit 1");
    profile->summary.has_titles = sql_number(sql, "select 1 from process_titles limit 1");
}

static void load_coverage(struct profile *profile, struct sql *sql)
{
    struct recording *recording;
    const struct kind *wall = profile_builtin(profile, BUILTIN_WALL);
    sqlite3_stmt *row = sql_query(
        sql,
        "select recording_id, kind, recorded, expected, kind = '" WALL_COVERAGE "' and"
        " recording_id in (select recording_id from recording_totals where kind = ?) from coverage",
        sql_text(wall ? wall->name : NULL));
    while ((recording = next_in_recording(profile, sql, row)))
        array_push(&recording->coverages,
                   (struct coverage){keep_text(profile, row, 1), row_int(row, 2), row_int(row, 3),
                                     row_int(row, 4)});
    if (!wall)
        return;
    row = sql_query(
        sql,
        "select recording_id, recorded, expected from account where kind = '" WAITS_COVERAGE "'");
    while ((recording = next_in_recording(profile, sql, row)))
        recording->without_wall_kind =
            (struct coverage){WALL_COVERAGE, row_int(row, 1), row_int(row, 2), false};
}

static void load_activities(struct profile *profile, struct sql *sql)
{
    array_push(&profile->activities, (struct activity){0});
    sqlite3_stmt *row =
        sql_query(sql, "select activity_id, state, reason, idle from activity order by 1");
    while (next_with_id(sql, row, profile->activities.count))
        array_push(&profile->activities,
                   (struct activity){row_enum(sql, row, 1, thread_state_names),
                                     keep_nullable(profile, row, 2), row_int(row, 3)});
}

static void load_library_rules(struct profile *profile, struct sql *sql)
{
    sqlite3_stmt *row = sql_query(sql, "select place, rule from library_rule order by rule_id");
    while (sql_next(sql, row))
        array_push(&profile->stored_rules,
                   (struct stored_rule){keep_text(profile, row, 0), keep_text(profile, row, 1)});
}

#define ENDINGS_OF(costs)                                                                          \
    "select ending, 100 * total(value) / sum(total(value)) over () from " costs                    \
    " join stack using (stack_id) where kind = ? group by 1 order by 2 desc"

#define EVENTS_OF_CHOSEN                                                                           \
    "(select kind, stack_id, value from (select first_event, last_event from event_span where "    \
    "CHOSEN)"                                                                                      \
    " cross join events on event_id between first_event and last_event)"

/* What only `info` shows. There may be very many processes. */
static void load_overview(struct profile *profile, struct sql *sql)
{
    struct recording *recording;
    sqlite3_stmt *row = sql_query(sql, "select recording_id, pid, title from processes");
    while ((recording = next_in_recording(profile, sql, row)))
        array_push(&recording->processes,
                   (struct recorded_process){row_int(row, 1), keep_text(profile, row, 2)});
    const struct kind *cpu = profile_builtin(profile, BUILTIN_CPU);
    if (!cpu)
        return;
    row = query_chosen(
        profile, profile->summary.is_partial ? ENDINGS_OF(EVENTS_OF_CHOSEN) : ENDINGS_OF("totals"),
        sql_text(cpu->name));
    while (sql_next(sql, row))
        array_push(&profile->summary.endings,
                   (struct ending_share){row_enum(sql, row, 0, ending_names), row_real(row, 1)});
}

void database_load_summary(struct profile *profile)
{
    struct sql *sql = &database_of(profile->store)->sql;
    load_kinds(profile, sql);
    bool has_kinds = !sql->store.failed;
    load_recordings(profile, sql);
    choose_recordings(profile, sql);
    load_details(profile, sql);
    load_coverage(profile, sql);
    load_activities(profile, sql);
    load_library_rules(profile, sql);
    sqlite3_stmt *row = sql_query(sql, "select module_id, name, path, build_id, debug_info, "
                                       "is_main, problem from module order by 1");
    while (next_with_id(sql, row, profile->summary.modules.count)) {
        struct profile_module module = {keep_text(profile, row, 1),
                                        keep_text(profile, row, 2),
                                        keep_text(profile, row, 3),
                                        keep_text(profile, row, 4),
                                        row_int(row, 5),
                                        origin_of_module(row_text(row, 2), row_text(row, 4)),
                                        keep_nullable(profile, row, 6)};
        array_push(&profile->summary.modules, module);
    }
    profile->summary.stack_count = (uint32_t)sql_number(sql, "select max(stack_id) from stack");
    if (profile->purpose == FOR_SUMMARY)
        load_overview(profile, sql);
    if (profile->purpose == FOR_QUERY && has_kinds && !profile->was_analyzed) {
        /* A query can still reach the sound parts. */
        profile->is_damaged = sql->store.failed;
        sql->store.failed = false;
    }
}

static void load_locations(struct profile *profile, struct sql *sql)
{
    sqlite3_stmt *row = sql_query(sql, "select function_id, name from function order by 1");
    while (next_with_id(sql, row, profile->functions.count))
        array_push(&profile->functions, keep_text(profile, row, 1));
    row = sql_query(
        sql, "select location_id, function_id, line, file, module_id from location order by 1");
    while (next_with_id(sql, row, profile->locations.count)) {
        struct profile_location location = {(uint32_t)row_int(row, 1), (uint32_t)row_int(row, 2),
                                            keep_text(profile, row, 3), NULL};
        sql_expect(sql, location.function < profile->functions.count);
        if (!row_is_null(row, 4) &&
            sql_expect(sql, (uint64_t)row_int(row, 4) < profile->summary.modules.count))
            location.module = &profile->summary.modules.items[row_int(row, 4)];
        array_push(&profile->locations, location);
    }
}

static void load_stacks(struct profile *profile, struct sql *sql)
{
    array_push(&profile->stacks, (struct profile_stack){0});
    sqlite3_stmt *row = sql_query(sql, "select stack_id, ending, frames from stack order by 1");
    while (next_with_id(sql, row, profile->stacks.count)) {
        struct profile_stack stack = {.ending = row_enum(sql, row, 1, ending_names)};
        const void *frames = sqlite3_column_blob(row, 2);
        size_t size = (size_t)sqlite3_column_bytes(row, 2);
        must(frames || size == 0);
        stack.frames = profile_keep(profile, must_copy(frames, size));
        stack.depth = (uint32_t)(size / sizeof *stack.frames);
        bool all_known = true;
        for (uint32_t i = 0; i < stack.depth; i++)
            all_known &= stack.frames[i].location < profile->locations.count;
        sql_expect(sql, all_known);
        array_push(&profile->stacks, stack);
    }
    sql_expect(sql, profile->stacks.count - 1 == profile->summary.stack_count);
}

static void load_labels(struct profile *profile, struct sql *sql)
{
    REEL_ARRAY(struct reel_label) labels = {0};
    array_reserve(&labels, 1);
    array_push(&profile->label_sets, (struct label_set){0});
    sqlite3_stmt *row = sql_query(sql, "select label_set_id, key, value from label order by 1, 2");
    while (sql_next(sql, row)) {
        uint64_t id = (uint64_t)row_int(row, 0);
        if (id == profile->label_sets.count)
            array_push(&profile->label_sets, (struct label_set){0});
        if (!sql_expect(sql, id == profile->label_sets.count - 1))
            continue;
        struct reel_label label = {keep_text(profile, row, 1), keep_text(profile, row, 2)};
        array_push(&labels, label);
        profile->label_sets.items[id].count++;
    }
    const struct reel_label *next = profile_keep(profile, labels.items);
    for (size_t id = 0; id < profile->label_sets.count; id++) {
        profile->label_sets.items[id].labels = next;
        next += profile->label_sets.items[id].count;
    }
}

void database_load_stacks(struct profile *profile)
{
    struct sql *sql = &database_of(profile->store)->sql;
    load_locations(profile, sql);
    load_stacks(profile, sql);
    load_labels(profile, sql);
    if (!sql->store.failed)
        profile_add_managed_stacks(profile);
}

void database_list_names(const struct profile *profile, enum name_list list, name_visitor *visit,
                         void *argument)
{
    static const char *const queries[] = {
        [NAMES_OF_PHASES] = "select distinct name from phases",
        [NAMES_OF_PHASES_BY_START] = "select name from phases group by name order by min(start_ns)",
        [NAMES_OF_THREADS] =
            "select distinct thread from context where thread is not null and CHOSEN",
        [NAMES_OF_LABELS] = "select distinct key || '=' || value from label",
        [NAMES_OF_PROCESSES] = "select distinct pid from process where CHOSEN",
        [NAMES_OF_FUNCTIONS] = "select name from function order by length(name)",
        [NAMES_OF_SPANS] = "select distinct name from span_name where CHOSEN",
    };
    struct sql *sql = &database_of(profile->store)->sql;
    const char *query = list == NAMES_OF_LABELS && profile->summary.is_partial
                            ? "select distinct key || '=' || value from label where label_set_id in"
                              " (select label_set_id from context where CHOSEN)"
                            : queries[list];
    for (sqlite3_stmt *row = query_chosen(profile, query); sql_next(sql, row);) {
        if (!visit(argument, row_text(row, 0))) {
            sqlite3_finalize(row);
            return;
        }
    }
}

bool database_has_function(const struct profile *profile, const char *name)
{
    struct sql *sql = &database_of(profile->store)->sql;
    return sql_number(sql, "select 1 from function where name = ?", sql_text(name));
}
