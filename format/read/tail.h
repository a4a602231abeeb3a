/* Reads a log while it is being written, a block at a time, and gives each event once. It starts at
 * the oldest that the ring holds. Its memory does not grow with events, threads or processes:
 * definitions that are out of use are freed. It does keep all marks, and the names of running
 * processes' generated code. */
#ifndef STACKREEL_FORMAT_READ_TAIL_H
#define STACKREEL_FORMAT_READ_TAIL_H

#include "format/read/reader.h"

/* A process's last records come within this time of its end. */
#define REEL_TAIL_GRACE_NS INT64_C(2000000000)

struct reel_tail;

/* The three calls get the context of `events`, and any may be NULL. */
struct reel_tail_visitor {
    /* As from a reader, but a wait comes only when it or its process has ended. */
    struct reel_visitor events;
    /* The summary now has what the next block adds, and that block's events follow. */
    void (*begin_block)(void *context);
    /* Definitions other than kinds are about to be freed, unless they are held (reel_hold). */
    void (*forget_definitions)(void *context);
    /* The writer has overrun the tail. No block given so far will get a free. Those that are still
     * live come again, as for a reader that opens the log now. */
    void (*forget_blocks)(void *context);
};

enum reel_tail_state {
    REEL_TAIL_FAILED,
    REEL_TAIL_READ,     /* a block; there may be more */
    REEL_TAIL_IDLE,     /* nothing is new; ask again in some milliseconds */
    REEL_TAIL_ENDED,    /* the log is finished, or its writer is gone. All has been given */
    REEL_TAIL_REPLACED, /* its path now has another log */
};

/* Fails with ENOENT if there is no such file yet, or it is empty. `path` must outlive the tail. */
struct reel_tail *reel_tail_open(const char *path, struct reel_error *error);
void reel_tail_close(struct reel_tail *tail);

/* Never waits. After one of the last two states, only close it. */
enum reel_tail_state reel_tail_read(struct reel_tail *tail, const struct reel_tail_visitor *visitor,
                                    struct reel_error *error);

/* Gives the waits that are still open, with their time so far. Each will come again. */
bool reel_tail_peek_open_waits(struct reel_tail *tail, const struct reel_visitor *visitor,
                               struct reel_error *error);

/* Of all that has been read; but its processes, usages and titles are the last block's, and last
 * until the next. `complete_from_ns` is where the tail began, and it has no host before that. What
 * the ring overwrote unread since is the loss "follow_missed_ns". */
const struct reel_summary *reel_tail_summary(const struct reel_tail *tail);

/* The number of the log's next block. Every tail of a log counts alike. */
uint64_t reel_tail_position(const struct reel_tail *tail);

bool reel_tail_has_writer(const struct reel_tail *tail);

/* The parts of waits before this time are to be left out: they were given before an overrun, or lie
 * in what was missed. 0 if nothing was. */
int64_t reel_tail_unbroken_from(const struct reel_tail *tail);

/* Whether generated code got names after some of it had been given, so that a reader may name those
 * frames differently. */
bool reel_tail_has_late_names(const struct reel_tail *tail);

#endif
