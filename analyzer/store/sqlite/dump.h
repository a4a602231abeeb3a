/* What the files that dump a recording share. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_DUMP_H
#define STACKREEL_ANALYZER_STORE_SQLITE_DUMP_H

#include "analyzer/store/sqlite/database.h"
#include "common/memory.h"

struct id_range {
    int64_t first, end;
};

struct dump {
    const struct profile *profile;
    struct sql *sql;
    const struct recording *recording;
    const struct dump_visitor *visitor;
    struct interner texts;
    REEL_ARRAY(struct reel_process) processes;
    int64_t first_process;
    struct id_range spans;
    int64_t stretch_base; /* what a stretch's id has more than its serial */
};

/* The ids of the recording's rows in a table. Recordings are written one after the other, so a
 * binary search finds them. `owner` is an expression for a row's recording_id. */
struct id_range dump_range(const struct dump *dump, const char *table, const char *id,
                           const char *owner);
sqlite3_stmt *query_range(const struct dump *dump, const char *columns, const char *table,
                          const char *id, struct id_range range);

void dump_find_spans(struct dump *dump);                           /* due before dump_serial */
uint64_t dump_serial(const struct dump *dump, int64_t stretch_id); /* 0 for none */
void dump_stretches(struct dump *dump);

#endif
