/* Writing one message into a slot: sr_message_begin, the fields, sr_message_commit. */
#ifndef STACKREEL_RECORDER_HOST_MESSAGE_H
#define STACKREEL_RECORDER_HOST_MESSAGE_H

#include "recorder/common/clock.h"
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
static inline __attribute__((always_inline)) bool sr_message_begin(struct sr_message *message,
                                                                   struct sr_writer *writer,
                                                                   uint32_t room,
                                                                   enum sr_patience patience)
{
    uint32_t length;
    room += SR_HEAD_ROOM;
    bool same_slot = sr_claim_own(writer, room, &length);
    if (unlikely(!same_slot) && !sr_claim_any(writer, room, patience, &length))
        return false;
    struct slot *slot = message->slot = &sr_session.area->slots[writer->slot_number - 1];
    message->data = slot_data(sr_session.area, writer->slot_number - 1);
    message->at = message->data + length;
    message->time_ns = monotonic_ns();
    message->continues = same_slot && length && writer->last_ns &&
                         slot->last_writer == (uintptr_t)writer &&
                         slot->last_owner == writer->serial;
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
}

/* For a writer that will never finish its message. */
void sr_writer_abandon(struct sr_writer *writer);

#endif
