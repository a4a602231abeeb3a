/* Sums one kind's events while they are stored, and writes the tables of totals. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_TOTALS_H
#define STACKREEL_ANALYZER_STORE_SQLITE_TOTALS_H

#include "analyzer/profile/profile.h"
#include "analyzer/profile/tally.h"
#include "analyzer/store/sqlite/sql.h"

struct totals {
    uint32_t kind_id;
    bool has_details;     /* some key has labels or a size */
    struct tally recent;  /* by the whole key; written out when it grows large */
    struct tally earlier; /* by stack alone */
};

void totals_add(struct totals *totals, struct sql *sql, struct tally_key key,
                const struct amount *amount);
void totals_write(struct totals *totals, struct sql *sql, const struct profile *stacks);
void totals_deinit(struct totals *totals);

#endif
