/* Step 1: each PC becomes its chain of inlined functions, and tail-called frames come back. */
#ifndef STACKREEL_ANALYZER_STACKS_EXPAND_H
#define STACKREEL_ANALYZER_STACKS_EXPAND_H

#include "analyzer/stacks/resolver.h"
#include "analyzer/stacks/sites.h"

/* Zero it and set `sites.binaries.paths`. The arrays are those of the latest stack. */
struct expander {
    struct sites sites;
    REEL_ARRAY(struct binary *) binaries; /* one for each raw frame; NULL for generated code */
    REEL_ARRAY(struct binary *) distinct;
    REEL_ARRAY(struct frame) frames;
    unsigned losses;
};

/* The span lasts until the next call. */
struct frame_span step_expand(struct expander *expander, const struct stack_request *request,
                              struct rule_matcher *matcher);
void expander_deinit(struct expander *expander);

#endif
