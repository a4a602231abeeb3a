/* Totals by stack for the part of a profile that a filter selects. */
#ifndef STACKREEL_ANALYZER_SELECT_SELECTION_H
#define STACKREEL_ANALYZER_SELECT_SELECTION_H

#include "analyzer/store/store.h"

struct selection {
    struct tally tally;
    struct quality quality;
};

/* `selection` starts zeroed, and its tally needs tally_deinit either way. */
bool profile_select(const struct profile *profile, const struct kind *kind,
                    const struct filter *filter, enum breakdown breakdown,
                    struct selection *selection, struct reel_error *error);

#endif
