/* Totals by stack for the part of a profile that a filter selects. */
#ifndef STACKREEL_ANALYZER_STORE_SELECTION_H
#define STACKREEL_ANALYZER_STORE_SELECTION_H

#include "analyzer/store/filter.h"
#include "analyzer/store/tally.h"

enum breakdown {
    BY_STACK,
    BY_STACK_AND_LABELS, /* and, for heap kinds, by block size */
};

/* Fills `tally`, which starts zeroed and needs tally_deinit either way. A wait counts where it
 * began, and its value is split at the window's edges. `inuse` is as at the window's end, and
 * `peak` is the highest within it. A phase, pid, thread or label that the profile lacks is an
 * error. */
bool profile_select(const struct profile *profile, const struct profile_kind *kind,
                    const struct filter *filter, enum breakdown breakdown, struct tally *tally,
                    struct reel_error *error);

/* The time that a filter covers. */
struct extent {
    int64_t first_ns, last_ns; /* the earliest start and the latest end in any recording */
    int64_t duration_ns;       /* summed over recordings and phases, less what a wrap lost */
    int64_t start_unix_ns;     /* 0 if unknown */
};

bool profile_extent(const struct profile *profile, const struct filter *filter,
                    struct extent *extent, struct reel_error *error);

#endif
