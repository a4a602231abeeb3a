/* The sink that every input feeds: recordings, their kinds, records and losses. It fills a database
 * as it goes. The first failure sticks: later calls do nothing, and store_check reports it. Every
 * function copies what it is given. */
#ifndef STACKREEL_ANALYZER_STORE_STORE_H
#define STACKREEL_ANALYZER_STORE_STORE_H

#include <sqlite3.h>

#include "analyzer/kinds.h"
#include "analyzer/stacks/resolver.h"
#include "analyzer/store/events.h"
#include "common/error.h"
#include "format/model.h"

struct store;

/* `database` is empty, and `name` is what messages call it. Stacks come from `resolver`. */
struct store *store_create(sqlite3 *database, const char *name, const struct resolver *resolver);
void store_destroy(struct store *store);
bool store_check(struct store *store, struct reel_error *error); /* `error` may be NULL */

/* Writes stacks, totals and indexes, and commits. */
bool store_finish(struct store *store, struct reel_error *error);

/* What is unknown is NULL or 0. */
struct recording {
    const char *source; /* the input's path */
    const char *format; /* "log", "pprof", "go-heap", "gperftools-cpu" and so on */
    const char *host;
    const char *command;
    int64_t start_unix_ns;
    int64_t duration_ns;
    const struct reel_summary *log; /* NULL for an import */
};

/* All later calls belong to this recording, until the next one begins. */
void store_begin_recording(struct store *store, const struct recording *recording);

/* Declares a kind in the current recording and returns its id. An import may give "inuse" and
 * "peak" directly. */
uint32_t store_kind(struct store *store, const struct kind *kind);

/* Adds to a counter of the current recording. `meaning` is one sentence for users, or NULL. */
void store_loss(struct store *store, const char *reason, uint64_t count, const char *meaning);

/* One record of an import, already weighted. It has no time. */
struct record {
    uint32_t kind;
    struct resolution resolved; /* its losses are counted */
    int64_t samples;            /* how many were recorded; 1 if the source does not say */
    double count;
    int64_t value;
    int64_t raw_value; /* what one measured; for heap kinds a block's size, or 0 if unknown */
    const struct reel_label *labels;
    uint32_t label_count;
};

void store_add_record(struct store *store, const struct record *record);

/* The rest serves logs, whose events have a thread and a time. */

uint32_t store_process(struct store *store, const struct reel_process *process); /* its id */
void store_phase(struct store *store, const char *name, struct window window);
uint32_t store_labels(struct store *store, const struct reel_label *labels, uint32_t count);
void store_stack_losses(struct store *store, unsigned losses, uint64_t count);

struct context {
    uint32_t kind;
    uint32_t label_set;
    uint32_t process;
    const struct reel_thread *thread; /* NULL in an import */
    const char *phase;
    uint32_t flags; /* of reel_event */
};

/* Adds a row and returns its id, which counts from 1 through all recordings. */
uint32_t store_context(struct store *store, const struct context *context);

/* An event's row and its part in the totals are separate steps: an allocation has one row and is in
 * up to three kinds. */
void store_event(struct store *store, const struct event_row *event, int64_t last_ns);
void store_total(struct store *store, uint32_t kind, uint32_t label_set,
                 const struct event_row *event);

/* A hint that store_total will soon be called for this stack. */
void store_prefetch(const struct store *store, uint32_t stack);

/* Notes when the heap was largest, and visits the stored allocations that were live then. */
void store_peak(struct store *store, int64_t time_ns, const struct event_scan *scan);

static inline uint32_t store_stack_id(const struct logical_stack *stack)
{
    return stack->id + 1;
}

#endif
