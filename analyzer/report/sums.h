/* The sums from which a page answers its selections, as fine as its size allows. */
#ifndef STACKREEL_ANALYZER_REPORT_SUMS_H
#define STACKREEL_ANALYZER_REPORT_SUMS_H

#include "analyzer/profile/slices.h"
#include "analyzer/report/graph.h"

/* Asks the store, adds all stacks to the graph, and sorts that. `max_size` is the file's. */
struct page_sums *page_sums_create(const struct profile *profile, const struct filter *filter,
                                   size_t max_size, struct graph *graph);

/* Coarsens them until they fit in `room` bytes, or cannot be coarser, and frees them. */
struct packed page_sums_finish(struct page_sums *sums, size_t room);

/* The pack that page/events.js reads. The tables are merged, and have the page's stacks. */
struct packed events_pack(const struct profile *profile, const struct slicing *slicing,
                          int64_t slice_ns);

/* As in readEvents there. */
enum event_column {
    COLUMN_OUTLINE, /* JSON */
    COLUMN_NEST_OUTERS,
    COLUMN_NEST_NAMES,
    COLUMN_NEST_DURATIONS,
    COLUMN_GROUP_THREADS,
    COLUMN_GROUP_LABELS,
    COLUMN_GROUP_NESTS,
    COLUMN_EDGES,
    COLUMN_PEAK_TIMES,
    COLUMN_PEAK_BYTES,
    COLUMN_STACKS,
    COLUMN_RUN_SIZES,
    COLUMN_GROUPS,
    COLUMN_FIRSTS,
    COLUMN_FIRST_STEPS,
    COLUMN_LENGTHS,
    COLUMN_AMOUNTS,
    COLUMN_VALUES,
    COLUMN_COUNTS,
    EVENT_COLUMN_COUNT,
};

/* Adds a table to the columns, and its sizes to an open object. */
void table_write(const struct slices *slices, struct column *columns, struct json *json);

#endif
