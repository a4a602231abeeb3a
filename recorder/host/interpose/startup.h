/* Joining the recording that the environment names. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_STARTUP_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_STARTUP_H

#include <limits.h>

#include "recorder/common/contact.h"
#include "recorder/host/session.h"

/* What an exec needs to bring the next image in. Both are empty outside `stackreel record`. */
struct sr_preload {
    char library[PATH_MAX];
    char contact[CONTACT_TEXT_SIZE];
};

extern struct sr_preload sr_preload __attribute__((visibility("hidden")));
extern _Atomic bool sr_has_started __attribute__((visibility("hidden")));

void sr_start_up(void);

/* The contact's memory, or NULL. `file` is a descriptor of it that stays open, or -1. */
struct shared_area *sr_map_area(const struct contact *contact, int file, uint32_t *slot_count);

/* Other libraries' constructors run before ours, and their allocations and threads count too.
 * The flag is set before the work and publishes nothing: that is left to sr_records. */
static inline void sr_ensure_started(void)
{
    if (unlikely(!atomic_load_explicit(&sr_has_started, memory_order_relaxed)))
        sr_start_up();
}

#endif
