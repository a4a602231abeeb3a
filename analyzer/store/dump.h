/* One recording as a store gives it back whole, so that it can be written to another. What its
 * `struct recording` has is left out. Ids of stacks, label sets and activities are the profile's.
 * The store checks every reference before it passes it on. */
#ifndef STACKREEL_ANALYZER_STORE_DUMP_H
#define STACKREEL_ANALYZER_STORE_DUMP_H

#include "analyzer/profile/event.h"

struct dumped_context {
    size_t kind;                      /* indexes the recording's kinds */
    const struct reel_thread *thread; /* NULL in an import; it has no labels */
    const char *phase;
    uint32_t label_set, activity;
    uint32_t flags; /* of reel_event */
};

/* The calls come in this order. Processes' serials and events' contexts count from 0, in the order
 * in which they were given. An event's stretch is a serial. Processes last until the dump ends. */
struct dump_visitor {
    void (*process)(void *argument, const struct reel_process *process);
    void (*title)(void *argument, const struct reel_process *process, const char *text,
                  struct window window);
    void (*usage)(void *argument, const struct reel_usage *usage);
    void (*context)(void *argument, const struct dumped_context *context);
    bool (*event)(void *argument, const struct event_row *event); /* false to skip the rest */
    void (*end_events)(void *argument);
    /* And stalls. They make the same spans as the recorded ones did, but have other times. Equal
     * names are one pointer, and so are equal threads. */
    void (*stretch)(void *argument, const struct reel_stretch *stretch);
    void *argument;
};

#endif
