/* Tells waits for locks from idle ones by the function that waited. The recorder cannot, where both
 * are the same futex call. */
#ifndef STACKREEL_ANALYZER_STACKS_WAIT_KINDS_H
#define STACKREEL_ANALYZER_STACKS_WAIT_KINDS_H

#include "analyzer/kinds.h"
#include "analyzer/stacks/frame.h"

/* `mutex` or `block`, for a stack that is not yet pruned; NULL if its functions do not say. */
const struct kind *wait_kind_of(const struct frame_span *stack);

#endif
