#include "recorder/host/waiters.h"

#include <sys/param.h>

#include "common/table.h"
#include "recorder/host/emission.h"

/* A word is 0, or a tag of the lock, the number of its waiters, and a sum S of times. The debt at
 * time t is count * t - S: an arrival adds its time to S, and a departure takes its own away. So
 * each change is one compare-and-swap. The arithmetic wraps, which leaves room for 19 hours. */
enum {
    TAG_BITS = 13,
    COUNT_BITS = 13,
    SUM_BITS = 38,
    TIME_SHIFT = 8, /* times are in units of 256 ns */
    MOST_WAITERS = (1 << COUNT_BITS) - 1,
};

#define SUM_MASK ((UINT64_C(1) << SUM_BITS) - 1)

/* A busy lock is released millions of times a second, too often to read the clock. So time is cut
 * into slices of this many cycles, and whoever holds the lock at the end of one is charged with it.
 * That is sampling at even intervals, and favours neither long holds nor short ones. */
#define MOST_SLICE_BITS 16

struct waiter_bucket sr_private_waiters[1 << WAITER_BUCKET_BITS];
static _Atomic bool has_had_waiters;

struct account {
    uint64_t tag, count, debt;
    int64_t now_ns;
};

static uint64_t tag_of(uint64_t lock)
{
    return reel_hash_word(lock) >> (64 - TAG_BITS) ?: 1;
}

static uint64_t tag_in(uint64_t word)
{
    return word >> (COUNT_BITS + SUM_BITS);
}

static uint64_t count_in(uint64_t word)
{
    return word >> SUM_BITS & MOST_WAITERS;
}

/* The clock is read after the word, and so is no earlier than any time in it. */
static struct account unpack(uint64_t word)
{
    struct account account = {tag_in(word), count_in(word), .now_ns = monotonic_ns()};
    account.debt = (account.count * ((uint64_t)account.now_ns >> TIME_SHIFT) - word) & SUM_MASK;
    return account;
}

static uint64_t pack(struct account account)
{
    if (!account.count && !account.debt)
        return 0;
    uint64_t sum = account.count * ((uint64_t)account.now_ns >> TIME_SHIFT) - account.debt;
    return (account.tag << COUNT_BITS | account.count) << SUM_BITS | (sum & SUM_MASK);
}

/* The lock's own place, or else a free one, or else one that has only a debt left. */
static int find_place(const struct waiter_bucket *bucket, uint64_t tag, uint64_t *found)
{
    int best = -1;
    for (int place = 0; place < WAITER_BUCKET_SIZE; place++) {
        uint64_t word = bucket->words[place];
        bool is_own = tag_in(word) == tag;
        if (is_own || (!count_in(word) && (best < 0 || !word))) {
            best = place;
            *found = word;
        }
        if (is_own)
            break;
    }
    return best;
}

int sr_waiter_arrive(uint64_t lock)
{
    struct waiter_bucket *bucket = sr_waiter_bucket(lock);
    uint64_t tag = tag_of(lock), word = 0;
    if (!has_had_waiters)
        has_had_waiters = true;
    for (int place;
         (place = find_place(bucket, tag, &word)) >= 0 && count_in(word) < MOST_WAITERS;) {
        bool is_first = tag_in(word) != tag;
        struct account account = unpack(is_first ? 0 : word);
        account.tag = tag;
        account.count++;
        if (is_first)
            bucket->released_ns[place] = 0;
        if (atomic_compare_exchange_strong(&bucket->words[place], &word, pack(account)))
            return place;
    }
    return -1;
}

/* Takes the debt if asked, but for `kept` of each remaining waiter's. Returns what it took, and
 * when; zeros if the word is not the lock's. */
static struct account settle(_Atomic uint64_t *place, uint64_t tag, unsigned departures,
                             bool takes_debt, uint64_t kept)
{
    for (uint64_t word = *place; tag_in(word) == tag && count_in(word) >= departures;) {
        struct account taken = unpack(word), left = taken;
        left.count -= departures;
        if (takes_debt)
            left.debt = MIN(left.debt, left.count * kept);
        taken.debt -= left.debt;
        if (atomic_compare_exchange_strong(place, &word, pack(left)))
            return taken;
    }
    return (struct account){0};
}

