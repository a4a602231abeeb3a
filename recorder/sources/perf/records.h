/* Turns the kernel's perf records into entries of the journal. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_RECORDS_H
#define STACKREEL_RECORDER_SOURCES_PERF_RECORDS_H

#include "recorder/sources/perf/remote.h"
#include "recorder/sources/perf/sampler.h"
#include "recorder/sources/perf/tasks.h"

struct perf_decoder {
    struct journal *journal;
    struct reel_kind *kind;
    uint64_t sample_count;   /* that the kernel took, whatever became of them */
    uint64_t overflow_count; /* that the rings have told of */
    bool missed_records;
    struct tasks tasks;
    struct remote_walk walk;
};

/* `time_ns` is the record's time in the recording. */
void perf_decoder_take(struct perf_decoder *decoder, const struct sampler_record *record,
                       int64_t time_ns);

#endif
