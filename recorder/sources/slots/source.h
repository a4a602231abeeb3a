/* The source of what libstackreel records: messages in slots of shared memory. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_SOURCE_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_SOURCE_H

#include "recorder/collector/collector.h"
#include "recorder/common/shared.h"
#include "recorder/sources/slots/execs.h"
#include "recorder/sources/slots/missed_allocators.h"

struct slots_setup {
    bool may_use_perf;
    bool is_injected; /* the processes are running already */
    bool may_patch;
    bool is_in_process;               /* the collector is a thread of the recorded process */
    struct shared_area *earlier_area; /* there, the memory of an earlier recording; or NULL */
};

/* Add it first: a process that fills its slots ends this source's sleep. NULL on failure. */
struct slots_source *slots_source_add(struct collector *collector, const struct slots_setup *setup,
                                      struct reel_error *error);

/* Once the collector has started, the area outlives it: mapped, but sealed and empty. */
struct shared_area *slots_source_area(const struct slots_source *slots);

/* For when another source has taken over the CPU samples, before the collector starts. */
void slots_source_leave_cpu_to_others(struct slots_source *slots);

/* Whether any process has loaded the library. */
bool slots_source_has_senders(const struct slots_source *slots);

struct missed_allocators *slots_source_missed_allocators(struct slots_source *slots);

/* Has the programs that were started but did not join. */
const struct execs *slots_source_execs(const struct slots_source *slots);

#endif
