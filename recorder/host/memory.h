/* The library's own memory. It comes from a few large mappings, so that it takes next to nothing
 * of vm.max_map_count, and it keeps within a share of RLIMIT_AS. */
#ifndef STACKREEL_RECORDER_HOST_MEMORY_H
#define STACKREEL_RECORDER_HOST_MEMORY_H

#include "recorder/unwind/readable.h"

/* Whole zeroed pages that are never given back, or NULL. Safe in a signal handler. */
void *sr_memory_take(size_t size);

size_t sr_memory_mapped(void);

/* Calls `visit` for each mapping that memory has been taken from. */
void sr_memory_for_each(void (*visit)(void *context, struct sr_range range), void *context);

/* Whether that much is a small part of what may yet be mapped. */
bool sr_memory_can_spare(size_t size);

/* Whether `size` more bytes may go to what is seldom needed. A quarter of the share may. */
bool sr_memory_grant_precaution(size_t size);

/* No more than `size` further bytes are mapped. */
void sr_memory_allow(size_t size);

/* From now on the program locks each new mapping, which ours are spared. */
void sr_memory_avoid_locking(void);

#endif
