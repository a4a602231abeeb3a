#include "cli/caveats.h"

#include "analyzer/store/sql.h"
#include "cli/command.h"
#include "common/memory.h"
#include "common/text/quantity.h"

#define IS_GAP "(reason like 'damaged%' or reason = 'log_not_finished')"

void warn_of_gaps(sqlite3 *database)
{
    struct sql sql = {.database = database, .name = ""};
    sqlite3_stmt *row = sql_query(
        &sql, "select source, complete_from_ns, duration_ns, state = 'running' from recordings");
    while (sql_next(&sql, row)) {
        if (row_int(row, 1) > 0)
            cli_warn("%s wrapped: its data is complete from %s of %s; record with a larger --size "
                     "to keep more",
                     row_text(row, 0), time_text(row_int(row, 1)), time_text(row_int(row, 2)));
        if (row_int(row, 3))
            cli_warn("%s was still being written; this is its first %s", row_text(row, 0),
                     time_text(row_int(row, 2)));
    }
    row = sql_query(&sql, "select source, reason, count, meaning from losses"
                          " join recordings using (recording_id) where " IS_GAP);
    while (sql_next(&sql, row))
        cli_warn("%s: %s (%s): %s", row_text(row, 0), row_text(row, 1), count_text(row_int(row, 2)),
                 row_text(row, 3));
    sql_end(&sql, NULL);
}

void warn_of_losses(sqlite3 *database)
{
    struct sql sql = {.database = database, .name = ""};
    sqlite3_stmt *row = sql_query(&sql, "select reason, total(count), ': ' || max(meaning)"
                                        " from losses where not " IS_GAP " group by reason");
    while (sql_next(&sql, row))
        cli_warn("%s (%s)%s", row_text(row, 0), count_text(row_real(row, 1)), row_text(row, 2));
    sql_end(&sql, NULL);
}

void print_symbol_advice(FILE *stream, sqlite3 *database, const struct resolver *resolver)
{
    size_t stack_count = resolver_stack_count(resolver);
    double *weights = must_alloc(stack_count, sizeof *weights);
    struct sql sql = {.database = database, .name = ""};
    /* A log's `inuse` and `peak` are its allocations over again. */
    sqlite3_stmt *row =
        sql_query(&sql, "select stack_id - 1, samples from totals"
                        " where kind not in ('inuse', 'peak')"
                        " or exists (select 1 from recordings where format != 'log')");
    while (sql_next(&sql, row))
        if ((uint64_t)row_int(row, 0) < stack_count)
            weights[row_int(row, 0)] += row_real(row, 1);
    if (sql_end(&sql, NULL))
        resolver_report_modules(resolver, weights, stream);
    free(weights);
}
