#include "recorder/sources/perf/ring.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/arch/arch.h"

/* Each record names its task, its time and its event: a sample first, any other last. */
enum {
    SAMPLE_IDS_SIZE = 24,
    TIME_IN_SAMPLE = 16,
    TIME_BEFORE_END = 16
};

bool perf_ring_map(struct perf_ring *ring, size_t size)
{
    void *memory = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED,
                        ring->descriptor, 0);
    if (memory == MAP_FAILED)
        return false;
    ring->control = memory;
    ring->data = (const uint8_t *)memory + (size_t)getpagesize();
    ring->size = size;
    return true;
}

static void drop_backlog(struct perf_ring *ring)
{
    free(ring->backlog.items);
    memset(&ring->backlog, 0, sizeof ring->backlog);
    ring->backlog_start = 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    ring->control = NULL;
    drop_backlog(ring);
}

static bool has_backlog(const struct perf_ring *ring)
{
    return ring->backlog_start < ring->backlog.count;
}

/* Acquire pairs with the kernel's barrier between a record and the head. */
static bool has_record(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) != ring->control->data_tail;
}

/* Records are aligned to 8 bytes, so a word never wraps. */
static const uint8_t *word_in_ring(const struct perf_ring *ring, size_t offset)
{
    return ring->data + ((ring->control->data_tail + offset) & (ring->size - 1));
}

static const uint8_t *word_of_oldest(const struct perf_ring *ring, size_t offset)
{
    return has_backlog(ring) ? ring->backlog.items + ring->backlog_start + offset
                             : word_in_ring(ring, offset);
}

bool perf_ring_peek(const struct perf_ring *ring, int64_t *time_ns)
{
    if (!has_backlog(ring) && !has_record(ring))
        return false;
    struct perf_event_header header;
    memcpy(&header, word_of_oldest(ring, 0), sizeof header);
    size_t offset =
        header.type == PERF_RECORD_SAMPLE ? TIME_IN_SAMPLE : (size_t)header.size - TIME_BEFORE_END;
    memcpy(time_ns, word_of_oldest(ring, offset), sizeof *time_ns);
    return true;
}

static struct cursor oldest_in_ring(const struct perf_ring *ring, struct perf_event_header *header,
                                    uint8_t *spare)
{
    memcpy(header, word_in_ring(ring, 0), sizeof *header);
    const uint8_t *start = word_in_ring(ring, sizeof *header);
    size_t size = header->size - sizeof *header;
    size_t before_wrap = (size_t)(ring->data + ring->size - start);
    if (size <= before_wrap)
        return cursor_over(start, size);
    memcpy(spare, start, before_wrap);
    memcpy(spare + before_wrap, ring->data, size - before_wrap);
    return cursor_over(spare, size);
}

struct cursor perf_ring_oldest(const struct perf_ring *ring, struct perf_event_header *header,
                               uint8_t *spare)
{
    if (!has_backlog(ring))
        return oldest_in_ring(ring, header, spare);
    memcpy(header, word_of_oldest(ring, 0), sizeof *header);
    return cursor_over(word_of_oldest(ring, sizeof *header), header->size - sizeof *header);
}

/* Release, so that the record has been read before the kernel may overwrite it. */
static void release_in_ring(struct perf_ring *ring, size_t size)
{
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + size, __ATOMIC_RELEASE);
}

void perf_ring_release(struct perf_ring *ring, const struct perf_event_header *header)
{
    if (!has_backlog(ring))
        release_in_ring(ring, header->size);
    else if ((ring->backlog_start += header->size) == ring->backlog.count)
        drop_backlog(ring);
}

/* A sample ends in the room for its stack, that many bytes, and how many of them were copied. */
static size_t copy_sample(uint8_t *to, struct cursor body)
{
    const uint8_t *start = body.at;
    cursor_take(&body, SAMPLE_IDS_SIZE);
    cursor_take(&body, 8 * cursor_fixed(&body, 8));
    if (cursor_fixed(&body, 8) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_take(&body, 8 * (size_t)SR_REGISTER_COUNT);
    size_t before = (size_t)(body.at - start), size = (size_t)(body.end - start);
    uint64_t room = cursor_fixed(&body, 8), copied = room;
    if (room && !body.failed)
        memcpy(&copied, body.end - 8, 8);
    uint64_t needed = (copied / 8 + 1) * 8; /* a stack that fills its room counts as cut */
    if (needed >= room || body.failed) {
        memcpy(to, start, size);
        return size;
    }
    memcpy(to, start, before + 8 + needed);
    memcpy(to + before, &needed, 8);
    memcpy(to + before + 8 + needed, &copied, 8);
    return before + 16 + needed;
}

void perf_ring_spill(struct perf_ring *ring, size_t most, uint8_t *spare)
{
    size_t left = ring->backlog.count - ring->backlog_start;
    if (left < ring->backlog_start) {
        memmove(ring->backlog.items, ring->backlog.items + ring->backlog_start, left);
        ring->backlog.count = left;
        ring->backlog_start = 0;
    }
    while (has_record(ring) && ring->backlog.count < most &&
           reel_array_reserve(&ring->backlog, ring->backlog.count + PERF_RECORD_LIMIT)) {
        struct perf_event_header header;
        struct cursor body = oldest_in_ring(ring, &header, spare);
        uint8_t *to = ring->backlog.items + ring->backlog.count;
        size_t size = cursor_left(&body);
        if (header.type == PERF_RECORD_SAMPLE)
            size = copy_sample(to + sizeof header, body);
        else
            memcpy(to + sizeof header, body.at, size);
        release_in_ring(ring, header.size);
        header.size = (uint16_t)(sizeof header + size);
        memcpy(to, &header, sizeof header);
        ring->backlog.count += header.size;
    }
}
