/* Step 1: each run of raw frames goes to the expander of its origin. */
#ifndef STACKREEL_ANALYZER_STACKS_EXPAND_H
#define STACKREEL_ANALYZER_STACKS_EXPAND_H

#include "analyzer/stacks/origins/origin.h"

/* It must not move afterwards. */
void expansion_init(struct expansion *expansion, const struct search_paths *paths);
void expansion_deinit(struct expansion *expansion);

/* The span lasts until the next call. */
struct frame_span step_expand(struct expansion *expansion, const struct stack_request *request,
                              struct rule_matcher *matcher);

#endif
