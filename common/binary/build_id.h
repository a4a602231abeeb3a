/* GNU build ids. All is inline, so that libstackreel can use it without libelf. */
#ifndef STACKREEL_COMMON_BINARY_BUILD_ID_H
#define STACKREEL_COMMON_BINARY_BUILD_ID_H

#include <elf.h>

#include "common/cursor.h"

enum {
    BUILD_ID_MAX_SIZE = 64
};

struct build_id {
    uint32_t size; /* 0 if there is none */
    uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/* None if the bytes are too many. */
static inline struct build_id build_id_from(struct cursor bytes)
{
    struct build_id id = {0};
    if (cursor_left(&bytes) && cursor_left(&bytes) <= BUILD_ID_MAX_SIZE) {
        id.size = (uint32_t)cursor_left(&bytes);
        memcpy(id.bytes, bytes.at, id.size);
    }
    return id;
}

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

/* The id among the notes of a segment or section. Empty if there is none, or it is too long. */
static inline struct cursor build_id_in_notes(struct cursor notes, uint64_t alignment)
{
    const uint8_t *start = notes.at;
    uint64_t mask = alignment == 8 ? 7 : 3;
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_fixed(&notes, 4), size = cursor_fixed(&notes, 4);
        uint64_t type = cursor_fixed(&notes, 4);
        struct cursor name = cursor_take(&notes, name_size);
        cursor_take(&notes, (uint64_t)(start - notes.at) & mask);
        struct cursor content = cursor_take(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
            memcmp(name.at, "GNU", 4) == 0 && size <= BUILD_ID_MAX_SIZE)
            return content;
        cursor_take(&notes, (uint64_t)(start - notes.at) & mask);
    }
    return notes;
}

#endif
