/* Selects each kind as `top` does, and writes the sums to temporary tables of totals. */
#include "analyzer/store/sqlite/event_filter.h"
#include "analyzer/store/sqlite/shadows.h"
#include "common/memory.h"

static const char tables[] =
    "create temp table total (kind_id integer, stack_id integer, samples integer, count real,"
    " value integer, squares real, primary key (kind_id, stack_id)) without rowid;"
    "create temp table function_total (kind_id integer, function_id integer, self integer,"
    " total integer, primary key (kind_id, function_id)) without rowid;"
    "create temp table call_total (kind_id integer, callee_id integer, caller_id integer,"
    " total integer, primary key (kind_id, callee_id, caller_id)) without rowid;"
    "create temp table recording_kind (recording_id integer, kind_id integer, period integer,"
    " samples integer, count real, value integer, primary key (recording_id, kind_id))"
    " without rowid";

/* `stacks` has the profile's stacks. Unlike the commands, the relations have all of a wait that
 * began before a wrap. */
static struct tally select_in(const struct profile *profile, const struct profile *stacks,
                              struct recording recording, struct selection selection)
{
    struct profile one = *stacks;
    recording.complete_from_ns = 0;
    one.activities = profile->activities;
    one.summary = profile->summary;
    one.summary.recordings.items = &recording;
    one.summary.recordings.count = 1;
    one.summary.is_partial |= profile->summary.recordings.count > 1;
    database_select(&one, &selection, 1);
    return selection.tally;
}

static void sum_by_recording(const struct profile *profile, const struct profile *stacks,
                             const struct selection *selection, int64_t kind_id, struct tally *all)
{
    struct sql *sql = &database_of(profile->store)->sql;
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        const struct recording *recording = &profile->summary.recordings.items[i];
        if (!recording->is_log && kind_has_states(selection->kind))
            continue;
        struct tally tally = select_in(profile, stacks, *recording, *selection);
        struct amount sum = tally_sum(&tally);
        sql_run(sql,
                "insert into temp.recording_kind select recording_id, kind_id, period, ?, ?, ?"
                " from main.recording_kind where recording_id = ? and kind_id = ?",
                sql_int(sum.samples), sql_real(sum.count), sql_int(sum.value),
                sql_int(recording->id), sql_int(kind_id));
        for (size_t row = 0; row < tally.rows.count; row++)
            tally_add(all, tally.rows.items[row].key, &tally.rows.items[row].amount);
        tally_deinit(&tally);
    }
}

static void copy_rows(struct sql *sql, const char *table, int64_t kind_id)
{
    char *script = must_format("insert into temp.%s select * from main.%s where kind_id = %lld",
                               table, table, (long long)kind_id);
    sql_script(sql, script);
    free(script);
}

/* For a kind on which the filter has no bearing. */
static void copy_totals(struct sql *sql, int64_t kind_id)
{
    static const char *const names[] = {"total", "function_total", "call_total", "recording_kind"};
    for (size_t i = 0; i < REEL_COUNT_OF(names); i++)
        copy_rows(sql, names[i], kind_id);
}

/* For a kind that keeps all its events, while its stacks have other frames. */
static void sum_as_stored(struct sql *sql, const struct profile *stacks, int64_t kind_id,
                          struct tally *all)
{
    copy_rows(sql, "recording_kind", kind_id);
    sqlite3_stmt *row = sql_query(
        sql, "select stack_id, samples, count, value, squares from main.total where kind_id = ?",
        sql_int(kind_id));
    while (sql_next(sql, row) &&
           sql_expect(sql, (uint64_t)row_int(row, 0) <= stacks->summary.stack_count))
        tally_add(
            all, (struct tally_key){.stack = (uint32_t)row_int(row, 0)},
            &(struct amount){row_int(row, 1), row_real(row, 2), row_int(row, 3), row_real(row, 4)});
}

static void shadow_kind(const struct profile *profile, const struct profile *stacks,
                        const struct filter *filter, const struct kind *kind, bool has_other_frames)
{
    struct database *database = database_of(profile->store);
    struct sql *sql = &database->sql;
    int64_t id = sql_number(sql, "select kind_id from kind where name = ?", sql_text(kind->name));
    struct selection selection = {kind, .filter = filter_for_kind(filter, kind)};
    if (!sql_expect(sql, id >= 0 && id < sql_number(sql, "select count(*) from kind")) ||
        (!kind_has_states(kind) && !filter_accepts_activity(filter, &(struct activity){0})))
        return;
    if (!leaves_events_out(profile, &selection.filter) && !has_other_frames) {
        copy_totals(sql, id);
        return;
    }
    while (database->totals.count <= (size_t)id)
        array_push(&database->totals, (struct totals){0});
    struct totals *totals = &database->totals.items[id];
    totals->has_details = false;
    if (!leaves_events_out(profile, &selection.filter))
        sum_as_stored(sql, stacks, id, &totals->recent);
    else
        sum_by_recording(profile, stacks, &selection, id, &totals->recent);
    write_totals(database, (uint32_t)id, stacks);
}

void shadow_totals(const struct profile *profile, const struct profile *stacks,
                   const struct filter *filter, const char *only_kind, bool has_other_frames)
{
    sql_script(&database_of(profile->store)->sql, tables);
    if (!profile->summary.is_partial) /* select_in makes it so */
        sql_script(&database_of(profile->store)->sql,
                   "create temp table chosen_recording as select recording_id from main.recording");
    for (size_t i = 0; !profile->store->failed && i < profile->summary.kinds.count; i++) {
        const struct kind *kind = &profile->summary.kinds.items[i].kind;
        if (!only_kind || strcmp(only_kind, kind->name) == 0)
            shadow_kind(profile, stacks, filter, kind, has_other_frames);
    }
}
