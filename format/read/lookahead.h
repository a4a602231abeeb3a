/* Runs some records ahead of the decoder and prefetches the stacks that it will touch. With very
 * many stacks, decoding one has three cache misses in a row: its base, its table entry and itself.
 * Private to format/. It changes nothing, so a wrong guess costs only time. */
#ifndef STACKREEL_FORMAT_READ_LOOKAHEAD_H
#define STACKREEL_FORMAT_READ_LOOKAHEAD_H

#include "format/read/decoder.h"

enum {
    REEL_LOOKAHEAD_STAGE = 8, /* records between two of those fetches */
    REEL_LOOKAHEAD_RING = 4 * REEL_LOOKAHEAD_STAGE,
};

/* Starts zeroed, but for `records`. */
struct reel_lookahead {
    struct cursor records;
    size_t position;
    struct reel_coming_stack {
        const struct reel_stack *base;
        struct cursor fields; /* empty unless the record defines a stack */
        uint64_t hash;
    } ring[REEL_LOOKAHEAD_RING];
};

/* Call before each record is decoded. */
void reel_lookahead_step(struct reel_lookahead *lookahead, const struct reel_decoder *decoder);

#endif
