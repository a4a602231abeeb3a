/* Finds one recording's rows in tables that have no index by recording. */
#include "analyzer/store/sqlite/dump.h"

/* The least id from which on the rows belong to this recording or a later one. */
static int64_t first_id_from(struct sql *sql, const char *table, const char *id, const char *owner,
                             int64_t recording_id)
{
    char *greatest = must_format("select max(%s) from %s", id, table);
    char *next =
        must_format("select %s from %s where %s >= ? order by %s limit 1", owner, table, id, id);
    int64_t low = 0, high = saturating_add(sql_number(sql, greatest), 1);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (sql_number(sql, next, sql_int(middle)) < recording_id)
            low = middle + 1;
        else
            high = middle;
    }
    free(next);
    free(greatest);
    return low;
}

struct id_range dump_range(const struct dump *dump, const char *table, const char *id,
                           const char *owner)
{
    /* Every row is in some range, so one that belongs nowhere is noticed. */
    int64_t ours = dump->recording->id,
            last = sql_number(dump->sql, "select max(recording_id) from recording");
    return (struct id_range){ours == 1 ? 0 : first_id_from(dump->sql, table, id, owner, ours),
                             ours == last ? FOREVER
                                          : first_id_from(dump->sql, table, id, owner, ours + 1)};
}

sqlite3_stmt *query_range(const struct dump *dump, const char *columns, const char *table,
                          const char *id, struct id_range range)
{
    char *text = must_format("select %s from %s where %s >= ? and %s < ? order by %s", columns,
                             table, id, id, id);
    sqlite3_stmt *row = sql_query(dump->sql, text, sql_int(range.first), sql_int(range.end));
    free(text);
    return row;
}
