/* Fills a new database. */
#include "analyzer/embedded.h"
#include "analyzer/profile/live.h"
#include "analyzer/store/sqlite/events.h"
#include "common/memory.h"
#include "common/text/progress.h"

void begin_writing(struct database *database)
{
    /* A failed run discards the whole file, so there is nothing to roll back or to sync. */
    char *setup = must_format("pragma page_size = 16384; pragma journal_mode = off;"
                              "pragma synchronous = off; pragma cache_size = -16384; begin;"
                              "pragma application_id = %d; pragma user_version = %d",
                              DATABASE_APPLICATION_ID, DATABASE_VERSION);
    sql_script(&database->sql, setup);
    free(setup);
    sql_script(&database->sql, embedded_find("schema/tables.sql")->text);
    sql_batch_begin(&database->events, &database->sql, "event (" EVENT_COLUMNS ")", 8);
    database->lacks_stretch_column = true;
    sql_batch_begin(&database->spans, &database->sql, "span", 8);
    sql_batch_begin(&database->later_stretches, &database->sql, "later_stretch", 3);
    sql_batch_begin(&database->stalls, &database->sql, "stall", 4);
}

void database_add_row(struct store *store, enum row_type type, const struct sql_value *values,
                      size_t count)
{
    static const char *const statements[] = {
        [ROW_RECORDING] = "insert into recording values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [ROW_TAG] = "insert into tag values (?, ?, ?)",
        [ROW_KIND] = "insert into kind values (?, ?, ?, ?, ?)",
        [ROW_RECORDING_KIND] = "insert into recording_kind values (?, ?, ?, ?, ?, ?)",
        [ROW_PROCESS] = "insert into process values (?, ?, ?, ?, ?, ?, ?)",
        [ROW_TITLE] = "insert into title values (?, ?, ?, ?)",
        [ROW_PHASE] = "insert into phase values (?, ?, ?, ?, ?)",
        [ROW_LOSS] =
            ("insert into loss values (?, ?, ?, ?, ?, ?)"
             " on conflict (recording_id, reason) do update set count = count + excluded.count"),
        [ROW_LABEL] = "insert into label values (?, ?, ?)",
        [ROW_CONTEXT] =
            "insert into context values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [ROW_USAGE] = "insert into usage values (?, ?, ?, ?, ?, ?)",
        [ROW_ACCOUNT] = "insert into account values (?, ?, ?, ?)",
        [ROW_ACTIVITY] = "insert into activity values (?, ?, ?, ?)",
        [ROW_SPAN_NAME] = "insert into span_name values (?, ?, ?, ?)",
        [ROW_LOOP] = "insert into loop values (?, ?, ?, ?, ?)",
    };
    struct database *database = database_of(store);
    if (type == ROW_RECORDING) {
        flush_events(database);
        database->recording_id++;
    } else if (type == ROW_KIND) {
        array_push(&database->totals, (struct totals){0});
    }
    if (type == ROW_SPAN)
        sql_batch_add_row(&database->spans, values);
    else if (type == ROW_LATER_STRETCH)
        sql_batch_add_row(&database->later_stretches, values);
    else if (type == ROW_STALL)
        sql_batch_add_row(&database->stalls, values);
    else
        sql_run_with(&database->sql, statements[type], values,
                     count - (type == ROW_RECORDING || type == ROW_SPAN_NAME));
}

void database_rename_kind(struct store *store, const char *from, const char *to)
{
    struct database *database = database_of(store);
    sql_run(&database->sql, "update kind set name = ? where name = ?", sql_text(to),
            sql_text(from));
    sql_run(&database->sql, "update context set kind = ? where kind = ?", sql_text(to),
            sql_text(from));
    database->contexts.count = 0; /* they are read again when they are needed */
}

static void add_peak_run(struct sql_batch *runs, int64_t first, int64_t last)
{
    if (first)
        sql_batch_add(runs, sql_int(first), sql_int(last));
}

void database_add_peak(struct store *store, const struct kind *kind, int64_t time_ns,
                       block_visitor *visit, void *argument)
{
    struct database *database = database_of(store);
    struct sql *sql = &database->sql;
    int64_t first = 0, last = 0;
    flush_events(database);
    if (kind->sampling == REEL_SAMPLING_HEAP)
        sql_run(sql, "update recording set peak_ns = ? where recording_id = ?", sql_int(time_ns),
                sql_int(database->recording_id));
    load_contexts(database);
    const char *kind_name = intern_string(&database->names, kind->name);
    struct sql_batch runs;
    sql_batch_begin(&runs, sql, "peak_run", 2);
    struct event_scan scan = scan_unended(database, database->recording_id, time_ns, time_ns);
    while (scan_next(&scan)) {
        if (scan.context->kind != kind_name)
            continue;
        struct event_row block = scan_event(&scan);
        if (!window_holds(block_life(&block, scan.context->process_end_ns), time_ns))
            continue;
        visit(argument, scan.context->label_set, &block);
        int64_t id = scan_event_id(&scan);
        if (!first || id != last + 1) {
            add_peak_run(&runs, first, last);
            first = id;
        }
        last = id;
    }
    add_peak_run(&runs, first, last);
    sql_batch_end(&runs);
}

static void copy_database(struct sql *sql, FILE *stream)
{
    sqlite3_int64 size;
    unsigned char *bytes = sqlite3_serialize(sql->database, "main", &size, 0);
    must(bytes);
    fwrite(bytes, 1, (size_t)size, stream);
    sqlite3_free(bytes);
}

void database_finish(struct store *store, const struct resolver *resolver)
{
    struct database *database = database_of(store);
    struct sql *sql = &database->sql;
    struct profile stacks = {0};
    flush_events(database);
    add_stretch_column(database);
    sql_batch_flush(&database->spans);
    sql_batch_flush(&database->later_stretches);
    sql_batch_flush(&database->stalls);
    progress_show("Writing stacks", -1);
    write_stack_tables(sql, resolver, &stacks);
    progress_show("Writing totals", -1);
    for (uint32_t kind_id = 0; kind_id < database->totals.count; kind_id++)
        write_totals(database, kind_id, &stacks);
    progress_show("Indexing", -1);
    write_call_tree(sql, &stacks);
    profile_deinit(&stacks);
    sql_script(sql, embedded_find("schema/indexes.sql")->text);
    sql_script(sql, embedded_find("schema/views.sql")->text);
    sql_script(sql, "commit");
    progress_clear();
    if (database->copy && !store->failed)
        copy_database(sql, database->copy);
}
