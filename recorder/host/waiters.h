/* Who makes others wait for a lock. Each lock that has waiters has one word in a hash table, from
 * which follows its debt: the time that they have waited, and that is not yet charged to anyone.
 *
 * A release takes the debt, and is charged with it. What they wait from then until one of them has
 * the lock, the handover, is added to that charge. A waiter that gives up leaves its part for the
 * next release. The table is ours, so a lock's memory is never touched after its release. */
#ifndef STACKREEL_RECORDER_HOST_WAITERS_H
#define STACKREEL_RECORDER_HOST_WAITERS_H

#include "recorder/host/thread.h"

/* Locks that processes share have another table, in the shared memory. */
extern struct waiter_bucket sr_private_waiters[1 << WAITER_BUCKET_BITS]
    __attribute__((visibility("hidden")));

/* `lock` is as in messages.h, here and below. */
static inline uint64_t sr_lock_hash(uint64_t lock)
{
    return lock * UINT64_C(0x9e3779b97f4a7c15);
}

static inline struct waiter_bucket *sr_waiter_bucket(uint64_t lock)
{
    struct waiter_bucket *table =
        unlikely(lock & SR_LOCK_IS_SHARED) ? sr_session.area->waiters : sr_private_waiters;
    return &table[sr_lock_hash(lock) >> (64 - WAITER_BUCKET_BITS)];
}

/* All that the release of an uncontended lock asks. Relaxed: a waiter that is missed has only just
 * come, and its debt stays in the word. */
static inline bool sr_may_have_waiters(uint64_t lock)
{
    const _Atomic uint64_t *words = sr_waiter_bucket(lock)->words;
    uint64_t any = 0;
#pragma GCC unroll 4
    for (int i = 0; i < WAITER_BUCKET_SIZE; i++)
        any |= atomic_load_explicit(&words[i], memory_order_relaxed);
    return any;
}

/* Returns the lock's place in its bucket, or -1 if there is no room. */
int sr_waiter_arrive(uint64_t lock);

enum sr_wait_outcome {
    SR_GOT_LOCK,
    SR_GAVE_UP,
    SR_HOLDER_DIED,
};

void sr_waiter_depart(uint64_t lock, int place, enum sr_wait_outcome outcome);

struct sr_release {
    uint64_t lock;
    int64_t time_ns;
    int64_t waited_ns; /* 0 if there is nothing to record */
};

/* Just before the lock is released. */
struct sr_release sr_release_take(uint64_t lock);

/* Afterwards, as it unwinds. With no caller, the stack is that of the thread's open wait. */
void sr_release_emit(const struct sr_release *release, const struct sr_caller *caller);

/* A child has none of its parent's other threads, and a recording none of an earlier one's debts.
 */
void sr_waiters_forget(void);

#endif
