#include "recorder/sources/perf/ring.h"

#include <sys/mman.h>
#include <unistd.h>

/* Each record names its task, its time and its event: a sample first, any other last. */
enum {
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

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    ring->control = NULL;
}

/* Records are aligned to 8 bytes, so a word never wraps. */
static void read_word(const struct perf_ring *ring, size_t offset, void *word)
{
    memcpy(word, ring->data + ((ring->control->data_tail + offset) & (ring->size - 1)), 8);
}

bool perf_ring_peek(const struct perf_ring *ring, int64_t *time_ns)
{
    if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) == ring->control->data_tail)
        return false;
    struct perf_event_header header;
    read_word(ring, 0, &header);
    read_word(ring,
              header.type == PERF_RECORD_SAMPLE ? TIME_IN_SAMPLE
                                                : (size_t)header.size - TIME_BEFORE_END,
              time_ns);
    return true;
}

struct cursor perf_ring_oldest(const struct perf_ring *ring, struct perf_event_header *header,
                               uint8_t *spare)
{
    read_word(ring, 0, header);
    size_t start = (ring->control->data_tail + sizeof *header) & (ring->size - 1);
    size_t size = header->size - sizeof *header, before_wrap = ring->size - start;
    if (size <= before_wrap)
        return cursor_over(ring->data + start, size);
    memcpy(spare, ring->data + start, before_wrap);
    memcpy(spare + before_wrap, ring->data, size - before_wrap);
    return cursor_over(spare, size);
}

void perf_ring_release(struct perf_ring *ring, const struct perf_event_header *header)
{
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + header->size,
                     __ATOMIC_RELEASE);
}
