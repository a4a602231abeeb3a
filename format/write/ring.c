#include "format/write/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/table.h"

_Static_assert(LZ4_COMPRESSBOUND(REEL_MAX_BLOCK_RAW) <= REEL_MAX_BLOCK_STORED,
               "compression cannot fail");

/* A chunk expires a sixth of a lap before it is overwritten, which leaves time to repeat what must
 * outlive it. A block is at most a twelfth of a lap, so none can jump over that gap. */
enum {
    HEADROOM_PARTS = 6,
    LARGEST_BLOCK_PARTS = 12,
};

static uint64_t random_id(void)
{
    uint64_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id)
        return id;
    return reel_hash_word((uint64_t)clock_ns(CLOCK_REALTIME)) ^ (uint64_t)getpid();
}

bool reel_ring_init(struct reel_ring *ring, const char *path, uint64_t capacity,
                    const char *contact, struct reel_error *error)
{
    if (!reel_sink_open(&ring->sink, path, error))
        return false;
    if (capacity < REEL_MIN_CAPACITY)
        return reel_fail(error, EINVAL, "cannot write %s: a log needs at least %d KiB", path,
                         REEL_MIN_CAPACITY >> 10);
    if (strlen(contact) >= REEL_CONTACT_SIZE)
        return reel_fail(error, EINVAL, "cannot write %s: the collector's address is too long",
                         path);
    ring->log_id = random_id();
    ring->lap = capacity - REEL_FILE_HEADER_SIZE;
    ring->bytes_written = REEL_FILE_HEADER_SIZE;

    struct reel_file_header header = {REEL_VERSION, ring->log_id, capacity, ""};
    memcpy(header.contact, contact, strlen(contact) + 1);
    reel_file_header_encode(&header, ring->block);
    return reel_sink_write(&ring->sink, 0, ring->block, REEL_FILE_HEADER_SIZE, error);
}

void reel_ring_deinit(struct reel_ring *ring)
{
    reel_sink_close(&ring->sink);
    free(ring->chunks.items);
}

/* lz4 finds matches in what lies just before its input, so blocks are copied end to end. */
static uint32_t compress_block(struct reel_ring *ring, const uint8_t *raw, size_t size)
{
    if (ring->index == 0) {
        LZ4_initStream(&ring->stream, sizeof ring->stream);
        ring->history_size = 0;
    } else if (ring->history_size + size > sizeof ring->history) {
        ring->history_size =
            (size_t)LZ4_saveDict(&ring->stream, ring->history, REEL_DICTIONARY_SIZE);
    }
    const char *input = memcpy(ring->history + ring->history_size, raw, size);
    ring->history_size += size;
    return (uint32_t)LZ4_compress_fast_continue(&ring->stream, input,
                                                (char *)ring->block + REEL_BLOCK_HEADER_SIZE,
                                                (int)size, REEL_MAX_BLOCK_STORED, 1);
}

static struct reel_ring_chunk *chunk_numbered(struct reel_ring *ring, uint32_t number)
{
    return &ring->chunks.items[number - ring->forgotten - 1];
}

static uint32_t newest_chunk(const struct reel_ring *ring)
{
    return ring->forgotten + (uint32_t)ring->chunks.count;
}

/* Whether writing up to `position` overwrites the chunk after `number`. The newest is spared. */
static bool reaches_next(struct reel_ring *ring, uint32_t number, uint64_t position)
{
    return number + 1 < newest_chunk(ring) &&
           chunk_numbered(ring, number + 1)->position + ring->lap < position;
}

static void retire_chunks(struct reel_ring *ring)
{
    while (reaches_next(ring, ring->expiring, ring->position + ring->lap / HEADROOM_PARTS)) {
        const struct reel_ring_chunk *chunk = chunk_numbered(ring, ++ring->expiring);
        for (int i = 0; i < REEL_CARRY_CLASSES; i++)
            ring->carried[i] -= chunk->carried[i];
    }
    while (reaches_next(ring, ring->overwritten, ring->position))
        ring->overwritten++;

    size_t gone = ring->overwritten - ring->forgotten;
    if (gone > ring->chunks.count / 2) {
        ring->chunks.count -= gone;
        memmove(ring->chunks.items, ring->chunks.items + gone,
                ring->chunks.count * sizeof *ring->chunks.items);
        ring->forgotten = ring->overwritten;
    }
}

static bool append_block(struct reel_ring *ring, const uint8_t *raw, size_t raw_size,
                         size_t *block_size, struct reel_error *error)
{
    uint32_t stored_size = compress_block(ring, raw, raw_size);
    size_t size = *block_size = REEL_BLOCK_HEADER_SIZE + (size_t)stored_size;
    uint64_t room = ring->lap - ring->position % ring->lap;
    if (size > room)
        ring->position += room;
    struct reel_ring_chunk chunk = {.first_sequence = ring->sequence, .position = ring->position};
    if (ring->index == 0 && !reel_array_push(&ring->chunks, chunk))
        return reel_fail_errno(error, "cannot write %s", ring->sink.name);
    uint64_t offset = REEL_FILE_HEADER_SIZE + ring->position % ring->lap;
    ring->position += size;
    retire_chunks(ring);

    uint64_t kept = ring->sequence - chunk_numbered(ring, ring->overwritten + 1)->first_sequence;
    struct reel_block_header header = {
        .log_id = ring->log_id,
        .sequence = ring->sequence++,
        .index = ring->index++,
        .kept = kept < UINT32_MAX ? (uint32_t)kept : UINT32_MAX,
        .stored_size = stored_size,
        .raw_size = (uint32_t)raw_size,
    };
    reel_block_encode(&header, ring->block);
    if (!reel_sink_write(&ring->sink, offset, ring->block, size, error))
        return false;
    ring->bytes_written += size;
    return true;
}

bool reel_ring_append(struct reel_ring *ring, const uint8_t *raw, size_t size,
                      const size_t carried[REEL_CARRY_CLASSES], struct reel_error *error)
{
    size_t largest = (size_t)(ring->lap / LARGEST_BLOCK_PARTS);
    if (largest > REEL_MAX_BLOCK_RAW)
        largest = REEL_MAX_BLOCK_RAW;
    for (size_t done = 0; done < size; done += largest) {
        size_t block_size;
        if (!append_block(ring, raw + done, size - done < largest ? size - done : largest,
                          &block_size, error))
            return false;
        for (int i = 0; i < REEL_CARRY_CLASSES; i++) {
            uint64_t share = block_size * carried[i] / size;
            chunk_numbered(ring, newest_chunk(ring))->carried[i] += share;
            ring->carried[i] += share;
        }
    }
    return true;
}
