/* The addresses of sampled blocks, so that only their frees are recorded. A free that was not
 * sampled nearly always stops at one byte of the filter. Mistakes go one way: a bucket that has
 * overflowed reports every address, and the collector ignores a free that it does not know. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_LIVE_SET_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_LIVE_SET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SR_LIVE_BUCKETS 65536
#define SR_LIVE_SHIFT 9

extern _Atomic uint8_t sr_live_filter[SR_LIVE_BUCKETS] __attribute__((visibility("hidden")));

/* One cache line of the filter serves 32 KiB of the heap, so it takes little of the cache.
 * sr_assemble_filter does the same in machine code. */
static inline uint16_t sr_live_bucket(uintptr_t block)
{
    return (uint16_t)(block >> SR_LIVE_SHIFT ^ block >> (SR_LIVE_SHIFT + 16));
}

/* Relaxed: the block's own bit was set before malloc returned, and the program orders that before
 * the free. Other blocks' bits only lead to sr_live_set_remove, which loads the byte again. */
static inline bool sr_live_set_may_hold(uintptr_t block)
{
    return atomic_load_explicit(&sr_live_filter[sr_live_bucket(block)], memory_order_relaxed);
}

/* With `holds_all`, for when every block is sampled, nothing is stored. The set is emptied by
 * sr_hooks_stop_heap. */
void sr_live_set_start(bool holds_all);

void sr_live_set_add(uintptr_t block);

/* Returns whether the block's free must be recorded. */
bool sr_live_set_remove(uintptr_t block);

#endif
