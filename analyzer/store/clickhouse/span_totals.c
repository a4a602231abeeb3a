/* Counts and percentiles of spans. The client works out ranks from the counts, and the server picks
 * the durations that have those ranks. */
#include "analyzer/profile/percentile.h"
#include "analyzer/store/clickhouse/conditions.h"

enum {
    RANK_COUNT = REEL_COUNT_OF(span_percentiles)
};

_Static_assert(RANK_COUNT == 4, "the statements below have four columns for them");

struct named_spans {
    const char *name;
    int64_t count, open_count;
    int64_t shortest_ns, longest_ns;
    size_t ranks[RANK_COUNT]; /* among the finished ones, from 1 */
    int64_t ranked_ns[RANK_COUNT];
};

typedef REEL_ARRAY(struct named_spans) named_spans_list;

static const char *all_spans(struct clickhouse *database)
{
    return spans_among(database, all_shards(database, "stretch"), IS_CHOSEN);
}

static named_spans_list count_by_name(const struct profile *profile, struct clickhouse *database)
{
    named_spans_list list = {0};
    bool has_spans = false;
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        has_spans |= commit_of(database, &profile->summary.recordings.items[i])->span_depth > 0;
    if (!has_spans)
        return list;
    struct rows *row = rows_query(&database->client, "siiii",
                                  "span_name, count(), countIf(is_open), min(span_ns), max(span_ns)"
                                  " from %s as spans group by span_name order by span_name",
                                  all_spans(database));
    while (rows_next(row))
        array_push(&list, (struct named_spans){keep_text(database, row, 0), rows_int(row, 1),
                                               rows_int(row, 2), rows_int(row, 3),
                                               .longest_ns = rows_int(row, 4)});
    return list;
}

static size_t finished_count(const struct named_spans *spans)
{
    return (size_t)(spans->count - spans->open_count);
}

/* The table has each name's place in the list, and its ranks or the durations at them. */
static void send_names(struct clickhouse *database, const named_spans_list *list,
                       bool has_durations)
{
    row_buffer *rows =
        client_table(&database->client, "ranked_name",
                     "span_name String, place UInt32, a Int64, b Int64, c Int64, d Int64");
    for (size_t i = 0; i < list->count; i++) {
        const struct named_spans *spans = &list->items[i];
        row_put_text(rows, spans->name);
        row_put_fixed(rows, i, 4);
        for (size_t k = 0; k < RANK_COUNT; k++)
            row_put_fixed(rows, has_durations ? (uint64_t)spans->ranked_ns[k] : spans->ranks[k], 8);
    }
}

static void find_durations(struct clickhouse *database, named_spans_list *list)
{
    if (!list->count)
        return;
    send_names(database, list, false);
    struct rows *row =
        rows_query(&database->client, "wiiii",
                   "place, sorted[a], sorted[b], sorted[c], sorted[d] from (select span_name,"
                   " arraySort(groupArray(span_ns)) as sorted from %s as spans where not is_open"
                   " group by span_name) as lists any left join ranked_name using span_name",
                   all_spans(database));
    while (rows_next(row))
        for (size_t k = 0; k < RANK_COUNT; k++)
            if (expect_whole(database, (size_t)rows_int(row, 0) < list->count))
                list->items[rows_int(row, 0)].ranked_ns[k] = rows_int(row, 1 + k);
}

void clickhouse_sum_spans(struct profile *profile, span_totals *totals)
{
    static const double percents[RANK_COUNT] = {50, 99, 100, 100};
    struct clickhouse *database = clickhouse_of(profile->store);
    named_spans_list list = count_by_name(profile, database);
    for (size_t i = 0; i < list.count; i++)
        for (size_t k = 0; k < RANK_COUNT; k++)
            list.items[i].ranks[k] = percentile_rank(finished_count(&list.items[i]), percents[k]);
    find_durations(database, &list);
    for (const struct named_spans *at = list.items; at < list.items + list.count; at++)
        array_push(totals,
                   (struct span_total){at->name, at->count, at->open_count, at->ranked_ns[0],
                                       at->ranked_ns[1], at->ranked_ns[2]});
    free(list.items);
}

/* Durations exceed the same limits if they exceed the same percentiles, and if, less one, they have
 * as many digits and the same first three. */
static void fill_histograms(struct clickhouse *database, const named_spans_list *list,
                            struct span_histogram *histograms)
{
    send_names(database, list, true);
    struct rows *row = rows_query(
        &database->client, "wii",
        "place, min(span_ns), count() from %s as spans any left join ranked_name using span_name"
        " group by place, (span_ns > a) + (span_ns > b) + (span_ns > c) + (span_ns > d),"
        " length(toString(span_ns - 1)), substring(toString(span_ns - 1), 1, 3)",
        all_spans(database));
    while (rows_next(row))
        if (expect_whole(database, (size_t)rows_int(row, 0) < list->count))
            span_histogram_add(&histograms[rows_int(row, 0)], rows_int(row, 1), rows_int(row, 2));
}

void clickhouse_count_spans(const struct profile *profile, struct interner *names,
                            span_histograms *histograms)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    named_spans_list list = count_by_name(profile, database);
    for (size_t i = 0; i < list.count; i++)
        for (size_t k = 0; k < RANK_COUNT; k++)
            list.items[i].ranks[k] =
                MAX(1, percentile_limit_rank(finished_count(&list.items[i]), span_percentiles[k]));
    find_durations(database, &list);
    for (const struct named_spans *at = list.items; at < list.items + list.count; at++) {
        struct span_histogram histogram = {.name = intern_string(names, at->name)};
        span_histogram_begin(&histogram, at->shortest_ns, MAX(0, at->longest_ns),
                             finished_count(at) > 1 ? at->ranked_ns : NULL);
        array_push(histograms, histogram);
    }
    if (list.count)
        fill_histograms(database, &list, histograms->items);
    for (size_t i = 0; i < histograms->count; i++)
        span_histogram_end(&histograms->items[i]);
    free(list.items);
}
