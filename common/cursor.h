/* The bounds-checked cursor for all binary parsing. A read past the end gives zero and sets
 * `failed`, which stays set, so a parser checks once after a group of reads. */
#ifndef STACKREEL_COMMON_CURSOR_H
#define STACKREEL_COMMON_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){data, (const uint8_t *)data + size, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns a cursor on them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return *cursor;
    }
    struct cursor part = {cursor->at, cursor->at + size, cursor->failed};
    cursor->at = part.end;
    return part;
}

/* The cursor's bytes from `offset` on. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

/* A little-endian integer of up to 8 bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    struct cursor part = cursor_take(cursor, size);
    if (!part.failed)
        memcpy(&value, part.at, size);
    return value;
}

static inline uint64_t cursor_fixed_at(struct cursor cursor, uint64_t offset, size_t size)
{
    cursor_take(&cursor, offset);
    return cursor_fixed(&cursor, size);
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    if (cursor->at < cursor->end)
        return *cursor->at++;
    cursor->failed = true;
    return 0;
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Signed LEB128. */
static inline int64_t cursor_signed(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (size_t)(cursor->at - start);
    if (!cursor->failed && bits < 64 && (cursor->at[-1] & 0x40))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

/* A varint that is at most `most`. */
static inline uint64_t cursor_bounded(struct cursor *cursor, uint64_t most)
{
    uint64_t value = cursor_varint(cursor);
    if (value <= most)
        return value;
    cursor_fail(cursor);
    return 0;
}

static inline int64_t cursor_zigzag(struct cursor *cursor)
{
    uint64_t coded = cursor_varint(cursor);
    return (int64_t)((coded >> 1) ^ (0 - (coded & 1)));
}

/* A length and that many bytes. */
static inline struct cursor cursor_bytes(struct cursor *cursor)
{
    return cursor_take(cursor, cursor_varint(cursor));
}

/* A string that ends within the cursor; "" after a failure. */
static inline const char *cursor_c_string(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    return cursor_take(cursor, strnlen(text, cursor_left(cursor)) + 1).failed ? "" : text;
}

static inline const char *cursor_c_string_at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor_c_string(&cursor);
}

/* Reads cursor_bytes as a C string; fails if they do not fit. */
static inline void cursor_text(struct cursor *cursor, char *text, size_t capacity)
{
    struct cursor bytes = cursor_bytes(cursor);
    size_t size = cursor_left(&bytes);
    if (size >= capacity) {
        cursor_fail(cursor);
        size = 0;
    }
    memcpy(text, bytes.at, size);
    text[size] = '\0';
}

#endif
