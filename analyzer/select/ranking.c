/* A selection's functions, the heaviest first. */
#include <stdlib.h>
#include <string.h>

#include "analyzer/profile/quality.h"

static int compare_sizes(int64_t a, int64_t b)
{
    uint64_t left = a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
    uint64_t right = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    return REEL_COMPARE(right, left);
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
                  warn_function *warn, struct reel_error *error)
{
    struct selection selection = {kind, .filter = *filter};
    bool ok = profile_select(profile, &selection, error);
    const struct tally *tally = &selection.tally;
    if (ok)
        question_warn(profile, &(struct question){{kind}, *filter, .tally = tally}, warn);
    struct amount whole = tally_sum(tally);
    const struct tally_row *rows = tally->rows.items;
    *ranking = (struct ranking){!tally->rows.count, whole.samples, whole.value,
                                .functions = sum_functions(profile, tally)};
    for (size_t i = 0; i < tally->rows.count; i++)
        if (profile->stacks.items[rows[i].key.stack].depth == 0)
            ranking->stackless_value =
                saturating_add(ranking->stackless_value, rows[i].amount.value);
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (!ranking->functions[i].name)
            continue;
        ranking->functions[i].name = profile->function_labels[i];
        ranking->functions[ranking->function_count++] = ranking->functions[i];
    }
    qsort_r(ranking->functions, ranking->function_count, sizeof *ranking->functions, heaviest_first,
            &by_total);
    tally_deinit(&selection.tally);
    return ok;
}
