/* Takes spans apart into stretches. Of those, a database keeps only how long they were together. So
 * the first gets all that time, and the others are empty, at the span's end. */
#include "analyzer/store/sqlite/dump.h"

/* Stretches that were lost may still be referred to, and be this much older than the first span. */
#define MOST_LOST (INT64_C(1) << 32)

#define RECORDING_OF_SPAN                                                                          \
    "(select recording_id from span_name where span_name_id = span.span_name_id)"

/* What a row of `span_name` or of `loop` stands for. */
struct actor {
    struct reel_process process;
    struct reel_thread thread;
};

struct actors {
    int64_t first_id;
    REEL_ARRAY(struct actor) list;
};

void dump_find_spans(struct dump *dump)
{
    dump->spans = dump_range(dump, "span", "span_id", RECORDING_OF_SPAN);
    int64_t first = sql_number(dump->sql, "select min(span_id) from span where span_id >= ?",
                               sql_int(dump->spans.first));
    dump->stretch_base = MAX(MAX(dump->spans.first - 1, first - MOST_LOST), 0);
}

uint64_t dump_serial(const struct dump *dump, int64_t stretch_id)
{
    return stretch_id ? (uint64_t)stretch_id - (uint64_t)dump->stretch_base : 0;
}

/* The columns are an id, a pid, a tid and a name. */
static struct actors load_actors(struct dump *dump, const char *columns, const char *table,
                                 const char *id)
{
    struct actors actors = {0};
    sqlite3_stmt *row =
        query_range(dump, columns, table, id, dump_range(dump, table, id, "recording_id"));
    while (sql_next(dump->sql, row)) {
        if (!actors.list.count)
            actors.first_id = row_int(row, 0);
        struct actor actor = {{.serial = actors.list.count, .pid = (uint32_t)row_int(row, 1)},
                              {.tid = (uint32_t)row_int(row, 2),
                               .name = intern_string(&dump->texts, row_text(row, 3))}};
        sql_expect(dump->sql, (uint64_t)(row_int(row, 0) - actors.first_id) == actors.list.count);
        array_push(&actors.list, actor);
    }
    for (size_t i = 0; i < actors.list.count; i++)
        actors.list.items[i].thread.process = &actors.list.items[i].process;
    return actors;
}

static struct reel_thread *thread_of(struct dump *dump, const struct actors *actors, int64_t id)
{
    uint64_t index = (uint64_t)id - (uint64_t)actors->first_id;
    return sql_expect(dump->sql, index < actors->list.count) ? &actors->list.items[index].thread
                                                             : NULL;
}

static void dump_spans(struct dump *dump)
{
    struct actors names =
        load_actors(dump, "span_name_id, pid, 0, name", "span_name", "span_name_id");
    /* A later stretch lies between its span and the next recording's first. */
    int64_t end = sql_number(dump->sql, "select min(span_id) from span where span_id >= ?",
                             sql_int(dump->spans.end))
                      ?: FOREVER;
    sqlite3_stmt *row =
        sql_query(dump->sql,
                  "select span_id, parent_stretch_id, span_name_id, id, start_ns, duration_ns - "
                  "between_ns, open"
                  " from span where span_id >= ?1 and span_id < ?2"
                  " union all select stretch_id, l.parent_stretch_id, span_name_id, id, start_ns + "
                  "duration_ns, 0, 0"
                  " from later_stretch l cross join span s on s.span_id = l.span_id"
                  " where stretch_id >= ?1 and stretch_id < ?3 and +l.span_id >= ?1 order by 1",
                  sql_int(dump->spans.first), sql_int(dump->spans.end), sql_int(end));
    for (struct reel_thread *thread; sql_next(dump->sql, row);)
        if ((thread = thread_of(dump, &names, row_int(row, 2))))
            dump->visitor->stretch(
                dump->visitor->argument,
                &(struct reel_stretch){thread, thread->name, (uint64_t)row_int(row, 3),
                                       dump_serial(dump, row_int(row, 0)),
                                       dump_serial(dump, row_int(row, 1)), row_int(row, 4),
                                       row_int(row, 5), row_int(row, 6) ? REEL_STRETCH_OPEN : 0});
    free(names.list.items);
}

static void dump_stalls(struct dump *dump)
{
    struct actors loops = load_actors(dump, "loop_id, pid, tid, thread", "loop", "loop_id");
    sqlite3_stmt *row =
        query_range(dump, "loop_id, start_ns, duration_ns, open", "stall", "rowid",
                    dump_range(dump, "stall", "rowid",
                               "(select recording_id from loop where loop_id = stall.loop_id)"));
    for (struct reel_thread *thread; sql_next(dump->sql, row);)
        if ((thread = thread_of(dump, &loops, row_int(row, 0))))
            dump->visitor->stretch(
                dump->visitor->argument,
                &(struct reel_stretch){
                    thread, "", .start_ns = row_int(row, 1), .duration_ns = row_int(row, 2),
                    .flags = REEL_STRETCH_STALL | (row_int(row, 3) ? REEL_STRETCH_OPEN : 0u)});
    free(loops.list.items);
}

void dump_stretches(struct dump *dump)
{
    dump_spans(dump);
    dump_stalls(dump);
}
