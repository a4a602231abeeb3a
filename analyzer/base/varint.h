/* Writes unsigned LEB128, as cursor_varint reads it. */
#ifndef STACKREEL_ANALYZER_BASE_VARINT_H
#define STACKREEL_ANALYZER_BASE_VARINT_H

#include <stdint.h>

enum {
    VARINT_MAX_SIZE = 10
};

/* Returns the end of what it wrote. */
static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

#endif
