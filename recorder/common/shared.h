/* The memory that recorded processes and their collector share. They can write anything here, so
 * the collector checks all that it reads, and a process copies the settings once. */
#ifndef STACKREEL_RECORDER_COMMON_SHARED_H
#define STACKREEL_RECORDER_COMMON_SHARED_H

#include <linux/futex.h>
#include <stddef.h>

#include "recorder/common/options.h"
#include "recorder/common/program_set.h"
#include "recorder/common/slots.h"

/* Changes with this layout and with messages.h: a library meets only its own collector. */
#define SHARED_LAYOUT UINT64_C(0x5352454c0000000d)
#define SHARED_FILE_NAME "stackreel"

enum {
    SMALL_SLOT_COUNT = 448,
    SMALL_SLOT_SIZE = 64 << 10,
    LARGE_SLOT_COUNT = 4, /* for the deepest stacks */
    LARGE_SLOT_SIZE = 1 << 20,
    SLOT_COUNT = SMALL_SLOT_COUNT + LARGE_SLOT_COUNT,
};

_Static_assert(LARGE_SLOT_SIZE < 1 << SLOT_LENGTH_BITS, "a length stays below the tag");

enum program_loss {
    LOSS_EVENTS_DROPPED,
    LOSS_FREES_DROPPED,
    LOSS_CALLS_REFUSED,
    LOSS_THREADS_NOT_SAMPLED,
    LOSS_HEAP_NOT_INTERPOSED,
    LOSS_HEAP_CALLS_NOT_FOLLOWED,
    LOSS_MAPPINGS_DROPPED,
    LOSS_MAPPINGS_NOT_INTERPOSED,
    LOSS_WAITS_NOT_INTERPOSED,
    LOSS_SANDBOXED,
    LOSS_NO_MEMORY,
    LOSS_SIGNAL_ORDER,
    LOSS_INTERRUPTION,
    LOSS_SPANS_DROPPED,
    LOSS_SPANS_TOO_DEEP,
    LOSS_POLLS_DROPPED,
    LOSS_PYTHON_UNKNOWN,
    LOSS_PYTHON_MISSING,
    PROGRAM_LOSS_COUNT,
};

struct shared_settings {
    uint64_t layout;
    uint64_t token;
    uint64_t pid_namespace;
    struct record_options options;
    bool is_sampled_from_outside;
    bool is_injected;       /* processes were running before, and get no signal of ours */
    bool may_use_perf;      /* so no seccomp filter that the command inherits kills it for trying */
    bool may_patch;         /* likewise */
    bool cycles_are_steady; /* sr_cycles runs evenly, and agrees between processors */
};

enum {
    WAITER_BUCKET_BITS = 9,
    WAITER_BUCKET_SIZE = 4,
};

/* Of a hash table of the locks that threads are waiting for: see host/waiters.h. */
struct waiter_bucket {
    _Alignas(64) _Atomic uint64_t words[WAITER_BUCKET_SIZE];
    _Atomic int64_t released_ns[WAITER_BUCKET_SIZE]; /* of the last recorded release, or 0 */
    _Atomic uint64_t slices[WAITER_BUCKET_SIZE]; /* the last cycle of the latest release's slice */
};

struct shared_area {
    struct shared_settings settings;
    /* The collector's thread id while it collects. It is a robust futex, so the kernel marks it if
     * the collector dies. It and the four words after it guard no data, so any order would do: they
     * are hints or counts, and what ends the writing is the seal in each slot's own state. */
    _Alignas(128) _Atomic uint32_t collector;
    _Atomic uint32_t exhausted; /* spares the search while no slot has room */
    _Alignas(128) _Atomic uint32_t doorbell;
    _Atomic uint32_t next_serial;
    _Atomic uint32_t next_slot;
    _Alignas(128) _Atomic uint64_t losses[PROGRAM_LOSS_COUNT];
    _Atomic uint64_t misplaced_system_ns;   /* charged to the user code that ran after it */
    _Atomic uint64_t between_ticks_ns;      /* that the scheduler's tick missed, charged likewise */
    _Atomic uint32_t filters_seen;          /* of seccomp, by the library in any process */
    _Atomic bool filter_forbids_perf;       /* one that some process has handed on by exec */
    struct program_set needing_ticks;       /* sampling from outside has failed them */
    struct program_set lacking_stacks;      /* some thread has no signal stack for an invitation */
    struct program_set with_unseen_filters; /* see collector/unseen_filters.h */
    struct waiter_bucket waiters[1 << WAITER_BUCKET_BITS]; /* for process-shared locks */
    struct slot slots[SLOT_COUNT];
    _Alignas(4096) uint8_t small_data[SMALL_SLOT_COUNT][SMALL_SLOT_SIZE];
    uint8_t large_data[LARGE_SLOT_COUNT][LARGE_SLOT_SIZE];
};

enum doorbell {
    DOORBELL_AWAKE,
    DOORBELL_ASLEEP,
    DOORBELL_RUNG,
};

static inline uint32_t slot_size(uint32_t index)
{
    return index < SMALL_SLOT_COUNT ? SMALL_SLOT_SIZE : LARGE_SLOT_SIZE;
}

static inline uint8_t *slot_data(struct shared_area *area, uint32_t index)
{
    return index < SMALL_SLOT_COUNT ? area->small_data[index]
                                    : area->large_data[index - SMALL_SLOT_COUNT];
}

/* Relaxed: a process learns of the area only after it is set up, and an old answer costs only a
 * message that nobody reads. */
static inline bool shared_is_collected(struct shared_area *area)
{
    uint32_t word = atomic_load_explicit(&area->collector, memory_order_relaxed);
    return word && !(word & FUTEX_OWNER_DIED);
}

/* Ends the collector's sleep, or its next one. Safe in a signal handler. */
void shared_ring(struct shared_area *area);

/* Identifies the caller's pid namespace; 0 if /proc does not say. */
uint64_t shared_pid_namespace(void);

#endif
