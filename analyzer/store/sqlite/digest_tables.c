/* The tables of a digest that come from a profile's summary, as far as ready queries read them. */
#include "analyzer/embedded.h"
#include "analyzer/store/sqlite/database.h"
#include "common/memory.h"

static void add_recording(struct sql *sql, const struct recording *recording)
{
    int64_t unknown = recording->is_log ? NO_TIME : 0;
    sql_run(sql,
            "insert into recording (recording_id, source, format, host, start_unix_ns, duration_ns,"
            " complete_from_ns, state) values (?, ?, ?, ?, ?, ?, ?, ?)",
            sql_int(recording->id), sql_text(recording->source), sql_text(recording->format),
            sql_text(recording->host), sql_int_unless(recording->start_unix_ns, 0),
            sql_int_unless(recording->duration_ns, unknown),
            sql_int_unless(recording->complete_from_ns, unknown),
            sql_text(state_names[recording->state]));
    for (size_t i = 0; i < recording->tags.count; i++)
        sql_run(sql,
                "insert into tag values (?1, substr(?2, 1, instr(?2, '=') - 1),"
                " substr(?2, instr(?2, '=') + 1))",
                sql_int(recording->id), sql_text(recording->tags.items[i]));
    for (size_t i = 0; i < recording->phases.count; i++) {
        const struct recorded_phase *phase = &recording->phases.items[i];
        sql_run(sql, "insert into phase values (null, ?, ?, ?, ?)", sql_int(recording->id),
                sql_text(phase->name), sql_int(phase->start_ns), sql_int(phase->end_ns));
    }
}

struct database *create_digest_tables(const struct summary *summary)
{
    struct database *database = database_of(sqlite_store.create(TEMPORARY_STORE_NAME, NULL));
    struct sql *sql = &database->sql;
    add_stretch_column(database);
    sql_script(sql, embedded_find("schema/views.sql")->text);
    for (size_t i = 0; i < summary->recordings.count; i++)
        add_recording(sql, &summary->recordings.items[i]);
    for (size_t id = 0; id < summary->modules.count; id++) {
        const struct profile_module *module = &summary->modules.items[id];
        sql_run(sql, "insert into module values (?, ?, ?, ?, ?, ?, null)", sql_int(id),
                sql_text(module->name), sql_text(module->path), sql_text(module->build_id),
                sql_text(module->debug_info), sql_int(module->is_main));
    }
    return database;
}

void add_digest_kind(struct sql *sql, const struct summary *summary, const char *name)
{
    for (size_t i = 0; name && i < summary->recordings.count; i++) {
        const struct recording *recording = &summary->recordings.items[i];
        for (size_t j = 0; j < recording->kinds.count; j++) {
            const struct kind *kind = &recording->kinds.items[j].kind;
            if (strcmp(kind->name, name) != 0)
                continue;
            sql_run(sql, "insert or ignore into kind values (0, ?, ?, ?, ?)", sql_text(name),
                    sql_text(kind->unit), sql_text(sampling_names[kind->sampling]),
                    sql_text(shape_names[kind->shape]));
            sql_run(sql, "insert into recording_kind values (?, 0, 0, 0, 0, 0)",
                    sql_int(recording->id));
        }
    }
}

void index_digest_tables(struct sql *sql)
{
    sql_script(sql, embedded_find("schema/indexes.sql")->text);
}
