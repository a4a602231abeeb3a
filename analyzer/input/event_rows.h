/* How a log's event becomes rows, whether the log is read whole or followed. */
#ifndef STACKREEL_ANALYZER_INPUT_EVENT_ROWS_H
#define STACKREEL_ANALYZER_INPUT_EVENT_ROWS_H

#include "analyzer/input/contexts.h"

/* Lacks only its context. */
static inline struct event_row event_row_of(const struct reel_event *event,
                                            struct reel_weight weight, uint32_t stack_id,
                                            struct store_writer *store)
{
    return (struct event_row){
        .stack = stack_id,
        .time_ns = event->time_ns,
        .raw_value = event->value,
        .end_ns = NO_TIME,
        .value = weight.value,
        .count = weight.count,
        .samples = 1,
        .stretch = event->stretch ? span_writer_refer(store_spans(store), event->stretch) : 0,
    };
}

/* Whether its row waits for its free. */
static inline bool event_is_block(const struct reel_event *event)
{
    return event->kind->sampling == REEL_SAMPLING_MAPPING ||
           (event->kind->sampling == REEL_SAMPLING_HEAP && event->value >= 0);
}

/* The total of mappings is what is left of them. */
static inline bool event_is_in_totals(const struct reel_event *event)
{
    return event->kind->sampling != REEL_SAMPLING_MAPPING && !(event->flags & REEL_EVENT_CARRIED);
}

/* A wait, or wall time, becomes one row for each phase that it touches. Adds them to the totals. */
void store_duration(struct contexts *contexts, const struct reel_event *event, bool is_idle,
                    const struct event_row *whole);

#endif
