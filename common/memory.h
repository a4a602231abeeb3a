/* Allocation for the analyzer. It is a command, not a library, so running out of memory ends it:
 * one message, exit status 1, and exit handlers remove unfinished outputs. */
#ifndef STACKREEL_COMMON_MEMORY_H
#define STACKREEL_COMMON_MEMORY_H

#include <stdint.h>
#include <stdlib.h>

#include "common/array.h"
#include "common/table.h"

_Noreturn void out_of_memory(void);

void *must_alloc(size_t count, size_t item_size) __attribute__((returns_nonnull)); /* zeroed */
void *must_copy(const void *data, size_t size) __attribute__((returns_nonnull));
char *must_copy_text(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

#define must(succeeded) ((succeeded) ? (void)0 : out_of_memory())
#define array_reserve(array, wanted) must(reel_array_reserve(array, wanted))
#define array_push(array, ...) must(reel_array_push(array, __VA_ARGS__))
#define table_add(table, hash, item) must(reel_table_add(table, hash, (uintptr_t)(item)))

#endif
