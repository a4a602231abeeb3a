/* The memory through which the kernel hands over the perf records of one processor. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_RING_H
#define STACKREEL_RECORDER_SOURCES_PERF_RING_H

#include <linux/perf_event.h>

#include "common/array.h"
#include "common/cursor.h"

enum {
    PERF_RECORD_LIMIT = 1 << 16
};

struct perf_ring {
    int cpu;
    int descriptor;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;                 /* a power of two */
    REEL_ARRAY(uint8_t) backlog; /* older records, moved out to make room */
    size_t backlog_start;
};

bool perf_ring_map(struct perf_ring *ring, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* The time of the oldest record. False if there is none. */
bool perf_ring_peek(const struct perf_ring *ring, int64_t *time_ns);

/* The oldest record, valid until it is released. One that wraps is joined in `spare`, which has
 * PERF_RECORD_LIMIT bytes. */
struct cursor perf_ring_oldest(const struct perf_ring *ring, struct perf_event_header *header,
                               uint8_t *spare);
void perf_ring_release(struct perf_ring *ring, const struct perf_event_header *header);

/* For a reader that has fallen behind: moves records to the backlog, up to `most` bytes in all.
 * There a sample takes only the room of the stack that it really has. */
void perf_ring_spill(struct perf_ring *ring, size_t most, uint8_t *spare);

#endif
