#include "analyzer/stacks/steps.h"

/* Whether two frames are one call in the source: a function and its split-off part, or a thunk and
 * its target. A part below a part, or a thunk below a thunk, is real recursion. */
static bool is_one_call(const struct frame *inner, const struct frame *outer)
{
    if (inner->location->function != outer->location->function)
        return false;
    if (outer->flags & FRAME_THUNK)
        return (inner->flags & (FRAME_THUNK | FRAME_INLINED)) != FRAME_THUNK;
    return (inner->flags & FRAME_PART) &&
           ((inner->flags & FRAME_INLINED) ||
            (outer->flags & (FRAME_PART | FRAME_INLINED)) != FRAME_PART);
}

/* The line is the inner frame's; how the function was called is the outer one's. */
static void join(struct frame *inner, const struct frame *outer)
{
    const unsigned inherited = FRAME_INLINED | FRAME_PART | FRAME_THUNK;
    inner->flags = (uint16_t)((inner->flags & ~inherited) | (outer->flags & inherited));
}

void step_fix_up(struct frame_span *stack, struct rule_matcher *matcher)
{
    size_t kept = 0;
    struct frame callee;
    uint16_t lost = 0; /* a dropped frame's FRAME_LOST_CALLEE passes to the next frame kept */
    for (size_t i = 0; i < stack->count; i++) {
        struct frame frame = stack->frames[i];
        unsigned actions = frame.flags & FRAME_RECORDER
                               ? RULE_DROP
                               : rule_matcher_actions(matcher, &frame, i > 0 ? &callee : NULL);
        callee = frame;
        if (actions & RULE_DROP) {
            lost |= frame.flags & FRAME_LOST_CALLEE;
        } else if (kept > 0 && is_one_call(&stack->frames[kept - 1], &frame)) {
            join(&stack->frames[kept - 1], &frame);
        } else {
            frame.flags |= lost;
            lost = 0;
            stack->frames[kept++] = frame;
        }
        if (actions & RULE_ROOT) {
            stack->ending = REEL_ENDING_ROOT;
            break;
        }
    }
    stack->count = kept;
}

static void remove_leaves(struct frame_span *stack, size_t count)
{
    stack->frames += count;
    stack->count -= count;
}

unsigned step_skip(struct frame_span *stack, uint32_t skip)
{
    unsigned losses = 0;
    for (size_t i = 0; skip > 0 && i <= skip && i < stack->count; i++) {
        if (i < skip && (stack->frames[i].flags & FRAME_NO_INLINE_DATA))
            losses |= 1u << STACK_LOSS_SKIP_WITHOUT_INLINES;
        if (stack->frames[i].flags & FRAME_LOST_CALLEE)
            losses |= 1u << STACK_LOSS_SKIP_OVER_TAIL_CALL;
    }
    remove_leaves(stack, skip < stack->count ? skip : stack->count);
    return losses;
}

void step_prune(struct frame_span *stack, struct rule_matcher *matcher)
{
    const struct frame *frames = stack->frames;
    size_t run = 0;
    while (run < stack->count &&
           (rule_matcher_actions(matcher, &frames[run], run > 0 ? &frames[run - 1] : NULL) &
            RULE_PRUNE))
        run++;
    if (run == stack->count)
        return;
    for (size_t i = 0; i < run; i++)
        rule_matcher_note_pruned(matcher, &frames[i], i > 0 ? &frames[i - 1] : NULL);
    remove_leaves(stack, run);
}
