/* The C library's allocation functions. */
#include <malloc.h>
#include <stdlib.h>

#include "recorder/host/interpose/heap_sampler.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/interpose/startup.h"

SR_DECLARE_NEXT(malloc);
SR_DECLARE_NEXT(free);
SR_DECLARE_NEXT(calloc);
SR_DECLARE_NEXT(realloc);
SR_DECLARE_NEXT(posix_memalign);
SR_DECLARE_NEXT(aligned_alloc);
SR_DECLARE_NEXT(memalign);
SR_DECLARE_NEXT(valloc);
SR_DECLARE_NEXT(pvalloc);

/* Every thread's first allocation comes here, and the process's first may start the recorder. */
__attribute__((noinline)) static void sr_at_point(const struct sr_caller *caller, void *block,
                                                  size_t size)
{
    if (!sr_has_seen_allocation)
        sr_has_seen_allocation = true;
    sr_ensure_started();
    if (sr_has_started)
        sr_heap_reached_point(caller, block, size);
}

/* malloc and free end in a jump and build no frame; what is rare is kept out of them. Each then
 * fits one cache line, and is measurably slower if it lies across two. */
__attribute__((noinline)) static void *sr_malloc_at_point(size_t size)
{
    void *block = SR_NEXT(malloc)(size);
    struct sr_caller caller = SR_CALLER();
    if (block)
        sr_at_point(&caller, block, size);
    return block;
}

/* A thread's first call never passes, so the next malloc has been looked up when one does. */
__attribute__((aligned(64))) SR_EXPORT void *malloc(size_t size)
{
    if (likely(sr_heap_passes(size)))
        return ((__typeof__(&malloc))next_malloc.function)(size);
    return sr_malloc_at_point(size);
}

__attribute__((noinline)) static void sr_free_with_care(void *block)
{
    sr_heap_freeing(block);
    SR_NEXT(free)(block);
}

__attribute__((aligned(64))) SR_EXPORT void free(void *block)
{
    __typeof__(&free) next = next_free.function;
    if (unlikely(sr_live_set_may_hold((uintptr_t)block) || !next))
        sr_free_with_care(block);
    else
        next(block);
}

SR_EXPORT void *calloc(size_t count, size_t size)
{
    uint64_t progress = sr_heap_progress();
    return sr_heap_allocated(SR_NEXT(calloc)(count, size), count * size, progress, sr_at_point);
}

SR_EXPORT void *realloc(void *old, size_t size)
{
    uint64_t progress = sr_heap_progress();
    struct sr_resize resize = sr_heap_resizing(old);
    void *block = SR_NEXT(realloc)(old, size);
    sr_heap_resized(resize, block || !size);
    return sr_heap_allocated(block, size, progress, sr_at_point);
}

SR_EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    uint64_t progress = sr_heap_progress();
    int failure = SR_NEXT(posix_memalign)(block, alignment, size);
    sr_heap_allocated(failure ? NULL : *block, size, progress, sr_at_point);
    return failure;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` and `arguments` cannot take them */
#define ALLOCATOR(name, parameters, arguments)                                                     \
    SR_EXPORT void *name parameters                                                                \
    {                                                                                              \
        uint64_t progress = sr_heap_progress();                                                    \
        return sr_heap_allocated(SR_NEXT(name) arguments, size, progress, sr_at_point);            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(valloc, (size_t size), (size))
ALLOCATOR(pvalloc, (size_t size), (size))
