/* Steps 2 to 4. Each is a function of the frames and the rules alone. */
#ifndef STACKREEL_ANALYZER_STACKS_STEPS_H
#define STACKREEL_ANALYZER_STACKS_STEPS_H

#include "analyzer/stacks/rule_matcher.h"

/* Removes artifacts and the recorder's frames, joins split functions, and cuts at a root. */
void step_fix_up(struct frame_span *stack, struct rule_matcher *matcher);

/* Returns a stack_loss bit for each reason why the count may have gone wrong. */
unsigned step_skip(struct frame_span *stack, uint32_t skip);

/* Removes the unbroken run of prunable frames at the leaf, unless that is the whole stack. */
void step_prune(struct frame_span *stack, struct rule_matcher *matcher);

#endif
