/* Decodes the slots' streams in order of time, so that a module comes before the stacks in it and
 * an allocation before its free, whichever threads made them.
 *
 * A process reads the clock after whatever its message depends on has been committed. So if the
 * collector reads the clock and then copies every slot, it has the causes of all messages from
 * before that time, which is the horizon. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_MERGER_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_MERGER_H

#include "recorder/sources/slots/decoder.h"
#include "recorder/sources/slots/intake.h"

struct merger_stream {
    struct decoder_run run;
    int64_t last_ns; /* on CLOCK_MONOTONIC, as messages have it */
    int64_t next_ns; /* like all other times here, since the start of the recording */
};

struct merger {
    struct intake *intake;
    struct decoder *decoder;
    int64_t origin_ns, horizon_ns;
    struct merger_stream streams[SLOT_COUNT];
};

void merger_deinit(struct merger *merger);

/* The source's `decode`. */
int64_t merger_run(struct merger *merger, int64_t limit_ns, size_t *budget);

void merger_forget_sender(struct merger *merger, const struct sender *sender);

#endif
