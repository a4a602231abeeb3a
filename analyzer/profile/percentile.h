/* Percentiles of spans' durations. A list gets reordered, and must not be empty. */
#ifndef STACKREEL_ANALYZER_PROFILE_PERCENTILE_H
#define STACKREEL_ANALYZER_PROFILE_PERCENTILE_H

#include <stdint.h>

#include "common/array.h"

typedef REEL_ARRAY(int64_t) duration_list;

/* By nearest rank: the least duration that `percent` of them do not exceed. */
int64_t percentile_of(duration_list *durations, double percent);

/* What a span must exceed to be slower than that percentile. Among few spans the percentile is the
 * longest, and then this is the one before it. */
int64_t percentile_limit(duration_list *durations, double percent);

/* Where those two are among sorted durations, from 1. The second is 0 if any span is slower. */
size_t percentile_rank(size_t count, double percent);
size_t percentile_limit_rank(size_t count, double percent);

#endif
