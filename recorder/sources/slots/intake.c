#include "recorder/sources/slots/intake.h"

#include <stdlib.h>

#include "common/clock.h"

/* A rewind costs the writer a whole stack and its labels, so a slot is left to fill a little. */
#define REWIND_LENGTH (8 << 10)
#define IDLE_CAPACITY (16 << 10)
#define STRAY_PATIENCE_NS (2 * SECOND)

void intake_deinit(struct intake *intake)
{
    for (uint32_t i = 0; i < SLOT_COUNT; i++)
        free(intake->streams[i].bytes.items);
}

static void drop_decoded(struct intake_stream *stream)
{
    size_t pending = stream->bytes.count - stream->decoded;
    if (pending > stream->decoded)
        return;
    if (pending) {
        memmove(stream->bytes.items, stream->bytes.items + stream->decoded, pending);
    } else if (stream->bytes.capacity > IDLE_CAPACITY) {
        free(stream->bytes.items);
        stream->bytes.items = NULL;
        stream->bytes.capacity = 0;
    }
    stream->bytes.count = pending;
    stream->decoded = 0;
}

static bool copy_out(struct intake_stream *stream, const uint8_t *data, uint32_t length)
{
    size_t size = length - stream->collected;
    if (size && !stream->is_damaged) {
        if (!reel_array_reserve(&stream->bytes, stream->bytes.count + size))
            return false;
        memcpy(stream->bytes.items + stream->bytes.count, data + stream->collected, size);
        stream->bytes.count += size;
    }
    stream->collected = length;
    return true;
}

static bool collect_slot(struct intake *intake, uint32_t index)
{
    struct intake_stream *stream = &intake->streams[index];
    struct slot *slot = &intake->area->slots[index];
    uint64_t state = slot_observe(slot);
    uint32_t length = slot_length(state);
    bool is_impossible = length < stream->collected || length > slot_size(index);
    if (is_impossible) {
        intake->damage_count += !stream->is_damaged;
        stream->is_damaged = true;
    } else if (!copy_out(stream, slot_data(intake->area, index), length)) {
        return false;
    }
    bool is_due = !slot_owner(state) && (length >= REWIND_LENGTH || stream->is_damaged);
    if ((is_due || is_impossible) && slot_replace(slot, state, 0)) {
        stream->collected = 0;
        stream->is_damaged = false;
    }
    return true;
}

bool intake_collect(struct intake *intake)
{
    size_t backlog = 0;
    for (uint32_t i = 0; i < SLOT_COUNT; i++) {
        drop_decoded(&intake->streams[i]);
        backlog += intake->streams[i].bytes.count - intake->streams[i].decoded;
    }
    if (backlog > intake->backlog_limit && !intake->is_needed)
        return false;
    for (uint32_t i = 0; i < SLOT_COUNT; i++)
        intake->out_of_memory |= !collect_slot(intake, i);
    if (intake->area->exhausted)
        intake->area->exhausted = 0;
    return !intake->out_of_memory;
}

void intake_discard(struct intake *intake, uint32_t index)
{
    struct intake_stream *stream = &intake->streams[index];
    stream->decoded = stream->bytes.count;
    stream->is_damaged = true;
    intake->damage_count++;
}

void intake_reclaim(struct intake *intake, uint32_t serial)
{
    for (struct slot *slot = intake->area->slots; slot < intake->area->slots + SLOT_COUNT; slot++) {
        uint64_t state = slot_observe(slot);
        if (slot_owner(state) == serial)
            slot_replace(slot, state, slot_length(state));
    }
}

void intake_reclaim_strays(struct intake *intake, int64_t now_ns,
                           bool (*is_alive)(void *context, uint32_t serial), void *context)
{
    for (uint32_t i = 0; i < SLOT_COUNT; i++) {
        struct intake_stream *stream = &intake->streams[i];
        uint64_t state = slot_observe(&intake->area->slots[i]);
        if (state != stream->held_state) {
            stream->held_state = state;
            stream->held_since_ns = now_ns;
        } else if (slot_owner(state) && now_ns - stream->held_since_ns > STRAY_PATIENCE_NS &&
                   !is_alive(context, slot_owner(state))) {
            slot_replace(&intake->area->slots[i], state, slot_length(state));
        }
    }
}
