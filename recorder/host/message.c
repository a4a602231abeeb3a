#include "recorder/host/message.h"

/* How many slots writers may move through before the collector is woken early. */
#define SLOTS_PER_RING 32

struct sr_ordering sr_ordering;

int64_t sr_set_quick_clock(struct sr_writer *writer)
{
    if (!sr_session.settings.cycles_are_steady)
        return monotonic_ns();
    uint64_t before = sr_cycles();
    int64_t now_ns = monotonic_ns();
    sr_quick_clock_set(&writer->clock, before, now_ns, sr_cycles());
    return now_ns;
}

static bool claim_among(struct sr_writer *writer, uint32_t first, uint32_t count, uint32_t room,
                        uint32_t *length)
{
    struct shared_area *area = sr_session.area;
    /* Relaxed: it only says where to start looking. */
    uint32_t turn = atomic_fetch_add_explicit(&area->next_slot, 1, memory_order_relaxed);
    if (turn % SLOTS_PER_RING == SLOTS_PER_RING - 1 || first)
        shared_ring(area);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = first + (turn % count + i) % count;
        if (slot_claim(&area->slots[index], writer->holder, slot_size(index) - room, length)) {
            writer->slot_number = index + 1;
            return true;
        }
    }
    return false;
}

static bool claim_once(struct sr_writer *writer, uint32_t room, uint32_t *length)
{
    if (room > SMALL_SLOT_SIZE / 2)
        return claim_among(writer, SMALL_SLOT_COUNT, LARGE_SLOT_COUNT, room, length);
    /* Relaxed: a hint, which guards no data. The collector clears it at each pass. */
    if (atomic_load_explicit(&sr_session.area->exhausted, memory_order_relaxed))
        return false;
    if (claim_among(writer, 0, sr_session.small_slot_count, room, length))
        return true;
    if (sr_session.small_slot_count == SMALL_SLOT_COUNT)
        sr_session.area->exhausted = 1;
    shared_ring(sr_session.area);
    return false;
}

bool sr_claim_any(struct sr_writer *writer, uint32_t room, enum sr_patience patience,
                  uint32_t *length)
{
    if (room > SMALL_SLOT_SIZE / 2 && sr_session.small_slot_count < SMALL_SLOT_COUNT)
        return false;
    if ((sr_session.area->collector & FUTEX_OWNER_DIED) && !sr_session_check())
        return false;
    while (!claim_once(writer, room, length)) {
        if (patience == SR_USE_RESERVE && sr_session.small_slot_count == SMALL_SLOT_COUNT &&
            claim_among(writer, SMALL_SLOT_COUNT, LARGE_SLOT_COUNT, room, length))
            return true;
        if (!sr_session_check() || !sr_session.settings.options.lossless ||
            patience == SR_NEVER_WAIT)
            return false;
        struct timespec pause = timespec_of(MILLISECOND / 2);
        if (sr_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&pause) == -EPERM)
            return false;
    }
    return true;
}

void sr_writer_abandon(struct sr_writer *writer, uint32_t serial)
{
    if (writer->slot_number && writer->serial == serial) {
        struct slot *slot = &sr_session.area->slots[writer->slot_number - 1];
        uint64_t state = slot_observe(slot);
        /* `last_writer` is not enough: another thread may have claimed, and not yet set it. */
        if (state == (writer->holder | slot_length(state)) &&
            slot->last_writer == (uintptr_t)writer)
            slot_commit(slot, slot_length(state));
    }
    *writer = (struct sr_writer){.slot_number = writer->slot_number};
}
