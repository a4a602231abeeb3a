/* Decodes the slots' streams in order of time, so that a module comes before the stacks in it and
 * an allocation before its free, whichever threads made them.
 *
 * A host reads the clock after whatever its message depends on has been committed. So if the
 * collector reads the clock and then collects every slot, it has the causes of all messages from
 * before that time. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_MERGER_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_MERGER_H

#include "recorder/sources/slots/decoder.h"
#include "recorder/sources/slots/intake.h"

struct merger_stream {
    struct decoder_run run;
    int64_t last_ns; /* like all times here, on CLOCK_MONOTONIC */
    int64_t next_ns;
};

struct merger {
    struct intake *intake;
    struct decoder *decoder;
    int64_t reached_ns; /* everything earlier has been decoded */
    struct merger_stream streams[SLOT_COUNT];
};

void merger_deinit(struct merger *merger);

/* Decodes up to `budget` messages from before `horizon_ns`, and returns whether that was all. */
bool merger_run(struct merger *merger, int64_t horizon_ns, size_t budget);

void merger_forget_host(struct merger *merger, const struct host *host);

/* Before a sweep of the catalog. */
void merger_hold(struct merger *merger);

#endif
