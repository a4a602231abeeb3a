/* Which events a command is to look at, and the stretches of time that this leaves. */
#ifndef STACKREEL_ANALYZER_STORE_FILTER_H
#define STACKREEL_ANALYZER_STORE_FILTER_H

#include "analyzer/store/events.h"
#include "analyzer/store/profile.h"

/* A zeroed filter selects everything. All conditions must hold. */
struct filter {
    const char *phase;
    int64_t from_ns;
    int64_t to_ns; /* exclusive; 0 for no limit */
    uint64_t pid;
    const char *thread;
    const char *const *labels; /* each is KEY=VALUE */
    size_t label_count;
};

bool filter_limits_time(const struct filter *filter);
bool filter_is_empty(const struct filter *filter);
bool filter_accepts_labels(const struct filter *filter, const struct label_set *set);

/* Fails if the filter names a phase, pid, thread or label that the profile lacks, or times that it
 * cannot have. */
void filter_check(const struct filter *filter, struct sql *sql);

struct recording_windows {
    int64_t recording_id;
    bool has_times;
    int64_t duration_ns;
    int64_t complete_from_ns;
    int64_t start_unix_ns;
    int64_t peak_ns;
    const struct window *windows; /* in order; at least one, and several if a phase repeats */
    size_t window_count;
};

/* Visits each recording of which the filter leaves some time. */
void filter_windows(const struct filter *filter, struct sql *sql,
                    void (*visit)(void *argument, const struct recording_windows *recording),
                    void *argument);

#endif
