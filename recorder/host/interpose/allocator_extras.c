/* jemalloc and tcmalloc have entry points that never pass through malloc: their own operator new
 * and delete, and their own API. Those that the process's allocator defines are hooked when heap
 * recording starts. With glibc there are none, as the C++ runtime's operator new calls malloc. */
#include <dlfcn.h>

#include "common/array.h"
#include "recorder/host/hooks.h"
#include "recorder/host/interpose/heap_sampler.h"
#include "recorder/host/interpose/redirect.h"

/* None of these has more than three arguments, all in registers, so one signature passes them on.
 * Each shape says what the arguments a, b and c mean. */
typedef void *entry_point(uintptr_t a, uintptr_t b, uintptr_t c);

#define ALLOCATES(size)                                                                            \
    uint64_t progress = sr_heap_progress();                                                        \
    return sr_heap_allocated(original(a, b, c), size, progress, sr_heap_reached_point)
#define FREES                                                                                      \
    sr_heap_freeing((void *)a);                                                                    \
    return original(a, b, c)
#define RESIZES                                                                                    \
    uint64_t progress = sr_heap_progress();                                                        \
    struct sr_resize resize = sr_heap_resizing((void *)a);                                         \
    void *block = original(a, b, c);                                                               \
    sr_heap_resized(resize, block || !b);                                                          \
    return sr_heap_allocated(block, b, progress, sr_heap_reached_point)
#define ALLOCATES_INTO_FIRST                                                                       \
    uint64_t progress = sr_heap_progress();                                                        \
    void *failure = original(a, b, c);                                                             \
    sr_heap_allocated((int)(uintptr_t)failure ? NULL : *(void **)a, c, progress,                   \
                      sr_heap_reached_point);                                                      \
    return failure

#define EXTRAS(X)                                                                                  \
    X(_Znwm, ALLOCATES(a))                                                                         \
    X(_Znam, ALLOCATES(a))                                                                         \
    X(_ZnwmRKSt9nothrow_t, ALLOCATES(a))                                                           \
    X(_ZnamRKSt9nothrow_t, ALLOCATES(a))                                                           \
    X(_ZnwmSt11align_val_t, ALLOCATES(a))                                                          \
    X(_ZnamSt11align_val_t, ALLOCATES(a))                                                          \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, ALLOCATES(a))                                            \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, ALLOCATES(a))                                            \
    X(_ZdlPv, FREES)                                                                               \
    X(_ZdaPv, FREES)                                                                               \
    X(_ZdlPvm, FREES)                                                                              \
    X(_ZdaPvm, FREES)                                                                              \
    X(_ZdlPvRKSt9nothrow_t, FREES)                                                                 \
    X(_ZdaPvRKSt9nothrow_t, FREES)                                                                 \
    X(_ZdlPvSt11align_val_t, FREES)                                                                \
    X(_ZdaPvSt11align_val_t, FREES)                                                                \
    X(_ZdlPvmSt11align_val_t, FREES)                                                               \
    X(_ZdaPvmSt11align_val_t, FREES)                                                               \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, FREES)                                                  \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, FREES)                                                  \
    X(mallocx, ALLOCATES(a))                                                                       \
    X(rallocx, RESIZES)                                                                            \
    X(dallocx, FREES)                                                                              \
    X(sdallocx, FREES)                                                                             \
    X(tc_malloc, ALLOCATES(a))                                                                     \
    X(tc_malloc_skip_new_handler, ALLOCATES(a))                                                    \
    X(tc_calloc, ALLOCATES(a *b))                                                                  \
    X(tc_memalign, ALLOCATES(b))                                                                   \
    X(tc_valloc, ALLOCATES(a))                                                                     \
    X(tc_pvalloc, ALLOCATES(a))                                                                    \
    X(tc_posix_memalign, ALLOCATES_INTO_FIRST)                                                     \
    X(tc_realloc, RESIZES)                                                                         \
    X(tc_new, ALLOCATES(a))                                                                        \
    X(tc_newarray, ALLOCATES(a))                                                                   \
    X(tc_new_nothrow, ALLOCATES(a))                                                                \
    X(tc_newarray_nothrow, ALLOCATES(a))                                                           \
    X(tc_free, FREES)                                                                              \
    X(tc_cfree, FREES)                                                                             \
    X(tc_free_sized, FREES)                                                                        \
    X(tc_delete, FREES)                                                                            \
    X(tc_deletearray, FREES)                                                                       \
    X(tc_delete_sized, FREES)                                                                      \
    X(tc_deletearray_sized, FREES)

#define DEFINE_HOOK(name, shape)                                                                   \
    static void *original_##name;                                                                  \
    static void *sr_##name(uintptr_t a, uintptr_t b, uintptr_t c)                                  \
    {                                                                                              \
        entry_point *original = original_##name;                                                   \
        shape;                                                                                     \
    }
EXTRAS(DEFINE_HOOK)

#define LIST_HOOK(name, shape) {#name, sr_##name, &original_##name},

bool sr_hooks_start_heap(void)
{
    static const struct sr_redirection redirections[] = {EXTRAS(LIST_HOOK)};
    static bool hooked;
    if (!sr_heap_sampler_start())
        return false;
    if (!hooked)
        sr_redirect(dlsym(RTLD_NEXT, "malloc"), redirections, REEL_COUNT_OF(redirections));
    hooked = true;
    return true;
}
