/* This folder has the library's own, hidden copies of the C library's functions that it calls while
 * it records. A sanitizer or another preloaded library may intercept the real ones, and would then
 * run inside a tick or take our shared memory for a race. */
#include <stddef.h>
#include <stdint.h>

/* The compiler knows these names, and would export them. */
__asm__(".hidden memcpy, memmove, memset, memcmp, strlen, strnlen, strcmp, strncmp");

#define STEP 16

/* Each piece is read whole before it is written, so it may move down within one block. */
static inline __attribute__((always_inline)) void copy_up(char *to, const char *from, size_t size)
{
    for (char piece[STEP]; size >= STEP; size -= STEP, to += STEP, from += STEP) {
        __builtin_memcpy(piece, from, STEP);
        __builtin_memcpy(to, piece, STEP);
    }
    while (size--)
        *to++ = *from++;
}

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    copy_up(to, from, size);
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        copy_up(to, from, size);
    else
        while (size--)
            ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *to, int value, size_t size)
{
    uint64_t word = (uint8_t)value * UINT64_C(0x0101010101010101);
    char *at = to;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word)
        __builtin_memcpy(at, &word, sizeof word);
    while (size--)
        *at++ = (char)value;
    return to;
}

int memcmp(const void *first, const void *second, size_t size)
{
    const uint8_t *a = first, *b = second;
    for (uint64_t x, y; size >= sizeof x; size -= sizeof x, a += sizeof x, b += sizeof x) {
        __builtin_memcpy(&x, a, sizeof x);
        __builtin_memcpy(&y, b, sizeof y);
        if (x != y)
            break;
    }
    for (; size; size--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strnlen(const char *text, size_t most)
{
    size_t size = 0;
    while (size < most && text[size])
        size++;
    return size;
}

size_t strlen(const char *text)
{
    return strnlen(text, PTRDIFF_MAX);
}

int strncmp(const char *a, const char *b, size_t most)
{
    for (; most; most--, a++, b++)
        if (*a != *b || !*a)
            return (uint8_t)*a - (uint8_t)*b;
    return 0;
}

int strcmp(const char *a, const char *b)
{
    return strncmp(a, b, PTRDIFF_MAX);
}
