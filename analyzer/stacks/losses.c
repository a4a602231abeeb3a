#include "analyzer/stacks/losses.h"

#include <string.h>

static const struct {
    const char *reason, *meaning;
} loss_texts[STACK_LOSS_COUNT] = {
    {"skip_without_inline_data", "The skip was applied to code without debug information, so it "
                                 "removed too many frames if any were inlined there."},
    {"skip_over_lost_tail_call", "The skip was applied across a tail call that could not be "
                                 "restored, so it may have removed too many frames."},
    {"binary_missing", "The stack runs through a binary that was not found, so those frames are "
                       "offsets."},
    {"binary_rebuilt", "The stack runs through a binary that has been rebuilt since the recording, "
                       "so those frames are offsets."},
};

const char *stack_loss_reason(enum stack_loss loss)
{
    return loss_texts[loss].reason;
}

const char *stack_loss_meaning(const char *reason)
{
    for (size_t i = 0; i < STACK_LOSS_COUNT; i++)
        if (strcmp(reason, loss_texts[i].reason) == 0)
            return loss_texts[i].meaning;
    return NULL;
}
