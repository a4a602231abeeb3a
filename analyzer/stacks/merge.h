/* Step 5: equal sequences of locations with the same ending are one stack. */
#ifndef STACKREEL_ANALYZER_STACKS_MERGE_H
#define STACKREEL_ANALYZER_STACKS_MERGE_H

#include "analyzer/stacks/frame.h"
#include "common/table.h"

/* A zeroed set is empty. */
struct stack_set {
    REEL_ARRAY(struct logical_stack *) list; /* by id */
    struct reel_table by_content;
};

const struct logical_stack *step_merge(struct stack_set *set, const struct frame_span *stack);
void stack_set_deinit(struct stack_set *set);

#endif
