#include "analyzer/profile/function_sums.h"

#include "common/memory.h"

struct function_sum *sum_functions(const struct profile *profile, const struct tally *tally)
{
    struct function_sum *sums = must_alloc(profile->functions.count, sizeof *sums);
    for (size_t row = 0; row < tally->rows.count; row++) {
        const struct profile_stack *stack =
            &profile->stacks.items[tally->rows.items[row].key.stack];
        int64_t value = tally->rows.items[row].amount.value;
        for (uint32_t position = 0; position < stack->depth; position++) {
            struct function_sum *sum = &sums[profile_function_at(profile, stack, position)];
            if (position == 0)
                sum->self = saturating_add(sum->self, value);
            if (sum->last_row != row + 1)
                sum->total = saturating_add(sum->total, value);
            sum->last_row = row + 1;
        }
    }
    return sums;
}
