#include "cli/overview.h"

#include "analyzer/store/kinds.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"

struct kind_line {
    const char *name, *unit;
    double period, samples, count, value;
};

static void print_sampling(FILE *stream, const struct kind_line *kind)
{
    if (strcmp(kind->name, "cpu") == 0 && kind->period > 0) {
        fprintf(stream, "%.0f Hz asked", 1e9 / kind->period);
        if (kind->value > 0)
            fprintf(stream, ", %.0f Hz achieved", kind->samples * 1e9 / kind->value);
    } else if (kind_is_heap(kind->name)) {
        fprintf(stream, "in %s blocks", count_text(kind->count));
        if (kind->period > 1 && strcmp(kind->name, "alloc") == 0)
            fprintf(stream, ", sampled every %s", size_text(kind->period));
    } else if (kind_is_wait(kind->name)) {
        fprintf(stream, "in %s waits", count_text(kind->count));
        if (kind->period > 1)
            fprintf(stream, ", sampled below %s", time_text(kind->period));
    } else {
        escape_terminal(stream, kind->unit);
    }
}

void print_kinds(FILE *stream, struct sql *sql, int64_t recording_id)
{
    int64_t width = sql_number(sql, "select max(5, max(length(kind))) from kinds");
    sqlite3_stmt *row =
        sql_query(sql,
                  "select kind, unit, max(r.period), total(samples), total(count), total(value)"
                  " from recording_totals r join kinds using (kind) where ?1 in (0, recording_id)"
                  " group by kind order by " KIND_ORDER("kind"),
                  sql_int(recording_id));
    while (sql_next(sql, row)) {
        struct kind_line kind = {row_text(row, 0), row_text(row, 1), row_real(row, 2),
                                 row_real(row, 3), row_real(row, 4), row_real(row, 5)};
        fputs("  ", stream);
        int64_t padding = width - (int64_t)escape_terminal(stream, kind.name);
        fprintf(stream, "%*s %11s samples %11s  ", padding > 0 ? (int)padding : 0, "",
                count_text(kind.samples), quantity_of(kind.value, kind.unit).text);
        print_sampling(stream, &kind);
        putc('\n', stream);
    }
}
