/* Reads one recording back whole. */
#include "analyzer/store/sqlite/dump.h"

#include "analyzer/store/sqlite/events.h"

/* NULL if the recording has none with this id, and then the database is damaged. */
static struct reel_process *dump_process(const struct dump *dump, int64_t id)
{
    uint64_t index = (uint64_t)id - (uint64_t)dump->first_process;
    return sql_expect(dump->sql, index < dump->processes.count) ? &dump->processes.items[index]
                                                                : NULL;
}

static void dump_processes(struct dump *dump)
{
    struct id_range ids = dump_range(dump, "process", "process_id", "recording_id");
    sqlite3_stmt *row = query_range(dump, "process_id, pid, parent_pid, start_ns, end_ns, command",
                                    "process", "process_id", ids);
    while (sql_next(dump->sql, row)) {
        if (!dump->processes.count)
            dump->first_process = row_int(row, 0);
        struct reel_process process = {
            .serial = dump->processes.count,
            .pid = (uint32_t)row_int(row, 1),
            .parent_pid = (uint32_t)row_int(row, 2),
            .start_ns = row_int(row, 3),
            .end_ns = row_int_or(row, 4, -1),
            .command = intern_string(&dump->texts, row_text(row, 5)),
        };
        sql_expect(dump->sql, (uint64_t)(row_int(row, 0) - dump->first_process) == process.serial);
        array_push(&dump->processes, process);
    }
    for (size_t i = 0; i < dump->processes.count; i++)
        dump->visitor->process(dump->visitor->argument, &dump->processes.items[i]);
    row = query_range(dump, "process_id, title, start_ns, end_ns", "process_titles", "process_id",
                      ids);
    for (const struct reel_process *process; sql_next(dump->sql, row);)
        if ((process = dump_process(dump, row_int(row, 0))))
            dump->visitor->title(dump->visitor->argument, process, row_text(row, 1),
                                 (struct window){row_int(row, 2), row_int(row, 3)});
}

static void dump_usage(struct dump *dump)
{
    sqlite3_stmt *row = query_range(
        dump, "process_id, time_ns, cpu_ns, rss_bytes, anonymous_bytes, threads", "usage", "rowid",
        dump_range(dump, "usage", "rowid",
                   "(select recording_id from process where process_id = usage.process_id)"));
    for (struct reel_process *process; sql_next(dump->sql, row);)
        if ((process = dump_process(dump, row_int(row, 0))))
            dump->visitor->usage(dump->visitor->argument,
                                 &(struct reel_usage){process, row_int(row, 1), row_int(row, 2),
                                                      row_int(row, 3), row_int(row, 4),
                                                      (uint32_t)row_int(row, 5)});
}

static void dump_context(struct dump *dump, sqlite3_stmt *row)
{
    const struct recording *recording = dump->recording;
    struct reel_thread thread = {.process =
                                     recording->is_log ? dump_process(dump, row_int(row, 2)) : NULL,
                                 .tid = (uint32_t)row_int(row, 3),
                                 .name = row_text(row, 4)};
    struct dumped_context context = {
        .thread = recording->is_log ? &thread : NULL,
        .phase = row_is_null(row, 5) ? NULL : row_text(row, 5),
        .label_set = (uint32_t)row_int(row, 6),
        .activity = (uint32_t)row_int(row, 7),
        .flags =
            (row_int(row, 8) ? REEL_EVENT_CARRIED : 0u) | (row_int(row, 9) ? REEL_EVENT_OPEN : 0u),
    };
    while (context.kind < recording->kinds.count &&
           strcmp(recording->kinds.items[context.kind].kind.name, row_text(row, 1)) != 0)
        context.kind++;
    sql_expect(dump->sql, context.kind < recording->kinds.count &&
                              context.label_set < dump->profile->label_sets.count &&
                              context.activity < dump->profile->activities.count);
    if (!dump->sql->store.failed)
        dump->visitor->context(dump->visitor->argument, &context);
}

/* Returns their ids. */
static struct id_range dump_contexts(struct dump *dump)
{
    struct id_range ids = {0};
    sqlite3_stmt *row = query_range(dump,
                                    "context_id, kind, process_id, tid, thread, phase, "
                                    "label_set_id, activity_id, carried, open",
                                    "context", "context_id",
                                    dump_range(dump, "context", "context_id", "recording_id"));
    while (sql_next(dump->sql, row)) {
        if (ids.first == ids.end)
            ids = (struct id_range){row_int(row, 0), row_int(row, 0)};
        if (sql_expect(dump->sql, row_int(row, 0) == ids.end++))
            dump_context(dump, row);
    }
    return ids;
}

static void dump_events(struct dump *dump, struct id_range contexts)
{
    struct event_scan scan =
        scan_near(database_of(dump->profile->store), dump->recording->id, ALL_TIME);
    while (sql_next(dump->sql, scan.row)) {
        int64_t context = row_int(scan.row, 0);
        struct event_row event = scan_event(&scan);
        if (!sql_expect(dump->sql, context >= contexts.first && context < contexts.end &&
                                       event.stack <= dump->profile->summary.stack_count))
            continue;
        event.context = (uint32_t)(context - contexts.first);
        event.stretch = (int64_t)dump_serial(dump, scan_stretch(&scan));
        if (!dump->visitor->event(dump->visitor->argument, &event)) {
            sqlite3_finalize(scan.row);
            return;
        }
    }
}

void database_dump(const struct profile *profile, const struct recording *recording,
                   const struct dump_visitor *visitor)
{
    struct dump dump = {profile, &database_of(profile->store)->sql, recording, .visitor = visitor};
    dump_find_spans(&dump);
    dump_processes(&dump);
    dump_usage(&dump);
    dump_events(&dump, dump_contexts(&dump));
    visitor->end_events(visitor->argument);
    dump_stretches(&dump);
    free(dump.processes.items);
    interner_deinit(&dump.texts);
}

void database_load_homes(struct profile *profile, struct function_home *homes)
{
    struct sql *sql = &database_of(profile->store)->sql;
    sqlite3_stmt *row = sql_query(sql, "select function_id, file, is_unique from function_home");
    while (sql_next(sql, row))
        if (sql_expect(sql, (uint64_t)row_int(row, 0) < profile->functions.count))
            homes[row_int(row, 0)] = (struct function_home){
                profile_keep(profile, must_copy_text(row_text(row, 1))), row_int(row, 2)};
}
