/* The source of what libstackreel records: messages in slots of shared memory. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_SOURCE_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_SOURCE_H

#include "recorder/collector/collector.h"
#include "recorder/common/shared.h"

struct slots_setup {
    uint32_t events; /* those of the collector's options that the library is to record */
    bool seccomp_spares_perf;
    bool is_in_process;               /* the collector is a thread of the recorded process */
    struct shared_area *earlier_area; /* there, the memory of an earlier recording; or NULL */
};

struct slots_totals {
    uint64_t sample_count;
    int64_t sampled_cpu_ns;
    const char *unfollowed_program; /* the first that could not be preloaded, or "" */
};

/* Add it first: a process that fills its slots ends this source's sleep. NULL on failure. */
struct slots_source *slots_source_add(struct collector *collector, const struct slots_setup *setup,
                                      struct reel_error *error);

/* Once the collector has started, the area outlives it: mapped, but sealed and empty. */
struct shared_area *slots_source_area(const struct slots_source *slots);

struct slots_totals slots_source_totals(const struct slots_source *slots);

#endif
