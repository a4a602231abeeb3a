/* A selection's functions, the heaviest first. */
#include <stdlib.h>
#include <string.h>

#include "analyzer/profile/filter.h"
#include "analyzer/profile/quality.h"
#include "common/memory.h"

static int heaviest_first(const void *left, const void *right, void *is_by_total)
{
    const struct function_cost *a = left, *b = right;
    int by_self = compare_sizes(a->self, b->self), by_total = compare_sizes(a->total, b->total);
    int order = *(bool *)is_by_total ? 2 * by_total + by_self : 2 * by_self + by_total;
    return order ? order : strcmp(a->name, b->name);
}

static int heaviest_activity_first(const void *left, const void *right)
{
    const struct activity_cost *a = left, *b = right;
    int order =
        compare_sizes(a->value, b->value) ?: REEL_COMPARE(a->activity.state, b->activity.state);
    return order ?: strcmp(a->activity.reason ?: "", b->activity.reason ?: "");
}

static void add_activity(struct ranking *ranking, const struct activity *activity, int64_t value)
{
    for (size_t i = 0; i < ranking->activities.count; i++) {
        struct activity_cost *cost = &ranking->activities.items[i];
        if (cost->activity.state == activity->state &&
            strcmp(cost->activity.reason ?: "", activity->reason ?: "") == 0) {
            cost->value = saturating_add(cost->value, value);
            return;
        }
    }
    array_push(&ranking->activities, (struct activity_cost){*activity, value});
}

/* The selection has idle time too, so that one pass also tells how much the filter leaves out. */
static void sum_activities(const struct profile *profile, const struct filter *filter,
                           struct tally *tally, struct ranking *ranking)
{
    struct tally kept = {0};
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct tally_row *row = &tally->rows.items[i];
        const struct activity *activity = &profile->activities.items[row->key.activity];
        if (activity->is_idle)
            ranking->idle_value = saturating_add(ranking->idle_value, row->amount.value);
        if (filter_accepts_activity(filter, activity)) {
            add_activity(ranking, activity, row->amount.value);
            tally_add(&kept, (struct tally_key){.stack = row->key.stack}, &row->amount);
        }
    }
    reel_array_sort(&ranking->activities, heaviest_activity_first);
    tally_deinit(tally);
    *tally = kept;
}

static void add_callers(const struct profile *profile, const struct filter *filter,
                        const struct tally *callers, struct function_cost *costs)
{
    for (size_t i = 0; i < callers->rows.count; i++) {
        const struct tally_row *row = &callers->rows.items[i];
        uint32_t id = profile->locations.items[row->key.stack].function;
        if (filter_accepts_activity(filter, &profile->activities.items[row->key.activity])) {
            costs[id].name = profile->functions.items[id];
            costs[id].total = saturating_add(costs[id].total, row->amount.value);
        }
    }
}

void ranking_deinit(struct ranking *ranking)
{
    free(ranking->functions);
    free(ranking->activities.items);
}

bool profile_rank(const struct profile *profile, const struct kind *kind,
                  const struct filter *filter, bool by_total, struct ranking *ranking,
                  warn_function *warn, struct reel_error *error)
{
    struct selection selection = {kind, *filter, .by_labels = kind_has_states(kind),
                                  .is_brief = true};
    if (filter->idle == IDLE_WITHOUT)
        selection.filter.idle = IDLE_WITH;
    bool ok = profile_select(profile, &selection, error);
    *ranking = (struct ranking){0};
    if (ok && kind_has_states(kind))
        sum_activities(profile, filter, &selection.tally, ranking);
    const struct tally *tally = &selection.tally;
    if (ok)
        question_warn(profile, &(struct question){{kind}, *filter, .tally = tally}, warn);
    struct amount whole = tally_sum(tally);
    const struct tally_row *rows = tally->rows.items;
    ranking->is_empty = !tally->rows.count;
    ranking->samples = whole.samples;
    ranking->value = whole.value;
    ranking->functions = sum_functions(profile, tally);
    add_callers(profile, filter, &selection.callers, ranking->functions);
    tally_deinit(&selection.callers);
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
