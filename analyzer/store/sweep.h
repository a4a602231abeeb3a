/* Finds when the live heap was largest, from its changes in any order. Those that come in time
 * order, as nearly all of a log's do, take a few bytes each. A zeroed sweep is empty. */
#ifndef STACKREEL_ANALYZER_STORE_SWEEP_H
#define STACKREEL_ANALYZER_STORE_SWEEP_H

#include "analyzer/store/events.h"

struct change {
    int64_t time_ns;
    int64_t bytes;
};

struct sweep {
    REEL_ARRAY(uint8_t) ordered; /* varints: time since the last, then zigzag bytes */
    int64_t last_ns;
    REEL_ARRAY(struct change) late;
};

void sweep_add(struct sweep *sweep, int64_t time_ns, int64_t bytes);

/* The first time within the sorted, disjoint windows at which the sum was highest; NO_TIME if it
 * was never above zero. */
int64_t sweep_peak(struct sweep *sweep, const struct window *windows, size_t window_count);

void sweep_deinit(struct sweep *sweep);

#endif
