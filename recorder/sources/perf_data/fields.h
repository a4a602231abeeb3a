/* The fields of the kernel's records. Which of them a record has depends on its event. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_DATA_FIELDS_H
#define STACKREEL_RECORDER_SOURCES_PERF_DATA_FIELDS_H

#include "recorder/sources/perf_data/header.h"

/* NULL for a sample of no known event. */
const struct recorded_event *fields_event(const struct perf_header *header,
                                          const struct raw_record *record);

/* On perf's clock; 0 if it has none, as the records that perf makes up at the start. */
uint64_t fields_time(const struct recorded_event *event, const struct raw_record *record);

/* What the event does not ask for is 0 or empty. */
struct recorded_sample {
    const struct perf_event_attr *attributes;
    unsigned mode; /* a PERF_RECORD_MISC_CPUMODE */
    uint32_t pid, tid;
    uint64_t pc, period;
    struct cursor counters; /* of its group. Each is a value and an id, and perhaps more */
    size_t counter_size;
    size_t counter_id_offset;
    struct cursor kernel_chain, user_chain; /* without their markers */
    uint64_t cookie;                        /* of the second, if that is to come later */
    struct cursor calls;     /* that the processor kept: from, to and flags of each */
    struct cursor registers; /* of a 64-bit program: a word for each that the event asks for */
    struct cursor stack;
    bool stack_is_cut;
};

enum {
    BRANCH_SIZE = 24
};

/* False if the record is too short. */
bool fields_read_sample(const struct recorded_event *event, const struct raw_record *record,
                        struct recorded_sample *sample);

#endif
