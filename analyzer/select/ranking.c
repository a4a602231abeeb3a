/* A selection's functions and stack endings, the heaviest first. */
#include <string.h>

#include "analyzer/profile/function_sums.h"
#include "analyzer/select/selection.h"
#include "common/memory.h"

static int compare_sizes(int64_t a, int64_t b)
{
    uint64_t left = a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
    uint64_t right = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    return (left < right) - (left > right);
}

static int heaviest_first(const void *left, const void *right, void *is_by_total)
{
    const struct function_cost *a = left, *b = right;
    int by_self = compare_sizes(a->self, b->self), by_total = compare_sizes(a->total, b->total);
    int order = *(bool *)is_by_total ? 2 * by_total + by_self : 2 * by_self + by_total;
    return order ? order : strcmp(a->name, b->name);
}

bool profile_rank(const struct profile *profile, const struct kind *kind,
                  const struct filter *filter, bool by_total, struct ranking *ranking,
                  struct reel_error *error)
{
    struct selection selection = {0};
    bool ok = profile_select(profile, kind, filter, BY_STACK, &selection, error);
    const struct tally *tally = &selection.tally;
    struct amount whole = tally_sum(tally);
    const struct tally_row *rows = tally->rows.items;
    *ranking = (struct ranking){!tally->rows.count, whole.samples, .value = whole.value};
    for (size_t i = 0; i < tally->rows.count; i++)
        if (profile->stacks.items[rows[i].key.stack].depth == 0)
            ranking->stackless_value =
                saturating_add(ranking->stackless_value, rows[i].amount.value);

    struct function_sum *sums = sum_functions(profile, tally);
    array_reserve(&ranking->functions, profile->functions.count);
    for (size_t i = 0; i < profile->functions.count; i++)
        if (sums[i].last_row)
            array_push(&ranking->functions, (struct function_cost){profile->functions.items[i],
                                                                   sums[i].self, sums[i].total});
    qsort_r(ranking->functions.items, ranking->functions.count, sizeof(struct function_cost),
            heaviest_first, &by_total);
    free(sums);
    tally_deinit(&selection.tally);
    return ok;
}

bool profile_endings(const struct profile *profile, struct ending_shares *shares,
                     struct reel_error *error)
{
    const struct kind *cpu = profile_builtin(profile, BUILTIN_CPU);
    *shares = (struct ending_shares){0};
    if (cpu)
        profile->store->type->sum_endings(profile, cpu, shares);
    return store_check(profile->store, error);
}
