/* The allocators that a process has linked in, but could not patch, or only at a risk. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_MISSED_ALLOCATORS_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_MISSED_ALLOCATORS_H

#include "common/array.h"
#include "common/cursor.h"
#include "recorder/collector/journal.h"

struct allocator_warnings {
    REEL_ARRAY(char *) texts; /* all different */
    size_t told;              /* how many of them */
};

struct missed_allocators {
    struct allocator_warnings missed, entry_jumps;
};

/* Reads a MESSAGE_ALLOCATOR, and counts its loss unless their own hooks served. */
void missed_allocators_take(struct missed_allocators *missed, struct journal *journal,
                            struct cursor *fields);
void missed_allocators_take_entry_jump(struct missed_allocators *missed, struct journal *journal,
                                       struct cursor *fields);

/* Tells those that are new. */
void allocator_warnings_tell(struct allocator_warnings *warnings,
                             void (*warn)(const char *format, ...));

void missed_allocators_deinit(struct missed_allocators *missed);

#endif
