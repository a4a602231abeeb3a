/* What the shared library, which has interposers, and the static one, which has none, each do in
 * their own way: interpose/ implements this for the first, and linked_in.c for the second. */
#ifndef STACKREEL_RECORDER_HOST_HOOKS_H
#define STACKREEL_RECORDER_HOST_HOOKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False when the library is linked in, or loaded after the C library, as by dlopen. */
bool sr_hooks_are_reached(void);

/* False too when another library stands between ours and the C library's sigaction. Such a one, as
 * Java's libjsig, may keep a handler to itself. */
bool sr_hooks_come_last(void);

/* False if the program's allocations do not come through the library. */
bool sr_hooks_start_heap(void);
void sr_hooks_stop_heap(void);

/* Counts a loss if the process has an allocator that is not hooked, as one that it loaded late. */
void sr_hooks_check_heap(void);

struct sr_api {
    int (*kind)(const char *name, const char *unit);
    void (*event)(int kind, int64_t value, unsigned skip);
    void (*event_pcs)(int kind, int64_t value, unsigned skip, const uintptr_t *pcs, size_t n,
                      unsigned flags);
    void (*label)(const char *key, const char *value);
    void (*span_enter)(const char *name, uint64_t id);
    void (*span_leave)(void);
    void (*mark)(const char *name);
    int (*start)(const char *path, const char *options);
    int (*stop)(void);
};

/* For the static library: looks the shared one's functions up with dlsym. */
bool sr_find_shared_api(void *scope, struct sr_api *api);

/* Each copy of the static library has an ELF note, whose four bytes are the distance from them to
 * a function of this type. An injected library calls it with its own handle, to be sent the API's
 * calls from then on. It is false if that copy is recording. */
#define SR_HAND_OVER_NOTE "stackreel"
#define SR_HAND_OVER_NOTE_TYPE 1
typedef bool sr_hand_over_function(void *library);

/* Gets the library ready if its constructor has not run yet. Returns the API of a preloaded copy
 * when that is the one that records, else NULL. */
const struct sr_api *sr_hooks_prepare(void);

/* What sr_hooks_prepare returned, for the calls that must be safe in a signal handler. */
extern const struct sr_api *sr_preloaded __attribute__((visibility("hidden")));

/* Acquire pairs with sr_hand_over, which fills in the functions while other threads run. */
static inline const struct sr_api *sr_preloaded_api(void)
{
    return __atomic_load_n(&sr_preloaded, __ATOMIC_ACQUIRE);
}

#endif
