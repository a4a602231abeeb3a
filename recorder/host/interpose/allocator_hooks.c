#include "recorder/host/interpose/allocator_hooks.h"

#include <sys/param.h>

#include "common/array.h"
#include "recorder/host/interpose/allocator_calls.h"
#include "recorder/host/interpose/heap_sampler.h"

/* One signature passes on all the arguments that are in registers. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef void *entry_point(PARAMETERS);

/* An overflow must not pass for a size of 0, which frees the block. */
static inline size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static size_t size_of_utf16(const uint16_t *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return (length + 1) * sizeof *text;
}

/* Kept out of the hooks, so that they build no frame. No free has more arguments. */
__attribute__((noinline)) static void *sr_free_if_sampled(uintptr_t a, uintptr_t b, uintptr_t c,
                                                          entry_point *original)
{
    sr_heap_free_if_sampled((void *)a);
    return original(a, b, c, 0, 0, 0);
}

/* The shapes. A size is worked out after the call, and only if there is a `block`. */
#define COUNT_BLOCK(size, progress)                                                                \
    (block ? sr_heap_allocated(block, size, progress, sr_heap_reached_point) : NULL)

#define ALLOCATES(size)                                                                            \
    uint64_t progress = sr_heap_progress();                                                        \
    void *block = original(ARGUMENTS);                                                             \
    return COUNT_BLOCK(size, progress)

#define COPIES_TEXT ALLOCATES(strlen(block) + 1)

/* It may copy a block from malloc, so an inner allocation does not stand for this one. */
#define RESOLVES_PATH(buffer)                                                                      \
    void *block = original(ARGUMENTS);                                                             \
    return (buffer) ? block : COUNT_BLOCK(strlen(block) + 1, sr_heap_progress())

#define ALLOCATES_INTO_FIRST(size)                                                                 \
    uint64_t progress = sr_heap_progress();                                                        \
    void *failure = original(ARGUMENTS);                                                           \
    void *block = (int)(uintptr_t)failure ? NULL : *(void **)a;                                    \
    COUNT_BLOCK(size, progress);                                                                   \
    return failure

#define FREES                                                                                      \
    if (unlikely(sr_live_set_may_hold(a)))                                                         \
        return sr_free_if_sampled(a, b, c, original);                                              \
    return original(ARGUMENTS)

#define RESIZING(old, new, size, was_freed)                                                        \
    uint64_t progress = sr_heap_progress();                                                        \
    struct sr_resize resize = sr_heap_resizing((void *)(old));                                     \
    void *result = original(ARGUMENTS), *block = (new);                                            \
    sr_heap_resized(resize, was_freed);                                                            \
    COUNT_BLOCK(size, progress);                                                                   \
    return result

#define RESIZES(old, size) RESIZING(old, result, size, block || !(size))
#define RESIZES_OR_FREES(old, size) RESIZING(old, result, size, true)
#define RESIZES_FIRST(size)                                                                        \
    RESIZING(a ? *(void **)a : NULL, (int)(uintptr_t)result || !a ? NULL : *(void **)a, size,      \
             !(int)(uintptr_t)result)

/* It wants from b to b + c bytes, and returns how many the block has. */
#define RESIZES_IN_PLACE                                                                           \
    RESIZING(a, (size_t)result >= b ? (void *)a : NULL, b + MIN((size_t)result - b, c), block)

/* It ends in a jump, so arguments on the stack are passed on too. */
#define IS_NOT_FOLLOWED                                                                            \
    sr_heap_count_unfollowed();                                                                    \
    return original(ARGUMENTS)

#define HOOK(hook, ...)                                                                            \
    static void *original_##hook;                                                                  \
    static void *sr_##hook(PARAMETERS)                                                             \
    {                                                                                              \
        entry_point *original = original_##hook;                                                   \
        __VA_ARGS__;                                                                               \
    }
#define DEFINE(name, ...) HOOK(hook_##name, __VA_ARGS__)
#define DEFINE_FOR_LIBC(name, ...) HOOK(libc_hook_##name, __VA_ARGS__)

#define ENTRY(name, ...) {#name, sr_hook_##name, &original_hook_##name},
#define ENTRY_FOR_LIBC(name, ...) {#name, sr_libc_hook_##name, &original_libc_hook_##name},

#define TABLE(name, CALLS)                                                                         \
    CALLS(DEFINE)                                                                                  \
    static const struct sr_redirection name[] = {CALLS(ENTRY)};

LIBC_CALLS(DEFINE_FOR_LIBC)
static const struct sr_redirection libc[] = {LIBC_CALLS(ENTRY_FOR_LIBC)};

TABLE(replacements, REPLACEMENT_CALLS)
TABLE(operators, OPERATOR_CALLS)
TABLE(jemalloc, JEMALLOC_CALLS)
TABLE(tcmalloc, TCMALLOC_CALLS)
TABLE(mimalloc, MIMALLOC_CALLS)
TABLE(tbbmalloc, TBBMALLOC_CALLS)
TABLE(dmalloc, DMALLOC_CALLS)
TABLE(duma, DUMA_CALLS)
TABLE(memkind, MEMKIND_CALLS)

/* An allocator builds one function of its API on another, and the inner one may see another
 * address. But it uses `new` and `delete` as any program does. */
#define HOOKS(table, inner_calls)                                                                  \
    {                                                                                              \
        table, REEL_COUNT_OF(table), inner_calls                                                   \
    }

const struct sr_redirections sr_libc_hooks = HOOKS(libc, SR_INNER_LEFT);
const struct sr_redirections sr_replacement_hooks = HOOKS(replacements, SR_INNER_LEFT);
const struct sr_redirections sr_operator_hooks = HOOKS(operators, SR_INNER_REDIRECTED);

const struct sr_allocator_api sr_allocator_apis[] = {
    {"mallctlnametomib", HOOKS(jemalloc, SR_INNER_DIRECT)},
    {"tc_malloc_size", HOOKS(tcmalloc, SR_INNER_DIRECT)},
    {"mi_usable_size", HOOKS(mimalloc, SR_INNER_DIRECT)},
    {"scalable_msize", HOOKS(tbbmalloc, SR_INNER_DIRECT)},
    {"dmalloc_examine", HOOKS(dmalloc, SR_INNER_DIRECT)},
    {"duma_checkAll", HOOKS(duma, SR_INNER_DIRECT)},
    {"memkind_detect_kind", HOOKS(memkind, SR_INNER_DIRECT)},
};
