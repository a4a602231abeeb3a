/* The default store: one SQLite file, with the tables and views of schema/. */
#include <errno.h>

#include "analyzer/embedded.h"
#include "analyzer/store/sqlite/database.h"
#include "analyzer/store/sqlite/descriptor_vfs.h"
#include "common/memory.h"
#include "common/text/text.h"

/* True of another program's SQLite file too, which open_database then refuses. */
static bool exists(const char *path)
{
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic];
    return file_peek(path, start, sizeof start) == sizeof start &&
           memcmp(start, magic, sizeof magic) == 0;
}

static struct database *connect(const char *path, int flags, bool is_descriptor, const char *name)
{
    struct database *database = must_alloc(1, sizeof *database);
    struct sql *sql = &database->sql;
    sql->store = (struct store){.type = &sqlite_store, .name = name};
    /* Counting allocations takes a lock for each. Once SQLite is running, this does nothing. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    const char *vfs = is_descriptor ? descriptor_vfs() : NULL;
    if (sqlite3_open_v2(path, &sql->database, flags | SQLITE_OPEN_NOMUTEX, vfs) != SQLITE_OK) {
        must(sql->database);
        sql_explain(sql);
    }
    return database;
}

static void stand_in_for_lacking(struct sql *sql)
{
    static const char heading[] = "\n-- without ";
    const char *part = strstr(embedded_find("schema/lacking.sql")->text, heading);
    while (part) {
        const char *name = part + strlen(heading), *end = strchr(name, '\n');
        part = strstr(end, heading);
        char *relation = must_format("%.*s", (int)(end - name), name);
        char *script = must_format("%.*s", (int)(part ? (size_t)(part - end) : strlen(end)), end);
        if (!sql_number(sql,
                        "select 1 from sqlite_master where name = ?1 union all select 1 from"
                        " pragma_table_info('recordings') where 'recordings.' || name = ?1",
                        sql_text(relation)))
            sql_script(sql, script);
        free(script);
        free(relation);
    }
}

static struct store *open_database(const char *path)
{
    /* Without a directory, SQLite would take "file:x" for a URI. */
    char *plain_path = must_format("%s%s", path[0] == '/' ? "" : "./", path);
    struct sql *sql = &connect(plain_path, SQLITE_OPEN_READONLY, false, path)->sql;
    struct store *store = &sql->store;
    free(plain_path);
    sqlite3_db_config(sql->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(sql->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    if (sql_number(sql, "pragma application_id") != DATABASE_APPLICATION_ID)
        store_fail(store, EINVAL, "%s is an SQLite database, but not one that Stackreel made",
                   path);
    int64_t version = sql_number(sql, "pragma user_version");
    if (version > DATABASE_VERSION)
        store_fail(
            store, ENOTSUP,
            "%s has schema version %d, newer than this release reads (%d): upgrade Stackreel, "
            "or analyze the log again",
            path, (int)version, DATABASE_VERSION);
    sql_expect(sql, version >= 1);
    /* A query asks for this store of temporary data, and changing it would drop the stand-ins. */
    sql_script(sql, "pragma cache_size = -65536; pragma temp_store = memory");
    stand_in_for_lacking(sql);
    return store;
}

/* A database without a file is in memory, and moves to a temporary file once it is large. SQLite
 * cannot write to a pipe or a device, so those get a copy of such a one. */
static struct store *create_database(const char *name, struct output *file)
{
    char descriptor[16] = "";
    if (file && !file->is_direct)
        snprintf(descriptor, sizeof descriptor, "%d", fileno(file->stream));
    struct database *database =
        connect(descriptor, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, *descriptor != '\0', name);
    database->copy = file && file->is_direct ? file->stream : NULL;
    begin_writing(database);
    return &database->sql.store;
}

static void close_database(struct store *store)
{
    struct database *database = database_of(store);
    for (size_t i = 0; i < database->totals.count; i++) {
        tally_deinit(&database->totals.items[i].recent);
        tally_deinit(&database->totals.items[i].earlier);
    }
    free(database->totals.items);
    sql_batch_end(&database->events);
    sql_batch_end(&database->spans);
    sql_batch_end(&database->later_stretches);
    sql_batch_end(&database->stalls);
    forget_chosen_spans(database);
    free(database->contexts.items);
    interner_deinit(&database->names);
    sql_close(&database->sql);
    free(database);
}

const struct store_type sqlite_store = {
    .exists = exists,
    .open = open_database,
    .create = create_database,
    .close = close_database,
    .add_row = database_add_row,
    .add_event = database_add_event,
    .add_total = database_add_total,
    .add_peak = database_add_peak,
    .merge_spans = database_merge_spans,
    .rename_kind = database_rename_kind,
    .finish = database_finish,
    .load_summary = database_load_summary,
    .load_stacks = database_load_stacks,
    .list_names = database_list_names,
    .has_function = database_has_function,
    .select = database_select,
    .list_events = database_list_events,
    .sum_unnamed = database_sum_unnamed,
    .sum_cpu_clocks = database_sum_cpu_clocks,
    .sum_spans = database_sum_spans,
    .span_limit = database_span_limit,
    .count_spans = database_count_spans,
    .find_peaks = database_find_peaks,
    .sum_slices = database_sum_slices,
    .list_processes = database_list_processes,
    .query = database_query,
    .load_homes = database_load_homes,
    .dump = database_dump,
};
