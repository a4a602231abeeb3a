/* Turns the records of one chunk after another back into definitions and events. Private to
 * format/. A record that makes no sense fails its cursor and has no other effect on the caller. */
#ifndef STACKREEL_FORMAT_READ_DECODER_H
#define STACKREEL_FORMAT_READ_DECODER_H

#include "common/array.h"
#include "common/cursor.h"
#include "format/catalog.h"
#include "format/layout.h"

struct reel_record {
    uint64_t type;
    struct cursor fields;
};

/* False at the end. A last record that is not whole fails `records`. */
static inline bool reel_next_record(struct cursor *records, struct reel_record *record)
{
    if (records->at == records->end)
        return false;
    uint8_t head = *records->at++;
    uint64_t type = head >> REEL_TYPE_SHIFT, size = head & REEL_SIZE_FOLLOWS;
    record->type = type == REEL_TYPE_FOLLOWS ? cursor_varint(records) : type;
    record->fields =
        cursor_take(records, size == REEL_SIZE_FOLLOWS ? cursor_varint(records) : size);
    return !records->failed;
}

typedef REEL_ARRAY(void *) reel_definitions; /* items[0] is number 1 */

struct reel_decoder {
    struct reel_catalog *catalog;
    uint16_t machine; /* for the modules */
    uint64_t frames_expanded;
    reel_definitions modules, frames, stacks, processes, threads, kinds;
    struct reel_event last;           /* of the chunk; the next one is coded against it */
    uint64_t stretch_serial, span_id; /* these three likewise */
    char span_name[REEL_MAX_NAME + 1];
    REEL_ARRAY(struct reel_frame *) scratch;
};

/* Leaves the catalog alone. */
void reel_decoder_deinit(struct reel_decoder *decoder);
void reel_decoder_start_chunk(struct reel_decoder *decoder);

/* Takes a MODULE, STACK, PROCESS, THREAD or KIND, and returns its object or NULL. */
void *reel_decode_definition(struct reel_decoder *decoder, struct reel_record *record);

static inline int64_t reel_decode_time(struct cursor *fields)
{
    return (int64_t)cursor_bounded(fields, REEL_MAX_TIME);
}

static inline void *reel_defined(const reel_definitions *definitions, uint64_t number,
                                 struct cursor *fields)
{
    if (number - 1 < definitions->count)
        return definitions->items[number - 1];
    cursor_fail(fields);
    return NULL;
}

/* Reads a time that is coded against the last one, into decoder->last.time_ns. */
static inline void reel_decode_next_time(struct reel_decoder *decoder, struct cursor *fields)
{
    uint64_t time_ns = (uint64_t)decoder->last.time_ns + (uint64_t)cursor_zigzag(fields);
    if (time_ns > REEL_MAX_TIME)
        cursor_fail(fields);
    decoder->last.time_ns = (int64_t)time_ns;
}

/* Reads the fields that all events have, into decoder->last. */
static inline bool reel_decode_event(struct reel_decoder *decoder, struct cursor *fields)
{
    struct reel_event *event = &decoder->last;
    uint64_t head = cursor_varint(fields);
    uint64_t stack = head >> 1 ? head >> 1 : decoder->stacks.count;
    event->stack = reel_defined(&decoder->stacks, stack, fields);
    if (head & 1) {
        event->kind = reel_defined(&decoder->kinds, cursor_varint(fields), fields);
        event->thread = reel_defined(&decoder->threads, cursor_varint(fields), fields);
        event->skip = (uint32_t)cursor_bounded(fields, UINT32_MAX);
    }
    reel_decode_next_time(decoder, fields);
    uint64_t value = (uint64_t)cursor_zigzag(fields);
    if (event->kind) {
        value += reel_usual_value(event->kind);
        if (event->kind->sampling != REEL_SAMPLING_NONE && value > REEL_MAX_TIME)
            cursor_fail(fields);
    } else {
        cursor_fail(fields);
    }
    event->value = (int64_t)value;
    event->flags = 0;
    event->id = event->stretch = 0;
    return !fields->failed;
}

/* The field that may end an EVENT, an ALLOC or a WAIT. */
static inline void reel_decode_event_stretch(struct reel_decoder *decoder, struct cursor *fields)
{
    if (cursor_left(fields))
        decoder->last.stretch = decoder->stretch_serial += (uint64_t)cursor_zigzag(fields);
}

/* Its name lasts until the next one is decoded. */
bool reel_decode_stretch(struct reel_decoder *decoder, struct cursor *fields,
                         struct reel_stretch *stretch);

#endif
