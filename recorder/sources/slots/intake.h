/* Moves committed bytes out of the slots into a private backlog, one stream a slot. Copying is much
 * faster than decoding, so the slots outlast a burst; and a copy cannot change while it is read. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_INTAKE_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_INTAKE_H

#include "common/array.h"
#include "common/cursor.h"
#include "recorder/common/shared.h"

struct intake_stream {
    REEL_ARRAY(uint8_t) bytes;
    size_t decoded;     /* of those bytes */
    uint32_t collected; /* of the slot's */
    bool is_damaged;    /* nothing in the slot can be decoded until it has been rewound */
    uint64_t held_state;
    int64_t held_since_ns;
};

struct intake {
    struct shared_area *area;
    size_t backlog_limit;
    bool is_needed; /* the backlog cannot be decoded without more, so the limit does not hold */
    uint64_t damage_count;
    bool out_of_memory;
    struct intake_stream streams[SLOT_COUNT];
};

void intake_deinit(struct intake *intake);

/* False if some committed bytes had to be left, for want of room. */
bool intake_collect(struct intake *intake);

static inline struct cursor intake_pending(const struct intake_stream *stream)
{
    if (!stream->bytes.items)
        return (struct cursor){0};
    return cursor_over(stream->bytes.items + stream->decoded,
                       stream->bytes.count - stream->decoded);
}

/* Drops what the stream holds, and counts the damage. */
void intake_discard(struct intake *intake, uint32_t index);

/* Frees the slots that a process held when it ended. */
void intake_reclaim(struct intake *intake, uint32_t serial);

/* Frees slots that have long been held in the name of no living process. */
void intake_reclaim_strays(struct intake *intake, int64_t now_ns,
                           bool (*is_alive)(void *context, uint32_t serial), void *context);

#endif
