/* Step 5: equal sequences of locations with the same ending are one stack. */
#include "analyzer/stacks/steps.h"

#include "common/memory.h"

static uint64_t hash_of(const struct frame_span *stack)
{
    uint64_t hash = stack->ending + 1u;
    for (size_t i = 0; i < stack->count; i++)
        hash = ((hash << 23 | hash >> 41) ^ stack->frames[i].location->id) * 0x9e3779b97f4a7c15u;
    return reel_hash_word(hash);
}

static bool is_equal(const struct logical_stack *known, const struct frame_span *stack)
{
    if (known->depth != stack->count || known->ending != stack->ending)
        return false;
    for (size_t i = 0; i < stack->count; i++)
        if (known->frames[i].location != stack->frames[i].location->id)
            return false;
    return true;
}

static struct logical_stack *find_or_add(struct stack_set *set, const struct frame_span *stack)
{
    uint64_t hash = hash_of(stack);
    struct reel_probe probe = reel_table_probe(&set->by_content, hash);
    for (uintptr_t item; (item = reel_table_next(&set->by_content, &probe));)
        if (is_equal((const struct logical_stack *)item, stack))
            return (struct logical_stack *)item;
    struct logical_stack *added =
        must_alloc(1, sizeof *added + stack->count * sizeof *added->frames);
    added->id = (uint32_t)set->list.count;
    added->depth = (uint32_t)stack->count;
    added->ending = stack->ending;
    for (size_t i = 0; i < stack->count; i++)
        added->frames[i].location = stack->frames[i].location->id & INT32_MAX;
    array_push(&set->list, added);
    table_add(&set->by_content, hash, added);
    return added;
}

const struct logical_stack *step_merge(struct stack_set *set, const struct frame_span *stack)
{
    struct logical_stack *merged = find_or_add(set, stack);
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].flags & FRAME_INLINED)
            merged->frames[i].inlined = 1;
    return merged;
}

void stack_set_deinit(struct stack_set *set)
{
    free(set->list.items);
    reel_table_deinit_items(&set->by_content);
}
