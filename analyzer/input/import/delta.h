/* What happened between two cumulative snapshots of one process. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_DELTA_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_DELTA_H

#include "analyzer/input/import/snapshot.h"

/* Sums the duplicate records of each snapshot, then subtracts `base` from the cumulative amounts of
 * `snapshot`; the others stay as they are. A record that shrank counts as zero, and in `shrunk`.
 * Returns NULL, or a phrase that says why `base` cannot be an earlier snapshot. */
const char *snapshot_subtract(struct snapshot *snapshot, struct snapshot *base, uint64_t *shrunk);

#endif
