/* Which kinds a pprof profile's sample types stand for. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_PPROF_KINDS_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_PPROF_KINDS_H

#include "analyzer/input/import/snapshot.h"

struct sample_type {
    const char *name;
    const char *unit;
};

enum {
    NO_COLUMN = -1
};

/* Where a measure's amounts are among a sample's values. */
struct columns {
    int count; /* with NO_COLUMN, a sample counts as one */
    int value;
    int64_t factor; /* from the column's unit to the measure's */
};

/* Adds the snapshot's measures, at most one for each type, and fills `columns` for each. Brings the
 * snapshot's period to their unit. Contention becomes the kind `wait_kind`. */
void pprof_choose_kinds(struct snapshot *snapshot, const struct sample_type *types, size_t count,
                        struct sample_type period_type, enum builtin wait_kind,
                        struct columns *columns);

#endif
