#include "analyzer/stacks/steps.h"

#include "analyzer/stacks/resolver.h"

/* A part that is called by another part of the same function is real recursion. */
static bool is_part_of(const struct frame *part, const struct frame *caller)
{
    return (part->flags & FRAME_PART) &&
           part->location->function_id == caller->location->function_id &&
           part->location->module == caller->location->module &&
           ((part->flags & FRAME_INLINED) ||
            (caller->flags & (FRAME_PART | FRAME_INLINED)) != FRAME_PART);
}

/* The line is the part's; whether the function was inlined or is a part itself is the caller's. */
static void join(struct frame *part, const struct frame *caller)
{
    const unsigned inherited = FRAME_INLINED | FRAME_PART;
    part->flags = (uint8_t)((part->flags & ~inherited) | (caller->flags & inherited));
}

void step_fix_up(struct frame_span *stack, struct judge *judge)
{
    size_t kept = 0;
    struct frame callee;
    uint8_t lost = 0; /* a gap below a dropped frame is a gap below the next one */
    for (size_t i = 0; i < stack->count; i++) {
        struct frame frame = stack->frames[i];
        unsigned actions = frame.flags & FRAME_RECORDER
                               ? RULE_DROP
                               : judge_frame(judge, &frame, i > 0 ? &callee : NULL);
        callee = frame;
        if (actions & RULE_DROP) {
            lost |= frame.flags & FRAME_LOST_CALLEE;
        } else if (kept > 0 && is_part_of(&stack->frames[kept - 1], &frame)) {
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

void step_prune(struct frame_span *stack, struct judge *judge)
{
    const struct frame *frames = stack->frames;
    size_t run = 0;
    while (run < stack->count &&
           (judge_frame(judge, &frames[run], run > 0 ? &frames[run - 1] : NULL) & RULE_PRUNE))
        run++;
    if (run < stack->count)
        remove_leaves(stack, run);
}
