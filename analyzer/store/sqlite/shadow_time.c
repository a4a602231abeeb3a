/* For ready queries, which measure against a recording's length and its phases, and follow blocks
 * through it: makes each recording look as if it had covered only the filter's time. What is left
 * is like a log that has wrapped, and was read before its end. */
#include "analyzer/store/sqlite/shadows.h"
#include "common/memory.h"

void create_life_table(struct sql *sql, const struct summary *summary, const struct window *lives)
{
    sql_script(sql, "create temp table chosen_life (recording_id integer primary key,"
                    " from_ns integer, to_ns integer)");
    for (size_t i = 0; i < summary->recordings.count; i++)
        if (lives[i].from_ns <= lives[i].to_ns)
            sql_run(sql, "insert into chosen_life values (?, ?, ?)",
                    sql_int(summary->recordings.items[i].id), sql_int(lives[i].from_ns),
                    sql_int(lives[i].to_ns));
}

void choose_lives(const struct profile *profile, const struct filter *filter,
                  const struct kind *level)
{
    const struct summary *summary = &profile->summary;
    struct window *lives = must_alloc(summary->recordings.count, sizeof *lives);
    for (size_t i = 0; i < summary->recordings.count; i++) {
        const struct recording *recording = &summary->recordings.items[i];
        struct selection selection = {level, .filter = *filter};
        int64_t peak_ns =
            level->shape == KIND_PEAK ? find_peak(profile, &selection, recording) : NO_TIME;
        lives[i] = level_window(filter, recording, level, peak_ns);
    }
    create_life_table(&database_of(profile->store)->sql, summary, lives);
    free(lives);
}

void shadow_lives(struct sql *sql, const struct kind *level, const char *condition)
{
    run_formatted(sql,
                  "create temp view event as select e.event_id, e.context_id, e.stack_id,"
                  " e.time_ns, e.raw_value, iif(e.end_ns < w.to_ns, e.end_ns, null) as end_ns,"
                  " e.value, e.count, e.samples, e.stretch_id"
                  " from stored_event e cross join main.context c on c.context_id = e.context_id"
                  " cross join chosen_life w on w.recording_id = c.recording_id"
                  " cross join main.process p on p.process_id = c.process_id"
                  " where e.time_ns < w.to_ns and (e.end_ns < w.from_ns) is not true"
                  " and (p.end_ns < w.from_ns) is not true and %s",
                  condition);
    if (level->shape == KIND_PEAK) /* then all the blocks that are left were live at it */
        run_formatted(sql,
                      "create temp view peak_run (first_event, last_event) as values (0, %lld)",
                      (long long)INT64_MAX);
}

/* The query growth counts a block in the phase in which it began. */
static void shadow_earlier_blocks(struct sql *sql)
{
    set_aside(sql, "memory_blocks");
    sql_script(sql, "create temp view memory_blocks as select b.recording_id, pid, stack_id, size,"
                    " count, value, alloc_ns, free_ns, tid, thread,"
                    " iif(alloc_ns < w.from_ns, null, phase) as phase, carried, event_id,"
                    " process_id, span_id, kind"
                    " from stored_memory_blocks b cross join chosen_life w using (recording_id)");
}

static void shadow_for_level(struct sql *sql)
{
    set_aside(sql, "processes");
    sql_script(sql, "create temp view processes as select p.recording_id, pid, command, parent_pid,"
                    " start_ns, iif(end_ns < w.to_ns, end_ns, null) as end_ns, process_id, title"
                    " from stored_processes p cross join chosen_life w using (recording_id)");
    shadow_earlier_blocks(sql);
}

void shadow_time(struct sql *sql, const struct shadow_needs *needs)
{
    bool follows_blocks = needs->level && needs->level->shape == KIND_LEVEL && !needs->reads_costs;
    const char *windows = follows_blocks ? "chosen_life" : "chosen_window";
    if (follows_blocks)
        shadow_for_level(sql);
    set_aside(sql, "phases");
    run_formatted(sql,
                  "create temp view phases as select p.recording_id, name,"
                  " max(start_ns, w.from_ns) as start_ns, min(end_ns, w.to_ns) as end_ns"
                  " from stored_phases p join %s w using (recording_id)"
                  " where start_ns < w.to_ns and w.from_ns < max(end_ns, start_ns + 1)",
                  windows);
    /* Of several windows, it begins with the first and is as long as all. */
    set_aside(sql, "recordings");
    run_formatted(
        sql,
        "create temp view recordings as select r.recording_id, host, command, start_unix_ns,"
        " max(complete_from_ns, min(w.from_ns))"
        " + sum(max(0, min(duration_ns, w.to_ns) - max(complete_from_ns, w.from_ns)))"
        " as duration_ns, max(complete_from_ns, min(w.from_ns)) as complete_from_ns,"
        " source, format, state, finished, peak_ns, processor"
        " from stored_recordings r join %s w using (recording_id) group by 1",
        windows);
}
