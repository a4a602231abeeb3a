/* Unwinds a recorded sample of any processor. The table-driven unwinder is written for the
 * constants of one, so the build compiles it for each, together with unwinder.c, and hides all but
 * one name of every copy. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_DATA_UNWINDER_H
#define STACKREEL_RECORDER_SOURCES_PERF_DATA_UNWINDER_H

#include "recorder/collector/address_space.h"
#include "recorder/sources/perf_data/fields.h"

/* The program's part of a stack, leaf first. */
struct program_frames {
    struct reel_frame *frames;
    uint64_t *stack_pointers; /* room for the unwinder */
    uint32_t capacity, depth;
    enum reel_ending ending;
    bool outran_copy, met_unread_file; /* why it ended early, if it did */
};

struct recorded_unwinder {
    /* From the sample's copy of the stack. False if it lacks the registers for that. */
    bool (*unwind_copy)(const struct address_space *space, const struct recorded_sample *sample,
                        struct program_frames *found);

    /* The address that the function at `pc` returns to, if only the link register holds it; else 0.
     * A chain of frame pointers lacks it then. */
    uint64_t (*unsaved_return)(const struct address_space *space,
                               const struct recorded_sample *sample, uint64_t pc);

    uint64_t (*strip_signature)(const struct address_space *space, uint64_t address);
};

extern const struct recorded_unwinder x86_64_unwinder, aarch64_unwinder;

#endif
