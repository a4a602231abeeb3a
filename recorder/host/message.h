/* Writing one message into a slot: sr_message_begin, the fields, sr_message_commit. */
#ifndef STACKREEL_RECORDER_HOST_MESSAGE_H
#define STACKREEL_RECORDER_HOST_MESSAGE_H

#include "common/clock.h"
#include "recorder/host/thread.h"

/* Room for a context, and for the type and time of two messages. */
#define SR_HEAD_ROOM 64u

struct sr_message {
    struct slot *slot;
    uint8_t *data;
    uint8_t *at;
    int64_t time_ns;
    bool continues; /* the slot's last message is this writer's last */
};

enum sr_patience {
    SR_WAIT_IF_LOSSLESS,
    SR_NEVER_WAIT,
};

/* Reading the clock is dear, so a message within a microsecond of its writer's last may reuse that
 * time. It may not if it must sort after a message that came between. These say after which. */
enum sr_order {
    SR_AFTER_ALL,
    SR_AFTER_NOTICES, /* modules, kinds and marks */
    SR_AFTER_HEAP,    /* those, and other threads' allocations and frees */
};

struct sr_ordering {
    _Alignas(128) _Atomic uint32_t notice_count;
    _Alignas(128) const struct sr_writer *_Atomic last_heap_writer;
};

extern struct sr_ordering sr_ordering __attribute__((visibility("hidden")));

static inline bool sr_may_share_time(struct sr_writer *writer, enum sr_order order)
{
    if (order == SR_AFTER_ALL)
        return false;
    bool is_next = true;
    if (order == SR_AFTER_HEAP &&
        atomic_load_explicit(&sr_ordering.last_heap_writer, memory_order_relaxed) != writer) {
        atomic_store_explicit(&sr_ordering.last_heap_writer, writer, memory_order_relaxed);
        is_next = false;
    }
    uint32_t notices = atomic_load_explicit(&sr_ordering.notice_count, memory_order_relaxed);
    uint64_t cycles = sr_cycles();
    if (is_next && notices == writer->notices_seen &&
        cycles - writer->cycles < SR_CYCLES_PER_MICROSECOND)
        return true;
    writer->notices_seen = notices;
    writer->cycles = cycles;
    return false;
}

/* Finds the writer another slot and claims it. */
bool sr_claim_any(struct sr_writer *writer, uint32_t room, enum sr_patience patience,
                  uint32_t *length);

static inline bool sr_claim_own(struct sr_writer *writer, uint32_t room, uint32_t *length)
{
    uint32_t index = writer->slot_number - 1;
    return index < SLOT_COUNT && room <= slot_size(index) &&
           slot_claim(&sr_session.area->slots[index], writer->serial, slot_size(index) - room,
                      length);
}

static inline void sr_message_head(struct sr_message *message, struct sr_writer *writer,
                                   enum message_type type)
{
    *message->at++ = (uint8_t)type;
    message->at = put_varint(message->at, (uint64_t)(message->time_ns - writer->last_ns));
    writer->last_ns = message->time_ns;
}

/* Claims a slot with `room` bytes for fields. The clock is read while the slot is held, so times
 * never fall within a slot. */
static inline __attribute__((always_inline)) bool
sr_message_begin(struct sr_message *message, struct sr_writer *writer, uint32_t room,
                 enum sr_patience patience, enum sr_order order)
{
    uint32_t length;
    room += SR_HEAD_ROOM;
    bool same_slot = sr_claim_own(writer, room, &length);
    if (unlikely(!same_slot) && !sr_claim_any(writer, room, patience, &length))
        return false;
    struct slot *slot = message->slot = &sr_session.area->slots[writer->slot_number - 1];
    message->data = slot_data(sr_session.area, writer->slot_number - 1);
    message->at = message->data + length;
    message->continues = same_slot && length && writer->last_ns &&
                         slot->last_writer == (uintptr_t)writer &&
                         slot->last_owner == writer->serial;
    message->time_ns =
        sr_may_share_time(writer, order) && message->continues ? writer->last_ns : monotonic_ns();
    if (unlikely(!message->continues)) {
        slot->last_writer = (uintptr_t)writer;
        slot->last_owner = writer->serial;
        writer->last_ns = 0;
        writer->last_depth = 0;
        sr_message_head(message, writer, MESSAGE_CONTEXT);
        message->at = put_varint(put_varint(message->at, writer->serial), writer->tid);
    }
    return true;
}

static inline void sr_message_commit(const struct sr_message *message)
{
    slot_commit(message->slot, (uint32_t)(message->at - message->data));
    /* The collector's core has these lines, and the next claim would wait for them. */
    sr_prefetch_to_write(message->at + 192);
    sr_prefetch_to_write(message->at + 256);
}

/* For a writer that will never finish its message. */
void sr_writer_abandon(struct sr_writer *writer);

#endif
