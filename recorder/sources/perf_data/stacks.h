/* A recorded sample's stack: from its copy, its call chain, the processor's list of calls, or else
 * its PC alone. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_DATA_STACKS_H
#define STACKREEL_RECORDER_SOURCES_PERF_DATA_STACKS_H

#include "recorder/sources/perf_data/fields.h"
#include "recorder/sources/perf_data/kernel.h"
#include "recorder/sources/perf_data/unwinder.h"

struct recorded_stacks {
    struct journal *journal;
    struct recorded_binaries binaries;
    struct recorded_kernel kernel;
    const struct recorded_unwinder *unwinder;
    struct program_frames program; /* of the last stack, however they were found */
};

void recorded_stacks_init(struct recorded_stacks *stacks, struct journal *journal,
                          const struct perf_import *job, const struct perf_header *header);

/* It may be zeroed. */
void recorded_stacks_deinit(struct recorded_stacks *stacks);

/* As journal_define_stack. It counts what the stack lacks. */
struct reel_stack *recorded_stacks_define(struct recorded_stacks *stacks,
                                          struct address_space *space,
                                          const struct recorded_sample *sample);

/* The same, from the kernel's frames of a stack and the program's chain, which came later. */
struct reel_stack *recorded_stacks_join(struct recorded_stacks *stacks, struct address_space *space,
                                        const struct reel_stack *begun,
                                        const struct perf_event_attr *attributes,
                                        struct cursor chain);

#endif
