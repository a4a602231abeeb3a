/* Writes what cursor.h reads. The caller has made room, and each function returns the end of what
 * it wrote. */
#ifndef STACKREEL_COMMON_VARINT_H
#define STACKREEL_COMMON_VARINT_H

#include <stdint.h>
#include <string.h>

enum {
    VARINT_ROOM = 10
};

/* Unsigned LEB128. */
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *put_zigzag(uint8_t *at, int64_t value)
{
    return put_varint(at, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

static inline uint8_t *put_raw(uint8_t *at, const void *data, size_t size)
{
    memcpy(at, data, size);
    return at + size;
}

static inline uint8_t *put_bytes(uint8_t *at, const void *data, size_t size)
{
    return put_raw(put_varint(at, size), data, size);
}

/* A text past the limit is cut, between UTF-8 characters. */
static inline uint8_t *put_text(uint8_t *at, const char *text, size_t limit)
{
    size_t size = strnlen(text, limit);
    while (size > limit - 3 && ((uint8_t)text[size] & 0xc0) == 0x80)
        size--;
    return put_bytes(at, text, size);
}

#endif
