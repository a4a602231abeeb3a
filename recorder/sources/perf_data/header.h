/* All that a perf.data file says beside its timed records. A file that perf did not finish has only
 * its events. What is unknown is NULL or 0. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_DATA_HEADER_H
#define STACKREEL_RECORDER_SOURCES_PERF_DATA_HEADER_H

#include <sys/stat.h>

#include "common/array.h"
#include "common/binary/build_id.h"
#include "common/table.h"
#include "recorder/sources/perf_data/stream.h"

struct recorded_event {
    struct perf_event_attr attributes;
    char *name;
};

struct perf_header {
    struct stat status;
    uint64_t records_start, records_end;
    bool is_cut; /* perf did not finish it, or it lacks records that perf wrote */
    bool lacks_features;
    bool is_split;   /* more records are in files beside it */
    bool is_of_stat; /* `perf stat record` wrote it */

    REEL_ARRAY(struct recorded_event) events;
    struct reel_table events_by_id; /* indexes plus one */
    struct reel_table build_ids;    /* by the hash of a path */
    struct build_id kernel_id;
    char *host, *release, *processor, *command;
    uint16_t machine;                 /* always known */
    uint64_t first_sample_ns;         /* on perf's clock */
    uint64_t clock_ns, clock_unix_ns; /* one moment on that, and on the wall clock */
};

/* The event that a record has this id of; NULL if there is none. */
static inline struct recorded_event *perf_header_event(const struct perf_header *header,
                                                       uint64_t id)
{
    uintptr_t number = reel_table_find(&header->events_by_id, reel_hash_word(id));
    return number ? &header->events.items[number - 1] : NULL;
}

#endif
