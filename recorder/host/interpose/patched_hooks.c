#include "recorder/host/interpose/patched_hooks.h"

#include <unwind.h>

#include "recorder/host/interpose/allocator_calls.h"
#include "recorder/host/interpose/allocator_shapes.h"

/* No session has this number, so every call then comes to the hook. */
#define GATE_CLOSED UINT32_MAX

static void assemble_countdown(struct sr_assembly *assembly, struct sr_patch *patch,
                               uint64_t to_hook)
{
    uint64_t thread = sr_thread_pointer();
    struct sr_countdown countdown = {(int32_t)((uint64_t)&sr_tls.heap_countdown - thread),
                                     (int32_t)((uint64_t)&sr_tls.heap_session - thread),
                                     &sr_session.number, &patch->gate};
    patch->gate = GATE_CLOSED;
    sr_assemble_countdown(assembly, &countdown, to_hook);
}

static void assemble_filter(struct sr_assembly *assembly, struct sr_patch *patch, uint64_t to_hook)
{
    (void)patch;
    sr_assemble_filter(assembly, sr_live_filter, SR_LIVE_SHIFT, to_hook);
}

/* The personality routine of sr_call_paused: an exception from operator new must end the pause. A
 * cleanup would do the same, but needs libgcc. */
__attribute__((used)) static _Unwind_Reason_Code end_pause(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        sr_tls.heap_session = 0;
    return _URC_CONTINUE_UNWIND;
}

/* The countdown in a trampoline cannot pause, so it is open only to a function that has been seen
 * to call no other. */
__attribute__((noinline)) static void *sr_call_paused(PARAMETERS, struct sr_patch *patch)
{
    __asm__(".cfi_personality 0x1b, %c0" : : SR_SYMBOL_OPERAND(end_pause));
    struct sr_heap_pause pause = sr_heap_pause();
    void *result = ((entry_point *)patch->original)(ARGUMENTS);
    bool is_nested = sr_heap_resume(pause) >= a + !a;
    if (is_nested && patch->nested_count < SR_NESTED_CALLS_OF_A_WRAPPER)
        patch->nested_count++;
    uint32_t gate =
        is_nested || patch->nested_count >= SR_NESTED_CALLS_OF_A_WRAPPER ? GATE_CLOSED : 0;
    if (patch->gate != gate)
        patch->gate = gate;
    return result;
}

static inline struct sr_patch *patch_of(double context)
{
    union {
        double context;
        struct sr_patch *patch;
    } bits = {context};
    return bits.patch;
}

#define ALLOCATING_CALL sr_call_paused(ARGUMENTS, patch)

#define HOOK(hook, ...)                                                                            \
    static void *hook(PARAMETERS, double context)                                                  \
    {                                                                                              \
        struct sr_patch *patch = patch_of(context);                                                \
        __attribute__((unused)) entry_point *original = patch->original;                           \
        __VA_ARGS__;                                                                               \
    }
#define DEFINE(name, ...) HOOK(sr_patched_##name, __VA_ARGS__)
#define DEFINE_FOR_LIBC(name, ...) HOOK(sr_patched_libc_##name, __VA_ARGS__)

#define ENTRY(name, ...) {#name, #__VA_ARGS__, sr_patched_##name},
#define ENTRY_FOR_LIBC(name, ...) {#name, #__VA_ARGS__, sr_patched_libc_##name},

struct call {
    const char *name, *shape;
    const void *hook;
};

#define TABLE(name, CALLS)                                                                         \
    CALLS(DEFINE)                                                                                  \
    static const struct call name[] = {CALLS(ENTRY){0}};

LIBC_CALLS(DEFINE_FOR_LIBC)
static const struct call libc[] = {LIBC_CALLS(ENTRY_FOR_LIBC){0}};

TABLE(replacements, REPLACEMENT_CALLS)
TABLE(operators, OPERATOR_CALLS)
TABLE(jemalloc, JEMALLOC_CALLS)
TABLE(tcmalloc, TCMALLOC_CALLS)
TABLE(mimalloc, MIMALLOC_CALLS)

bool sr_patched_hook_find(enum sr_call_list list, const char *name, size_t size,
                          struct sr_patch_target *target)
{
    static const struct call *const lists[] = {
        [SR_LIBC_CALLS] = libc,          [SR_REPLACEMENT_CALLS] = replacements,
        [SR_OPERATOR_CALLS] = operators, [SR_JEMALLOC_CALLS] = jemalloc,
        [SR_TCMALLOC_CALLS] = tcmalloc,  [SR_MIMALLOC_CALLS] = mimalloc};
    const struct call *call = lists[list];
    while (call->name && (strncmp(call->name, name, size) != 0 || call->name[size]))
        call++;
    if (!call->name)
        return false;
    target->name = call->name;
    target->hook = call->hook;
    target->assemble_test = strcmp(call->shape, "ALLOCATES(a)") == 0 ? assemble_countdown
                            : strcmp(call->shape, "FREES") == 0      ? assemble_filter
                                                                     : NULL;
    return true;
}
