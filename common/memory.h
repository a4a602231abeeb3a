/* Running out of memory has two conventions. The recorder must never end the program that it is in,
 * or leave that program or its log behind, so it reports the failure as a value. All other code
 * allocates through this header, and the failure ends the command: one message, exit status 1, and
 * exit handlers remove unfinished outputs. */
#ifndef STACKREEL_COMMON_MEMORY_H
#define STACKREEL_COMMON_MEMORY_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/array.h"
#include "common/table.h"

extern const char *log_being_read; /* for the message; the reader sets it while a log is open */
_Noreturn void out_of_memory(void);

/* Extends that to every library's allocations, from now on. When one fails inside libdw or libelf,
 * they crash, or answer as if the binary had less debug information, which makes stacks wrong. */
void end_when_any_allocation_fails(void);
void allocation_failed(void); /* the command's malloc reports here; see cli/allocator.c */

void *must_alloc(size_t count, size_t item_size) __attribute__((returns_nonnull)); /* zeroed */
void *must_copy(const void *data, size_t size) __attribute__((returns_nonnull));
char *must_copy_text(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A stream that writes into memory. Closing it returns the text, from malloc. */
struct text_stream {
    FILE *stream;
    char *text;
    size_t size;
};

FILE *text_stream_open(struct text_stream *text);
char *text_stream_close(struct text_stream *text);

#define must(succeeded) ((succeeded) ? (void)0 : out_of_memory())
#define array_reserve(array, wanted) must(reel_array_reserve(array, wanted))
#define array_push(array, ...) must(reel_array_push(array, __VA_ARGS__))
#define table_add(table, hash, item) must(reel_table_add(table, hash, (uintptr_t)(item)))

#endif