HOT uint8_t *put_release(const struct emission *emission, const struct sr_release *release)
{
    uint8_t *at = put_varint(emission->message.at, release->lock);
    at = put_varint(at, (uint64_t)release->waited_ns);
    return put_varint(at, age(emission, release->time_ns));
}

static void emit_without_stack(enum message_type type, const struct sr_release *release)
{
    struct emission emission;
    bool recorded = enter(&emission) && begin(&emission, type, SR_WAIT_IF_LOSSLESS);
    if (recorded) {
        emission.message.at = put_release(&emission, release);
        sr_message_commit(&emission.message);
    }
    leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

void sr_waiter_depart(uint64_t lock, int place, enum sr_wait_outcome outcome)
{
    if (!sr_records(SR_RECORDING)) /* a seccomp filter may forbid even the clock by now */
        return;
    struct waiter_bucket *bucket = sr_waiter_bucket(lock);
    struct sr_release handover = {lock, bucket->released_ns[place], 0};
    struct account account =
        settle(&bucket->words[place], tag_of(lock), 1, outcome != SR_GAVE_UP, 0);
    handover.waited_ns = (int64_t)(account.debt << TIME_SHIFT);
    if (outcome == SR_GOT_LOCK && handover.time_ns && handover.waited_ns &&
        sr_records(RECORD_HOLDER))
        emit_without_stack(MESSAGE_HANDOVER, &handover);
}

/* Slices are no longer than --wait-threshold. */
static uint64_t slice_mask(void)
{
    uint64_t threshold_us = (uint64_t)sr_session.settings.options.wait_threshold_ns >> 10;
    uint64_t cycles = MIN(threshold_us, 1000) * SR_CYCLES_PER_MICROSECOND;
    return (UINT64_C(1) << MIN(63 - __builtin_clzll(cycles | 1), MOST_SLICE_BITS)) - 1;
}

/* The first release is charged in full, so that a handover has a stack to go to. The two stores are
 * relaxed, as the lock's own release publishes them to its next holder. */
static void take_debt(struct waiter_bucket *bucket, int place, uint64_t word,
                      struct sr_release *release)
{
    uint64_t cycles = sr_cycles(), mask = slice_mask();
    bool is_sampled = bucket->released_ns[place] && count_in(word);
    if (is_sampled && bucket->slices[place] == (cycles | mask))
        return;
    atomic_store_explicit(&bucket->slices[place], cycles | mask, memory_order_relaxed);
    uint64_t in_slice_ns = is_sampled ? (cycles & mask) * 1000 / SR_CYCLES_PER_MICROSECOND : 0;
    struct account taken =
        settle(&bucket->words[place], tag_in(word), 0, true, in_slice_ns >> TIME_SHIFT);
    if (!taken.tag || (is_sampled && !taken.debt))
        return;
    release->waited_ns += (int64_t)(taken.debt << TIME_SHIFT) ?: 1;
    release->time_ns = taken.now_ns;
    atomic_store_explicit(&bucket->released_ns[place], taken.now_ns, memory_order_relaxed);
}

struct sr_release sr_release_take(uint64_t lock)
{
    struct waiter_bucket *bucket = sr_waiter_bucket(lock);
    struct sr_release release = {.lock = lock};
    uint64_t tag = tag_of(lock);
    /* Two that arrive at once may each have taken a place. */
#pragma GCC unroll 4
    for (int place = 0; place < WAITER_BUCKET_SIZE; place++) {
        uint64_t word = atomic_load_explicit(&bucket->words[place], memory_order_relaxed);
        if (tag_in(word) == tag)
            take_debt(bucket, place, word, &release);
    }
    return release;
}

void sr_release_emit(const struct sr_release *release, const struct sr_caller *caller)
{
    if (!caller) {
        emit_without_stack(MESSAGE_RELEASE_IN_WAIT, release);
        return;
    }
    struct emission emission;
    bool recorded =
        unwind(&emission, caller, 0) && begin(&emission, MESSAGE_RELEASE, SR_WAIT_IF_LOSSLESS);
    if (recorded)
        commit_with_stack(&emission, put_release(&emission, release));
    leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

void sr_waiters_forget(void)
{
    if (atomic_exchange(&has_had_waiters, false))
        memset(sr_private_waiters, 0, sizeof sr_private_waiters);
}
