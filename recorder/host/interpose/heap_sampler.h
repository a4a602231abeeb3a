/* Poisson sampling by bytes: each thread counts down to its next sampling point, and the block that
 * holds a point is recorded. format/weight.c derives the estimate. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_HEAP_SAMPLER_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_HEAP_SAMPLER_H

#include "recorder/host/interpose/live_set.h"
#include "recorder/host/thread.h"

/* False if the program's allocations do not come through the library. */
bool sr_heap_sampler_start(void);
extern _Atomic bool sr_has_seen_allocation __attribute__((visibility("hidden")));

/* Counts `size` bytes and returns true, or returns false if sr_heap_reached_point must decide.
 * sr_assemble_countdown does the same in machine code. The number is only compared, so its load is
 * relaxed: the slow path acquires the session. */
static inline bool sr_heap_passes(size_t size)
{
    size += !size;
    if (unlikely(size >= sr_tls.heap_countdown ||
                 sr_tls.heap_session !=
                     atomic_load_explicit(&sr_session.number, memory_order_relaxed)))
        return false;
    sr_tls.heap_countdown -= size;
    return true;
}

/* Changes whenever an allocation is counted. An allocator may build one entry point on another.
 * Its hooks then count only the inner call, since an exception may leave the outer one. */
static inline uint64_t sr_heap_progress(void)
{
    return sr_tls.heap_countdown + ((uint64_t)sr_tls.heap_samples << 44);
}

/* Between these two, the thread's allocations reach no sampling point. */
struct sr_heap_pause {
    uint64_t countdown;
    uint32_t session;
};

static inline struct sr_heap_pause sr_heap_pause(void)
{
    struct sr_heap_pause pause = {sr_tls.heap_countdown, sr_tls.heap_session};
    sr_tls.heap_countdown = UINT64_MAX;
    sr_tls.heap_session = atomic_load_explicit(&sr_session.number, memory_order_relaxed);
    return pause;
}

/* Returns the bytes that were allocated meanwhile. */
static inline uint64_t sr_heap_resume(struct sr_heap_pause pause)
{
    uint64_t size = UINT64_MAX - sr_tls.heap_countdown;
    sr_tls.heap_countdown = pause.countdown;
    sr_tls.heap_session = pause.session;
    return size;
}

/* More than an allocator makes while it sets itself up. */
#define SR_NESTED_CALLS_OF_A_WRAPPER 8

void sr_heap_reached_point(const struct sr_caller *caller, void *block, size_t size);

/* After progress inside a call: false if that was surely for other blocks, as an allocator's own.
 */
bool sr_heap_has_counted(const void *block);

/* For the end of an allocating entry point, which it must be inlined into. */
static inline __attribute__((always_inline)) void *
sr_heap_allocated(void *block, size_t size, uint64_t progress_before,
                  __typeof__(&sr_heap_reached_point) at_point)
{
    if (likely(block) &&
        (likely(sr_heap_progress() == progress_before) || !sr_heap_has_counted(block)) &&
        !sr_heap_passes(size)) {
        struct sr_caller caller = SR_CALLER();
        at_point(&caller, block, size);
    }
    return block;
}

/* Counts the process, once, as one whose heap is seen only in part. */
void sr_heap_count_unfollowed(void);

void sr_heap_free_if_sampled(void *block);

/* Call before the allocator has the block back, so that the free comes before any reuse. */
static inline void sr_heap_freeing(void *block)
{
    if (unlikely(sr_live_set_may_hold((uintptr_t)block)))
        sr_heap_free_if_sampled(block);
}

/* A block that is being resized. If the call succeeds, the block counts as freed at its start. */
struct sr_resize {
    uintptr_t block;
    int64_t began_ns; /* 0 unless the block was sampled */
};

int64_t sr_heap_begin_resize(void *block);
void sr_heap_end_resize(struct sr_resize resize, bool was_freed);

static inline struct sr_resize sr_heap_resizing(void *block)
{
    bool may_be_sampled = sr_live_set_may_hold((uintptr_t)block);
    return (struct sr_resize){(uintptr_t)block, may_be_sampled ? sr_heap_begin_resize(block) : 0};
}

static inline void sr_heap_resized(struct sr_resize resize, bool was_freed)
{
    if (unlikely(resize.began_ns))
        sr_heap_end_resize(resize, was_freed);
}

#endif
