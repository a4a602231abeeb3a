/* The slot protocol. A slot is an append-only buffer with one state word: its owner, if it is held,
 * and how many of its bytes are committed. A message passes these steps:
 *
 *   claim    a writer swaps its process serial into the state; nobody else can write now
 *   write    it writes past the committed length, where the collector never reads
 *   commit   one release store sets the new length and gives the slot up
 *   collect  the collector copies committed bytes, whether the slot is held or not
 *   rewind   the collector swaps the length back to 0, if the slot is free and fully collected
 *
 * A process that dies before its commit leaves nothing visible; the collector reclaims the slot.
 *
 * The state's orders alone guard the bytes and the slot's other fields. tests/model checks that
 * they are enough, and that each one which is said to be needed is. */
#ifndef STACKREEL_RECORDER_COMMON_SLOTS_H
#define STACKREEL_RECORDER_COMMON_SLOTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SLOT_SEALED UINT32_MAX /* the owner of every slot once the recording has ended */

/* A held slot's state has a tag above the length, which tells the owner's threads apart. */
enum {
    SLOT_LENGTH_BITS = 21,
    SLOT_TAG_COUNT = (1 << (32 - SLOT_LENGTH_BITS)) - 1,
};

struct slot {
    _Alignas(128) _Atomic uint64_t state;
    /* Who committed last, so that it can code its next message against that one. */
    uint64_t last_writer;
    uint32_t last_owner;
};

static inline uint64_t slot_state(uint32_t owner, uint32_t length)
{
    return (uint64_t)owner << 32 | length;
}

static inline uint32_t slot_owner(uint64_t state)
{
    return (uint32_t)(state >> 32);
}

static inline uint32_t slot_length(uint64_t state)
{
    return (uint32_t)state & (slot_owner(state) ? (1u << SLOT_LENGTH_BITS) - 1 : UINT32_MAX);
}

/* Never 0, which is the tag of notices. Threads share a tag only if there are more than tags. */
static inline uint32_t slot_tag(uint32_t thread_number)
{
    return (thread_number % SLOT_TAG_COUNT + 1) << SLOT_LENGTH_BITS;
}

/* `holder` is a state of length 0. Fails if the slot is held, or filled beyond `most_length`. */
static inline bool slot_claim(struct slot *slot, uint64_t holder, uint32_t most_length,
                              uint32_t *length)
{
    /* Relaxed: it is only a guess, which the swap checks. */
    uint64_t state = atomic_load_explicit(&slot->state, memory_order_relaxed);
    *length = (uint32_t)state;
    /* Acquire pairs with the last commit, for `last_writer`, and with a rewind, so that bytes are
     * overwritten only once they are copied. It need not release: a swap carries the last commit's
     * release on to whoever observes the held slot. After a failure nothing is touched. */
    return state <= most_length &&
           atomic_compare_exchange_strong_explicit(&slot->state, &state, holder | state,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* Release publishes the bytes to slot_observe, and `last_writer` to the next claim. A store is
 * enough, as nobody else changes the state while its holder lives. */
static inline void slot_commit(struct slot *slot, uint32_t length)
{
    atomic_store_explicit(&slot->state, length, memory_order_release);
}

/* Acquire pairs with the commit that set the length. That commit's writer acquired the one before
 * it, so all bytes below the length are there. */
static inline uint64_t slot_observe(struct slot *slot)
{
    return atomic_load_explicit(&slot->state, memory_order_acquire);
}

/* For the collector: rewinds, reclaims or seals, unless the state is no longer the observed one.
 * It needs only release, which keeps the collector's copying before the next claim's writing. What
 * a dead process wrote is complete by the time that the kernel tells of its end. */
static inline bool slot_replace(struct slot *slot, uint64_t observed, uint64_t state)
{
    return atomic_compare_exchange_strong(&slot->state, &observed, state);
}

#endif
