/* What every input feeds: recordings, their kinds, events and losses. It gives them their ids, sums
 * them, and hands them to a store as they come. Every function copies what it is given. */
#ifndef STACKREEL_ANALYZER_STORE_WRITER_H
#define STACKREEL_ANALYZER_STORE_WRITER_H

#include "analyzer/store/span_writer.h"

/* `store` is empty, and stays open. */
struct store_writer *store_writer_create(struct store *store);
void store_writer_destroy(struct store_writer *writer);
bool store_writer_check(const struct store_writer *writer, struct reel_error *error);

/* Adds the resolver's stacks, and commits. */
void store_writer_finish(struct store_writer *writer, const struct resolver *resolver);

/* Gives these to all later recordings. They must outlive the writer. */
void store_name_recordings(struct store_writer *writer, const struct recording_names *names);

/* All later calls belong to this recording, until the next one begins. */
void store_begin_recording(struct store_writer *writer, const struct recording *recording);

/* The next recording, and finishing, do this too. Some stores commit the recording then. */
void store_end_recording(struct store_writer *writer);

/* Whether the store had the current recording before. Nothing more need be given then. */
bool store_has_recording(const struct store_writer *writer);

/* Declares a kind in the current recording and returns its id. An import may give "inuse" and
 * "peak" directly. A kind that yields is renamed if any input has another of its name. */
uint32_t store_kind(struct store_writer *writer, const struct kind *kind);

/* Adds to a counter of the current recording. `meaning` is one sentence for users, or NULL for the
 * one that reel_loss_meaning gives. */
void store_loss(struct store_writer *writer, const struct reel_loss *loss, const char *meaning);

/* Whether the writer finds such losses itself, so that they are not to be copied. */
bool store_counts_loss(const char *reason);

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

void store_add_record(struct store_writer *writer, const struct record *record);

/* The rest serves logs, whose events have a thread and a time. */

uint32_t store_process(struct store_writer *writer,
                       const struct reel_process *process); /* its id */
void store_title(struct store_writer *writer, uint32_t process, const char *text,
                 struct window window);
void store_usage(struct store_writer *writer, uint32_t process, const struct reel_usage *usage);
void store_coverage(struct store_writer *writer, const struct coverage *coverage);
void store_phase(struct store_writer *writer, const char *name, struct window window);
uint32_t store_labels(struct store_writer *writer, const struct reel_label *labels, uint32_t count);
void store_stack_losses(struct store_writer *writer, unsigned losses, uint64_t count);

/* Its id, which counts from 1. */
uint32_t store_activity(struct store_writer *writer, const struct activity *activity);

/* Takes the current recording's stretches. */
struct span_writer *store_spans(struct store_writer *writer);

/* What an event is summed under, beside its stack. */
struct total_key {
    uint32_t kind;
    uint32_t label_set;
    uint32_t activity;
};

struct context {
    struct total_key key;
    uint32_t process;
    const struct reel_thread *thread; /* NULL in an import */
    const char *phase;
    uint32_t flags; /* of reel_event */
};

/* Adds a row and returns its id, which counts from 1 through all recordings. */
uint32_t store_context(struct store_writer *writer, const struct context *context);

/* An event's row and its part in the totals are separate steps: an allocation has one row and is in
 * up to three kinds. */
void store_event(struct store_writer *writer, const struct event_row *event, int64_t last_ns);
void store_total(struct store_writer *writer, struct total_key key, const struct event_row *event);

/* A hint that store_total will soon be called for this stack. */
void store_prefetch(const struct store_writer *writer, uint32_t stack);

/* Notes when most of the blocks of `block_kind` were live, and sums those into `kind`. */
void store_peak(struct store_writer *writer, uint32_t kind, uint32_t block_kind, int64_t time_ns);

#endif
