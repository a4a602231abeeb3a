/* Applies a filter to labels and to time. */
#ifndef STACKREEL_ANALYZER_PROFILE_FILTER_H
#define STACKREEL_ANALYZER_PROFILE_FILTER_H

#include "analyzer/profile/event.h"
#include "analyzer/profile/profile.h"

bool filter_accepts_labels(const struct filter *filter, const struct label_set *set);

struct recording_windows {
    const struct recording *recording;
    REEL_ARRAY(struct window) windows; /* in order; at least one, and several if a phase repeats */
};

/* The recordings of which a filter leaves some time. */
typedef REEL_ARRAY(struct recording_windows) window_set;

window_set filter_windows(const struct filter *filter, const struct summary *summary);
struct extent window_set_extent(const window_set *set);
void window_set_deinit(window_set *set);

#endif
