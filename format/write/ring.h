/* Compresses blocks and lays them around the file, and knows which chunks that overwrites. Private
 * to format/. */
#ifndef STACKREEL_FORMAT_WRITE_RING_H
#define STACKREEL_FORMAT_WRITE_RING_H

#include <lz4.h>

#include "common/array.h"
#include "format/layout.h"
#include "format/write/sink.h"
#include "format/write/writer.h"

struct reel_ring_chunk {
    uint64_t first_sequence;
    uint64_t position;
    uint64_t carried[REEL_CARRY_CLASSES]; /* stored bytes */
};

struct reel_ring {
    struct reel_sink sink;
    uint64_t log_id;
    uint64_t lap;      /* bytes in one turn of the ring */
    uint64_t position; /* of the next block, counted over all laps */
    uint64_t sequence;
    uint64_t bytes_written;
    uint32_t index; /* of the next block in its chunk */

    REEL_ARRAY(struct reel_ring_chunk) chunks; /* items[0] is chunk number `forgotten` + 1 */
    uint32_t forgotten;
    uint32_t overwritten;                 /* the newest chunk that is gone, or 0 */
    uint32_t expiring;                    /* the newest chunk that soon will be */
    uint64_t carried[REEL_CARRY_CLASSES]; /* in the chunks after that one */

    LZ4_stream_t stream;
    char history[REEL_DICTIONARY_SIZE + REEL_MAX_BLOCK_RAW];
    size_t history_size;
    uint8_t block[REEL_BLOCK_HEADER_SIZE + REEL_MAX_BLOCK_STORED];
};

/* `ring` must be zeroed. Call reel_ring_deinit even after a failure. */
bool reel_ring_init(struct reel_ring *ring, const char *path, uint64_t capacity,
                    const char *contact, struct reel_error *error);
void reel_ring_deinit(struct reel_ring *ring);

/* Adds to the current chunk. `carried` says how many of the bytes repeat older data. */
bool reel_ring_append(struct reel_ring *ring, const uint8_t *raw, size_t size,
                      const size_t carried[REEL_CARRY_CLASSES], struct reel_error *error);

/* The next append starts a chunk. */
static inline void reel_ring_end_chunk(struct reel_ring *ring)
{
    ring->index = 0;
}

#endif
