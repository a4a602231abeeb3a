/* Interns locations, so that the steps compare and merge frames by number. */
#ifndef STACKREEL_ANALYZER_STACKS_LOCATIONS_H
#define STACKREEL_ANALYZER_STACKS_LOCATIONS_H

#include "analyzer/stacks/frame.h"
#include "common/interner.h"

/* A zeroed one is empty. */
struct locations {
    REEL_ARRAY(struct location *) list; /* by id */
    struct interner keys;               /* gives their ids */
    struct reel_table functions;        /* by name; owns them */
};

/* The strings of `source`, and its module's name, must be interned. */
struct frame locations_frame(struct locations *locations, const struct source_frame *source);
struct function_home locations_home(const struct locations *locations,
                                    const struct location *location);
void locations_deinit(struct locations *locations);

#endif
