/* The handlers that the kernel is given: one for each saved action. Each jumps to `sr_relay_body`
 * with its own index. */
#ifndef STACKREEL_RECORDER_HOST_RELAY_ENTRIES_H
#define STACKREEL_RECORDER_HOST_RELAY_ENTRIES_H

#include "recorder/host/saved_actions.h"

extern sr_handler *const sr_relay_entries[SR_SAVED_ACTIONS] __attribute__((visibility("hidden")));

extern void (*_Atomic sr_relay_body)(int number, siginfo_t *info, void *context, unsigned index)
    __attribute__((visibility("hidden")));

/* SR_SAVED_ACTIONS for a handler that is none of them. */
unsigned sr_relay_entry_index(sr_handler *handler);

#endif
