#include "recorder/host/interpose/heap_sampler.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/table.h"
#include "recorder/host/emit.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/message.h"
#include "recorder/host/notices.h"

/* While the heap is not recorded, the countdown only keeps a thread on the fast path. */
#define IDLE_COUNTDOWN (UINT64_C(1) << 40)

_Atomic bool sr_has_seen_allocation;

/* Rounding an exponential gap up makes P(gap <= size) exactly 1 - exp(-size/interval). */
static uint64_t draw_gap(void)
{
    uint64_t interval = sr_session.settings.options.heap_interval;
    if (interval == 1)
        return 0;
    sr_tls.random += 0x9e3779b97f4a7c15u;
    double uniform = (double)((reel_hash_word(sr_tls.random) >> 11) + 1) * 0x1p-53;
    return (uint64_t)(-log(uniform) * (double)interval) + 1;
}

void sr_heap_reached_point(const struct sr_caller *caller, void *block, size_t size)
{
    uint32_t session = sr_session.number;
    sr_tls.heap_samples++;
    if (!sr_records(RECORD_HEAP) || sr_tls.is_collector) {
        sr_tls.heap_session = session;
        sr_tls.heap_countdown = IDLE_COUNTDOWN;
        return;
    }
    if (sr_tls.heap_session != session) {
        sr_tls.heap_session = session;
        sr_tls.random = reel_hash_word((uint64_t)monotonic_ns()) ^ (uintptr_t)&sr_tls;
        sr_tls.heap_countdown = draw_gap();
        if (sr_heap_passes(size))
            return;
    }
    sr_tls.heap_countdown = draw_gap();
    sr_tls.heap_last_sampled = (struct sr_range){(uintptr_t)block, (uintptr_t)block + size + !size};
    if (sr_emit_alloc(caller, block, size))
        sr_live_set_add((uintptr_t)block);
}

/* Only sampled blocks are known by their address. */
bool sr_heap_has_counted(const void *block)
{
    return sr_session.settings.options.heap_interval != 1 ||
           sr_range_has(sr_tls.heap_last_sampled, (uintptr_t)block);
}

static bool is_recorded_here(void)
{
    return sr_records(RECORD_HEAP) && !sr_tls.is_collector;
}

void sr_heap_count_unfollowed(void)
{
    static _Atomic uint32_t counted_serial;
    uint32_t serial = sr_records(RECORD_HEAP) ? sr_serial() : 0;
    if (serial && counted_serial != serial && atomic_exchange(&counted_serial, serial) != serial)
        sr_count_loss(LOSS_HEAP_CALLS_NOT_FOLLOWED);
}

void sr_heap_free_if_sampled(void *block)
{
    if (sr_live_set_remove((uintptr_t)block) && is_recorded_here())
        sr_emit_free((uintptr_t)block, 0);
}

int64_t sr_heap_begin_resize(void *block)
{
    return sr_live_set_remove((uintptr_t)block) && is_recorded_here() ? sr_heap_time() : 0;
}

void sr_heap_end_resize(struct sr_resize resize, bool was_freed)
{
    if (!is_recorded_here())
        return;
    if (was_freed)
        sr_emit_free(resize.block, resize.began_ns);
    else
        sr_live_set_add(resize.block);
}

/* A malloc that comes before ours may be a whole allocator, or a wrapper that calls us. */
static bool allocations_reach_us(void)
{
    if (sr_defines_first("malloc") || sr_has_seen_allocation)
        return true;
    __typeof__(&malloc) first_malloc = dlsym(RTLD_DEFAULT, "malloc");
    __typeof__(&free) first_free = dlsym(RTLD_DEFAULT, "free");
    first_free(first_malloc(1));
    return sr_has_seen_allocation;
}

bool sr_heap_sampler_start(void)
{
    if (!sr_session.interposed || !allocations_reach_us())
        return false;
    sr_live_set_start(sr_session.settings.options.heap_interval == 1);
    return true;
}
