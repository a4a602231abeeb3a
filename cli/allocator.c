/* Stands between all libraries and the allocator, for end_when_any_allocation_fails. */
#include <dlfcn.h>

#include "common/memory.h"

/* A sanitizer must have the allocator to itself. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) &&                             \
    !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)

/* A larger request more likely comes from a wrong size in a file, which its reader will refuse. */
#define LARGEST_PLAUSIBLE ((size_t)1 << 32)

static void *checked(void *memory, size_t count, size_t size)
{
    if (!memory && count && size && size < LARGEST_PLAUSIBLE / count)
        allocation_failed();
    return memory;
}

/* Looked up on first use, which comes before any constructor. */
#define LOOK_UP(next, name) ((next) ? (void)0 : (void)((next) = dlsym(RTLD_NEXT, name)))

void *malloc(size_t size)
{
    static __typeof__(malloc) *next;
    LOOK_UP(next, "malloc");
    return checked(next(size), 1, size);
}

void *calloc(size_t count, size_t size)
{
    static __typeof__(calloc) *next;
    LOOK_UP(next, "calloc");
    return checked(next(count, size), count, size);
}

void *realloc(void *memory, size_t size)
{
    static __typeof__(realloc) *next;
    LOOK_UP(next, "realloc");
    return checked(next(memory, size), 1, size);
}

#endif
