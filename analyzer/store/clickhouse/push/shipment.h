/* The state of one log that is being shipped.
 *
 * Its events go through a store_writer as any log's do, but a writer keeps all that it has seen. So
 * each one serves for a short *piece* of the log. Rows that can no longer change are *settled*, and
 * sent once. The others, of what is still live, waiting or running, are sent with each commit, in
 * batches that no later commit lists. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_SHIPMENT_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_SHIPMENT_H

#include "analyzer/input/contexts.h"
#include "analyzer/input/raw_stacks.h"
#include "analyzer/store/clickhouse/push/open_blocks.h"
#include "format/read/tail.h"

struct piece {
    struct store_writer *writer; /* NULL between pieces */
    struct reel_summary summary; /* for `contexts`: only the marks */
    struct contexts contexts;
    struct interner span_names;
    size_t records;
};

/* What a commit's checkpoint has, beside the open blocks and processes. */
struct log_progress {
    uint64_t next_block;     /* of the log; all before it have been taken in */
    int64_t waits_until_ns;  /* open waits of processes that had ended by then are settled */
    int64_t waits_from_ns;   /* the parts of waits before this are settled; 0 if none is */
    int64_t latest_heap_ns;  /* of any allocation or free */
    int64_t latest_ns;       /* of any event */
    int64_t cpu_ns;          /* in all samples */
    struct window gap;       /* the last that the ring overwrote unread; zeroed if there is none */
    int64_t bytes_to_caught; /* to read until all that the ring carries has been seen, or 0 */
};

struct shipment {
    const char *path;
    struct upload *upload; /* its commit has what is settled, and is zeroed at first */
    struct reel_tail *tail;
    const struct reel_summary *log;
    struct commit earlier; /* the server's; may be zeroed */

    struct log_progress progress;
    struct open_processes processes;
    struct open_blocks heap, mappings;
    struct accounts accounts;
    REEL_ARRAY(struct reel_mark) marks; /* by time */

    struct piece piece;
    struct raw_stacks raw_stacks;
    size_t marks_seen;         /* of the tail's */
    bool is_skipping;          /* what an earlier pusher has committed */
    bool was_overrun;          /* since the last block */
    int64_t heap_known_to_ns;  /* blocks that were freed by then are settled, if they are carried */
    struct reel_event carried; /* its free may come next; its kind is NULL if there is none */
    uint64_t counted_bytes;    /* of the log */
    uint64_t late_changes;     /* of the levels, that have been counted */
    uint64_t open_events;      /* in the last commit */
    uint64_t next_interim_id;  /* for the batches of one commit alone, so that runs stay whole */
};

/* In piece.c. */

/* Begins one if there is none, and declares the kinds that it lacks. */
void piece_prepare(struct shipment *shipment);
void piece_end(struct shipment *shipment);
void shipment_count_loss(struct shipment *shipment, const struct reel_loss *loss);

/* In intake.c. */

enum reel_tail_state shipment_read(struct shipment *shipment, struct reel_error *error);

/* Takes in the open waits, so far, of the processes that end within the window. */
bool shipment_take_open_waits(struct shipment *shipment, struct window ends,
                              struct reel_error *error);

/* In checkpoint.c. Failures are left in the upload's store. */

bool shipment_commit(struct shipment *shipment, enum recording_state state,
                     struct reel_error *error);
void shipment_resume(struct shipment *shipment, const struct commit *commit);

#endif
