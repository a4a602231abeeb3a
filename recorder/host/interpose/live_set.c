#include "recorder/host/interpose/live_set.h"

#include "recorder/common/map.h"
#include "recorder/host/hooks.h"
#include "recorder/host/memory.h"

/* A filter byte has one bit for each occupied place in its bucket, and this one. */
#define OVERFLOWED 0x80u
#define PLACES 7

struct bucket {
    _Alignas(64) _Atomic uintptr_t blocks[PLACES];
};

_Atomic uint8_t sr_live_filter[SR_LIVE_BUCKETS];
static struct bucket *buckets;
static bool holds_everything;

/* Relaxed: a start is published by the session's `events`, and after a stop no free is recorded. */
static void fill_filter(uint8_t value)
{
    for (size_t i = 0; i < SR_LIVE_BUCKETS; i++)
        if (atomic_load_explicit(&sr_live_filter[i], memory_order_relaxed) != value)
            atomic_store_explicit(&sr_live_filter[i], value, memory_order_relaxed);
}

/* Without memory for the buckets, each block makes its own overflow. */
void sr_live_set_start(bool holds_all)
{
    size_t size = SR_LIVE_BUCKETS * sizeof *buckets;
    if (!buckets && sr_memory_can_spare(size))
        buckets = sr_memory_take(size);
    holds_everything = holds_all;
    if (holds_all)
        fill_filter(OVERFLOWED);
}

void sr_hooks_stop_heap(void)
{
    fill_filter(0);
    if (buckets)
        sr_call(SYS_madvise, (long)buckets, SR_LIVE_BUCKETS * sizeof *buckets, MADV_DONTNEED);
}

void sr_live_set_add(uintptr_t block)
{
    if (holds_everything)
        return;
    uint16_t index = sr_live_bucket(block);
    for (int place = 0; buckets && place < PLACES; place++) {
        uintptr_t empty = 0;
        /* Only the bit needs an order. Its release publishes `buckets`, and keeps it after the
         * swap, and so after the clearing for the place's last block. */
        if (atomic_compare_exchange_strong(&buckets[index].blocks[place], &empty, block)) {
            atomic_fetch_or(&sr_live_filter[index], (uint8_t)(1 << place));
            return;
        }
    }
    atomic_fetch_or(&sr_live_filter[index], OVERFLOWED); /* no order: it leads to no place */
}

bool sr_live_set_remove(uintptr_t block)
{
    uint16_t index = sr_live_bucket(block);
    /* Acquire pairs with the setting of another block's bit. A thread that has not yet looked at
     * the session could otherwise see that bit, and `buckets` still NULL. */
    uint8_t filter = atomic_load_explicit(&sr_live_filter[index], memory_order_acquire);
    for (unsigned places = filter & ~OVERFLOWED; places; places &= places - 1) {
        int place = __builtin_ctz(places);
        /* Relaxed: only the block's owner adds or removes it, and the program orders its owners. */
        if (atomic_load_explicit(&buckets[index].blocks[place], memory_order_relaxed) == block) {
            /* Only the store needs an order: release, so the next swap finds the bit cleared. */
            atomic_fetch_and(&sr_live_filter[index], (uint8_t) ~(1 << place));
            buckets[index].blocks[place] = 0;
            return true;
        }
    }
    return block && (filter & OVERFLOWED);
}
