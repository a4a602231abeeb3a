#include "analyzer/profile/span_histogram.h"

#include <sys/param.h>

#include "common/memory.h"
#include "common/search.h"

/* Renard's series R40: round numbers that are evenly spaced on a logarithmic axis. */
static const short renard[] = {100, 106, 112, 118, 125, 132, 140, 150, 160, 170, 180, 190, 200, 212,
                               224, 236, 250, 265, 280, 300, 315, 335, 355, 375, 400, 425, 450, 475,
                               500, 530, 560, 600, 630, 670, 710, 750, 800, 850, 900, 950};

enum {
    STEPS_IN_DECADE = REEL_COUNT_OF(renard),
    STEPS = 16 * STEPS_IN_DECADE, /* from 100 ns to 30 years */
    WIDEST_BAR_STEPS = 4,
    WANTED_BARS = 60,
};

static int64_t step_ns(size_t step)
{
    int64_t ns = renard[step % STEPS_IN_DECADE];
    for (; step >= STEPS_IN_DECADE; step -= STEPS_IN_DECADE)
        ns *= 10;
    return ns;
}

static void add_bars(struct span_histogram *histogram, int64_t shortest_ns, int64_t longest_ns)
{
    size_t first = partition_point(i, STEPS, step_ns(i + 1) < shortest_ns);
    size_t last = partition_point(i, STEPS, step_ns(i) < longest_ns);
    size_t stride = 1;
    while (stride < WIDEST_BAR_STEPS && last - first > stride * WANTED_BARS)
        stride *= 2;
    for (size_t step = first - first % stride; step < last + stride; step += stride) {
        int digits = renard[step % STEPS_IN_DECADE];
        bool is_round = digits == 100 || digits == 200 || digits == 500;
        array_push(&histogram->limits,
                   (struct span_limit){step_ns(step),
                                       .grain = is_round ? SPANS_BY_ROUND_TIME : SPANS_BY_BAR});
    }
}

static int by_time(const void *left, const void *right)
{
    const struct span_limit *a = left, *b = right;
    return REEL_COMPARE(a->ns, b->ns) ?: REEL_COMPARE(a->percentile, b->percentile);
}

static size_t limits_below(const struct span_histogram *histogram, int64_t duration_ns)
{
    return partition_point(i, histogram->limits.count, histogram->limits.items[i].ns < duration_ns);
}

void span_histogram_begin(struct span_histogram *histogram, int64_t shortest_ns, int64_t longest_ns,
                          const int64_t *percentile_limits)
{
    add_bars(histogram, shortest_ns, longest_ns);
    for (size_t i = 0; percentile_limits && i < REEL_COUNT_OF(span_percentiles); i++)
        array_push(
            &histogram->limits,
            (struct span_limit){percentile_limits[i], 0, span_percentiles[i], SPANS_BY_PERCENTILE});
    reel_array_sort(&histogram->limits, by_time);
}

void span_histogram_add(struct span_histogram *histogram, int64_t duration_ns, int64_t count)
{
    size_t exceeded = limits_below(histogram, duration_ns);
    if (exceeded)
        histogram->limits.items[exceeded - 1].slower += count;
    histogram->count += count;
}

void span_histogram_end(struct span_histogram *histogram)
{
    for (size_t i = histogram->limits.count; i > 1; i--)
        histogram->limits.items[i - 2].slower += histogram->limits.items[i - 1].slower;
}

void span_histogram_fill(struct span_histogram *histogram, duration_list *finished,
                         const duration_list *open)
{
    const duration_list *lists[] = {finished, open};
    if (!finished->count && !open->count)
        return;
    int64_t shortest_ns = INT64_MAX, longest_ns = 0, limits[REEL_COUNT_OF(span_percentiles)];
    for (size_t list = 0; list < REEL_COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++) {
            shortest_ns = MIN(shortest_ns, lists[list]->items[i]);
            longest_ns = MAX(longest_ns, lists[list]->items[i]);
        }
    for (size_t i = 0; finished->count > 1 && i < REEL_COUNT_OF(limits); i++)
        limits[i] = percentile_limit(finished, span_percentiles[i]);
    span_histogram_begin(histogram, shortest_ns, longest_ns, finished->count > 1 ? limits : NULL);
    for (size_t list = 0; list < REEL_COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            span_histogram_add(histogram, lists[list]->items[i], 1);
    span_histogram_end(histogram);
}

int64_t span_histogram_round(const struct span_histogram *histogram, enum span_grain grain,
                             int64_t duration_ns)
{
    if (grain == SPANS_EXACT)
        return duration_ns;
    for (size_t i = limits_below(histogram, duration_ns); i > 0; i--)
        if (histogram->limits.items[i - 1].grain >= grain)
            return histogram->limits.items[i - 1].ns + 1;
    return 0;
}

void span_histograms_deinit(span_histograms *histograms)
{
    for (size_t i = 0; i < histograms->count; i++)
        free(histograms->items[i].limits.items);
    free(histograms->items);
}
