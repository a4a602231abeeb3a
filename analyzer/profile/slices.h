/* One kind of one recording, summed by stack, group and slice of time. A window whose ends are
 * edges of slices selects from these sums exactly what it selects from the events. */
#ifndef STACKREEL_ANALYZER_PROFILE_SLICES_H
#define STACKREEL_ANALYZER_PROFILE_SLICES_H

#include "analyzer/profile/filter.h"
#include "analyzer/profile/grouping.h"
#include "analyzer/profile/live.h"

/* What a sum's `last` slice says. */
enum sum_shape {
    SUM_OF_FLOW,      /* nothing: it is the first */
    SUM_OF_DURATIONS, /* unless it is the first, the value lasts evenly from its edge to the last's
                       */
    SUM_OF_BLOCKS,    /* when they were freed; the last edge if never */
};

/* Slice i lasts from edge i to edge i + 1. */
struct slice_sum {
    uint32_t stack, group;
    uint32_t first, last;
    int64_t value;
    double count;
};

typedef REEL_ARRAY(int64_t) time_list;

void times_sort_distinct(time_list *times);

struct slices {
    const struct recording *recording;
    const struct kind *kind; /* of the events */
    enum sum_shape shape;
    window_list windows; /* the filter's; what touches none is left out */
    /* If it is exact, each event's times become edges, and any window can be selected. */
    bool is_exact;
    time_list edges; /* from NO_TIME to FOREVER */
    peak_list peaks; /* of all blocks: each slice's, or if it is exact each change of the level */
    REEL_ARRAY(struct slice_sum) sums; /* a key may repeat */
};

/* What a store is asked to sum. */
struct slicing {
    struct filter filter;
    struct grouping grouping;
    REEL_ARRAY(struct slices) tables; /* those of one recording follow each other */
    size_t most_sums, most_groups;
    size_t added_count;
};

/* Sets the edges, before anything is added: the multiples of `width_ns`, and all times at which a
 * phase, a window or the log's complete part begins or ends. With 0 it is exact. */
void slices_cut(struct slices *slices, int64_t width_ns);

/* Takes each change of the level, or the peaks of finer slices, and frees the list. An edge is put
 * after each peak, so that it is known which blocks were live then. */
void slices_set_peaks(struct slices *slices, peak_list *levels, bool is_each_change);

/* The same for the changes in a sweep, which it ends. */
void slices_take_sweep(struct slices *slices, struct sweep *sweep);

/* Only an event that touches a window is added, or given a group. */
bool slices_touch(const struct slices *slices, const struct event_row *event);
void slices_add(struct slices *slices, uint32_t group, const struct event_row *event);

/* Due when all is added, before anything else. */
void slices_finish(struct slices *slices);

/* Sorts by stack, group and slices, and joins equal keys. */
void slices_merge(struct slices *slices);

/* The width must be a multiple of the present one. */
void slices_widen(struct slices *slices, int64_t width_ns);

void slices_deinit(struct slices *slices);

/* Visits the tables of each recording, until that returns false. */
typedef bool tables_visitor(void *argument, struct slices *tables, size_t count);
bool slicing_visit_recordings(struct slicing *slicing, tables_visitor *visit, void *argument);

/* The one among a recording's tables that takes events of this kind; or NULL. */
struct slices *slices_for_events(struct slices *tables, size_t count, const char *kind_name,
                                 bool are_carried);

/* As slices_add, for a store. `group` is that of the event's like outside any span. False if the
 * limits are exceeded even after merging. */
bool slicing_add(struct slicing *slicing, struct slices *slices, uint32_t group, uint32_t nest,
                 const struct event_row *event);

#endif
