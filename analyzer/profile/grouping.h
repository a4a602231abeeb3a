/* The keys, beside stack and time, by which events are summed so that a filter can still be applied
 * to the sums. A coarser grain has fewer groups, and answers fewer filters. */
#ifndef STACKREEL_ANALYZER_PROFILE_GROUPING_H
#define STACKREEL_ANALYZER_PROFILE_GROUPING_H

#include "analyzer/profile/profile.h"
#include "analyzer/profile/span_histogram.h"
#include "common/interner.h"

enum thread_grain {
    THREADS_EACH,
    THREADS_BY_NAME,
    THREADS_BY_POOL, /* see grouping_pool */
    THREADS_BY_PROCESS,
};

/* A zeroed one tells everything apart. */
struct group_grain {
    enum thread_grain threads;
    enum span_grain spans;
    size_t too_many_values; /* a label's key that has this many is left out; 0 for no limit */
    bool lacks_activity;
};

struct group {
    int64_t pid, tid;       /* 0 for none, or for several */
    int64_t process_end_ns; /* FOREVER if it outlived the recording */
    const char *thread;     /* a name or a pool; NULL for none */
    uint32_t label_set;     /* the first that has the same labels, of those that are kept */
    uint32_t activity;
    uint32_t nest;
    uint32_t is_carried;
};

/* The spans that an event is in: one span, inside another nest. Nest 0 has none. */
struct nest {
    uint32_t outer;
    uint32_t name; /* indexes the histograms */
    int64_t duration_ns;
};

struct grouping {
    const struct profile *profile;
    const span_histograms *histograms;
    struct group_grain grain;
    struct interner groups, nests;
    struct interner threads;      /* the profile's names, and then the pools */
    REEL_ARRAY(uint32_t) pools;   /* for each of those, an index of them */
    struct interner dropped_keys; /* of labels */
    uint32_t *label_sets;         /* for each of the profile's, the one that stands for it */
    struct reel_table nested;     /* groups, plus one; by the group outside spans, and the nest */
};

void grouping_init(struct grouping *grouping, const struct profile *profile,
                   const struct filter *filter, const span_histograms *histograms,
                   struct group_grain grain);
void grouping_deinit(struct grouping *grouping);

/* Each takes what is exact, or of a finer grain, and returns its number. A nest's `outer` and a
 * group's `nest` are numbers of this grouping. */
uint32_t grouping_add_nest(struct grouping *grouping, struct nest nest);
uint32_t grouping_add(struct grouping *grouping, struct group group);

/* The group that differs from one of this grouping only in its nest. */
uint32_t grouping_add_in_nest(struct grouping *grouping, uint32_t outside, uint32_t nest);

/* The spans that each stretch is in, as numbers of a grouping; by id. */
struct stretch_nest {
    int64_t stretch_id;
    uint32_t nest;
};

typedef REEL_ARRAY(struct stretch_nest) stretch_nests;

uint32_t nest_of_stretch(const stretch_nests *nests, int64_t stretch_id);

/* Adds all of a finer one, so that similar groups get near numbers. Returns the new number of each
 * of its groups, from malloc. */
uint32_t *grouping_add_all(struct grouping *grouping, const struct grouping *finer);

/* A pool is the threads whose names are the same up to the first digit. Returns the pattern with
 * which --thread chooses exactly those, or the name itself if it is alone. */
const char *grouping_pool(const struct grouping *grouping, const char *thread);

bool grouping_keeps_label(const struct grouping *grouping, const struct reel_label *label);

static inline const struct group *grouping_group(const struct grouping *grouping, size_t number)
{
    return grouping->groups.entries.items[number].data;
}

static inline const struct nest *grouping_nest(const struct grouping *grouping, size_t number)
{
    return grouping->nests.entries.items[number].data;
}

#endif
