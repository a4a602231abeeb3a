#include "recorder/host/interpose/allocator_hooks.h"

#include "common/array.h"
#include "recorder/host/interpose/allocator_calls.h"
#include "recorder/host/interpose/allocator_shapes.h"

/* It was stored before the reference that led here, but the caller loaded that with no order. */
static inline void *load_original(void *const *place)
{
    void *original = *place;
    if (SR_KEEPS_LOAD_ORDER || likely(original))
        return original;
    atomic_thread_fence(memory_order_acquire);
    return __atomic_load_n(place, __ATOMIC_RELAXED);
}

#define ALLOCATING_CALL original(ARGUMENTS)

#define HOOK(hook, ...)                                                                            \
    static void *original_##hook;                                                                  \
    static void *sr_##hook(PARAMETERS)                                                             \
    {                                                                                              \
        entry_point *original = load_original(&original_##hook);                                   \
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
