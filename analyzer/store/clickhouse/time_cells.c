#include "analyzer/store/clickhouse/time_cells.h"

#define EVENTS_IN_PIECE 4e6
#define MOST_PIECES 1e5

static struct window within(const struct recording *recording, struct window window)
{
    int64_t from_ns = MAX(window.from_ns, 0);
    return (struct window){from_ns, MAX(from_ns, MIN(window.to_ns, recording->duration_ns))};
}

struct time_cells time_cells_send(struct clickhouse *database, const time_list *edges,
                                  const struct recording *recording, struct window window)
{
    window = within(recording, window);
    int64_t length_ns = window.to_ns - window.from_ns;
    struct time_cells cells = {window.from_ns, window.to_ns,
                               length_ns / (int64_t)MAX(edges->count, 2) + 1};
    row_buffer *rows = client_table(&database->client, "time_cell",
                                    "cell Int64, edges_before UInt32, edges_inside Array(Int64)");
    int64_t last = length_ns / cells.width_ns;
    for (size_t cell = 0, first = 0, end = 0; (int64_t)cell <= last; cell++, first = end) {
        while (end < edges->count &&
               ((int64_t)cell == last ||
                edges->items[end] < cells.first_ns + ((int64_t)cell + 1) * cells.width_ns))
            end++;
        row_put_fixed(rows, cell, 8);
        row_put_fixed(rows, first, 4);
        row_put_count(rows, end - first);
        for (size_t i = first; i < end; i++)
            row_put_fixed(rows, (uint64_t)edges->items[i], 8);
    }
    return cells;
}

const char *time_cells_add_slice(struct clickhouse *database, struct time_cells cells,
                                 const char *subquery, const char *columns, const char *time,
                                 const char *name)
{
    return sql_format(
        database,
        "(select %1$s, edges_before + arrayCount(edge -> edge <= %2$s, edges_inside) as %3$s"
        " from (select %1$s, intDiv(least(greatest(%2$s, %4$s), %5$s) - %4$s, %6$s) as cell"
        " from %7$s as timed) as placed any left join time_cell using cell)",
        columns, time, name, sql_integer(database, cells.first_ns),
        sql_integer(database, cells.last_ns), sql_integer(database, cells.width_ns), subquery);
}

window_list pieces_of_time(const struct recording *recording, struct window window)
{
    double events = 0;
    for (size_t i = 0; i < recording->kinds.count; i++)
        events += recording->kinds.items[i].samples;
    window = within(recording, window);
    int64_t length_ns = window.to_ns - window.from_ns;
    double share = (double)length_ns / (double)MAX(recording->duration_ns, 1);
    int64_t count = 1 + (int64_t)MIN(MAX(0, events * share / EVENTS_IN_PIECE), MOST_PIECES);
    window_list pieces = {0};
    for (int64_t i = 1, from_ns = NO_TIME; i <= count; i++) {
        int64_t to_ns = i == count ? FOREVER : window.from_ns + length_ns / count * i;
        array_push(&pieces, (struct window){from_ns, to_ns});
        from_ns = to_ns;
    }
    return pieces;
}
