/* Step 1: each run of raw frames goes to the expander of its origin. */
#ifndef STACKREEL_ANALYZER_STACKS_EXPAND_H
#define STACKREEL_ANALYZER_STACKS_EXPAND_H

#include "analyzer/stacks/origins/origin.h"

struct expander {
    struct expansion shared;
    void **states; /* one for each origin */
};

/* It must not move afterwards. */
void expander_init(struct expander *expander, const struct search_paths *paths);
void expander_deinit(struct expander *expander);

/* The span lasts until the next call. */
struct frame_span step_expand(struct expander *expander, const struct stack_request *request,
                              struct rule_matcher *matcher);

#endif
