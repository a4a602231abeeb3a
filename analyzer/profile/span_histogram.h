/* How long the spans of one name took. */
#ifndef STACKREEL_ANALYZER_PROFILE_SPAN_HISTOGRAM_H
#define STACKREEL_ANALYZER_PROFILE_SPAN_HISTOGRAM_H

#include "analyzer/profile/percentile.h"

static const double span_percentiles[] = {50, 90, 99, 99.9};

/* Which durations are told apart. Each has the limits of those after it. */
enum span_grain {
    SPANS_EXACT,
    SPANS_BY_BAR,
    SPANS_BY_ROUND_TIME, /* 1, 2, 5, 10 and so on */
    SPANS_BY_PERCENTILE,
};

struct span_limit {
    int64_t ns;
    int64_t slower;        /* how many spans --slower-than chooses with it */
    double percentile;     /* 0 for the edge of a bar */
    enum span_grain grain; /* the coarsest that has it */
};

struct span_histogram {
    const char *name;
    int64_t count;
    REEL_ARRAY(struct span_limit) limits; /* by time */
};

typedef REEL_ARRAY(struct span_histogram) span_histograms;

/* Chooses the limits, and counts. Spans that are still open take no part in percentiles. */
void span_histogram_fill(struct span_histogram *histogram, duration_list *finished,
                         const duration_list *open);

/* The same in three steps, for a store that keeps the durations. `percentile_limits` has one for
 * each of span_percentiles, and is NULL unless several spans have finished. The limits of bars have
 * three significant digits. */
void span_histogram_begin(struct span_histogram *histogram, int64_t shortest_ns, int64_t longest_ns,
                          const int64_t *percentile_limits);
void span_histogram_add(struct span_histogram *histogram, int64_t duration_ns, int64_t count);
void span_histogram_end(struct span_histogram *histogram);

/* The shortest duration that exceeds the same limits of this grain. */
int64_t span_histogram_round(const struct span_histogram *histogram, enum span_grain grain,
                             int64_t duration_ns);

void span_histograms_deinit(span_histograms *histograms);

#endif
