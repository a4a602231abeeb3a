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
    SR_USE_RESERVE, /* as the first, but a large slot is taken rather than none */
};

/* Reading the clock is dear, so a message within a microsecond of its writer's last may reuse that
 * time. It may not if it must sort after a message that came between. These say after which. */
enum sr_order {
    SR_AFTER_ALL,
    SR_AFTER_NOTICES, /* modules, kinds and marks */
    SR_AFTER_HEAP,    /* those, and other threads' allocations and frees */
    SR_AFTER_OWN,     /* it shares no time, but takes it from the quick clock */
};

struct sr_ordering {
    _Alignas(128) _Atomic uint32_t notice_count;
    _Alignas(128) _Atomic uint64_t heap_readings; /* of the clock, for allocations and frees */
};

extern struct sr_ordering sr_ordering __attribute__((visibility("hidden")));

/* A time that no later allocation or free sorts before, on any thread. The count rises only once
 * the clock is read, as another thread may read it in between. */
static inline int64_t sr_heap_time(void)
{
    int64_t now_ns = monotonic_ns();
    atomic_fetch_add(&sr_ordering.heap_readings, 1);
    return now_ns;
}

/* Reads the real clock, and sets the writer's quick one by it. */
int64_t sr_set_quick_clock(struct sr_writer *writer);

static inline __attribute__((always_inline)) int64_t sr_quick_time(struct sr_writer *writer,
                                                                   bool continues)
{
    int64_t now_ns;
    writer->heap_readings_seen = UINT64_MAX;
    if (unlikely(!continues || !sr_quick_clock_read(&writer->clock, sr_cycles(), &now_ns)))
        now_ns = sr_set_quick_clock(writer);
    return now_ns > writer->last_ns ? now_ns : writer->last_ns;
}

/* A writer notes the counts before it reads the clock. If they have since risen by its own reading
 * alone, every message that it must follow has an earlier time.
 *
 * Both rely on monotonic_ns keeping its place among loads. A count may be loaded relaxed: if this
 * message must follow another, whatever told the thread of that one came after the rise. sr_cycles
 * may be read early, but by far less than MOST_SHARED_TIME_NS. */
static inline __attribute__((always_inline)) int64_t
sr_message_time(struct sr_writer *writer, enum sr_order order, bool continues)
{
    bool is_heap = order == SR_AFTER_HEAP;
    uint64_t readings = is_heap ? sr_ordering.heap_readings : 0;
    if (order != SR_AFTER_ALL) {
        uint32_t notices = atomic_load_explicit(&sr_ordering.notice_count, memory_order_relaxed);
        uint64_t cycles = sr_cycles();
        if (continues && notices == writer->notices_seen &&
            (!is_heap || readings == writer->heap_readings_seen) &&
            cycles - writer->cycles < SR_CYCLES_PER_MICROSECOND)
            return writer->last_ns;
        writer->notices_seen = notices;
        writer->cycles = cycles;
    }
    /* Other threads do not learn of any other reading, so no heap message may share it. */
    writer->heap_readings_seen = is_heap ? readings + 1 : UINT64_MAX;
    return is_heap ? sr_heap_time() : monotonic_ns();
}

/* Finds the writer another slot and claims it. */
bool sr_claim_any(struct sr_writer *writer, uint32_t room, enum sr_patience patience,
                  uint32_t *length);

static inline bool sr_claim_own(struct sr_writer *writer, uint32_t room, uint32_t *length)
{
    uint32_t index = writer->slot_number - 1;
    return index < SLOT_COUNT && room <= slot_size(index) &&
           slot_claim(&sr_session.area->slots[index], writer->holder, slot_size(index) - room,
                      length);
}

static inline void sr_message_head(struct sr_message *message, struct sr_writer *writer,
                                   enum message_type type)
{
    *message->at++ = (uint8_t)type;
    message->at = put_varint(message->at, (uint64_t)(message->time_ns - writer->last_ns));
    writer->last_ns = message->time_ns;
}

/* Whether the last message in a claimed slot is the writer's own last. */
static inline bool sr_slot_continues(const struct slot *slot, const struct sr_writer *writer,
                                     uint32_t length)
{
    return likely(length) && likely(writer->last_ns) &&
           likely(slot->last_writer == (uintptr_t)writer) &&
           likely(slot->last_owner == writer->serial);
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
    message->slot = &sr_session.area->slots[writer->slot_number - 1];
    message->data = slot_data(sr_session.area, writer->slot_number - 1);
    message->at = message->data + length;
    message->continues = same_slot && sr_slot_continues(message->slot, writer, length);
    message->time_ns = order == SR_AFTER_OWN ? sr_quick_time(writer, message->continues)
                                             : sr_message_time(writer, order, message->continues);
    if (unlikely(!message->continues)) {
        /* If the process dies between these, they must name no writer of another process. */
        message->slot->last_owner = writer->serial;
        atomic_signal_fence(memory_order_seq_cst);
        message->slot->last_writer = (uintptr_t)writer;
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

/* After a message with SR_USE_RESERVE, so that the writer's others do not use it up. */
static inline void sr_writer_quit_reserve(struct sr_writer *writer)
{
    if (writer->slot_number > SMALL_SLOT_COUNT)
        writer->slot_number = 0;
}

/* For a writer that will never finish its message. `serial` is the process's: after a fork the
 * writer is a copy of one that the parent goes on using. */
void sr_writer_abandon(struct sr_writer *writer, uint32_t serial);

#endif
