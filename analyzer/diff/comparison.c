#include "analyzer/diff/comparison.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "analyzer/diff/builds.h"
#include "analyzer/diff/gate.h"
#include "analyzer/profile/filter.h"
#include "common/interner.h"
#include "common/memory.h"

static bool divide_by_time(struct side *side, struct reel_error *error)
{
    struct extent extent = side->selection.extent;
    side->exposure.divisor = (double)extent.duration_ns / 1e9;
    return extent.duration_ns > 0 ||
           reel_fail(error, ENODATA,
                     "%s: cannot compare per second: what is selected has no duration",
                     side->profile->path);
}

/* A kind that neither side has is a mistake in the question. */
static const struct kind *kind_on_side(const struct comparison *comparison, int which,
                                       const char *name, struct reel_error *error)
{
    const struct profile *const *profiles = comparison->options.profiles;
    const struct kind *kind = profile_kind(profiles[which], name, error);
    if (!kind && profile_kind(profiles[!which], name, &(struct reel_error){0}))
        error->code = ENODATA;
    return kind;
}

static bool divide_by_events(struct comparison *comparison, int which, struct reel_error *error)
{
    struct side *side = &comparison->sides[which];
    const char *name = comparison->options.per;
    const struct kind *kind = side->divisor_kind = kind_on_side(comparison, which, name, error);
    if (!kind) {
        struct reel_error cause = *error;
        return reel_fail(error, cause.code, "--per takes 'second' or a kind, and %s",
                         cause.message);
    }
    struct selection events = {kind, .filter = filter_for_kind(&side->selection.filter, kind)};
    bool selected = profile_select(side->profile, &events, error);
    side->exposure.divisor = tally_sum(&events.tally).count;
    static const struct tally no_frames; /* a count does not depend on them */
    side->divisor_quality = quality_assess(
        side->profile, &(struct question){{kind}, events.filter, .tally = &no_frames});
    tally_deinit(&events.tally);
    return selected && (side->exposure.divisor > 0 ||
                        reel_fail(error, ENODATA,
                                  "%s: cannot compare per %s: what is selected has no such event",
                                  side->profile->path, name));
}

/* A level is that of one moment, however long the time before it. */
static void even_out_time(struct comparison *comparison, const struct kind *kind)
{
    struct comparison_options *options = &comparison->options;
    if (!options->evens_out_time || options->per || kind_is_level(kind))
        return;
    int64_t lengths[SIDES];
    for (int side = OLD; side < SIDES; side++)
        lengths[side] =
            filter_extent(&options->filters[side], &options->profiles[side]->summary).duration_ns;
    comparison->was_evened_out = lengths[OLD] != lengths[NEW];
    if (comparison->was_evened_out)
        options->per = "second";
}

static bool select_side(struct comparison *comparison, int which, const char *kind,
                        struct reel_error *error)
{
    const struct comparison_options *options = &comparison->options;
    struct side *side = &comparison->sides[which];
    side->profile = options->profiles[which];
    side->selection = (struct selection){kind_on_side(comparison, which, kind, error),
                                         options->filters[which], .by_labels = true};
    if (!side->selection.kind)
        return false;
    even_out_time(comparison, side->selection.kind);
    filter_set_idle_apart(&side->selection.filter, side->selection.kind);
    if (!profile_select(side->profile, &side->selection, error))
        return false;
    struct selection *selection = &side->selection;
    uint64_t requests = options->requests[which];
    bool divides_level = options->per && !requests && kind_is_level(selection->kind);
    side->quality =
        quality_assess(side->profile, &(struct question){{selection->kind},
                                                         selection->filter,
                                                         &selection->tally,
                                                         .divides_level = divides_level});
    side->exposure =
        (struct exposure){requests ? (double)requests : 1, (double)side->selection.kind->period};
    if (requests || !options->per)
        return true;
    return strcmp(options->per, "second") == 0 ? divide_by_time(side, error)
                                               : divide_by_events(comparison, which, error);
}

/* The index of a function's change, which is added if it is new. */
static size_t change_of(struct comparison *comparison, struct interner *names, const char *name)
{
    uint32_t index = intern_text(names, name, NULL);
    if (index == comparison->changes.count)
        array_push(&comparison->changes, (struct change){.function = name});
    return index;
}

static void estimate_add(struct estimate *sum, struct estimate more)
{
    sum->value += more.value;
    sum->variance += more.variance;
}

static double variance_of(const struct side *side, const struct tally_row *row)
{
    if (side->profile->activities.items[row->key.activity].state != REEL_STATE_BLOCKED)
        return noise_variance(side->selection.kind, &row->amount);
    const struct notice *coarse = quality_find(&side->quality, "wall_coarse_ns");
    return noise_variance_of_sleeps(side->selection.kind, &row->amount, coarse ? coarse->count : 0);
}

static void sum_by_function(struct comparison *comparison, int which, struct interner *names)
{
    struct side *side = &comparison->sides[which];
    const struct profile *profile = side->profile;
    bool *is_shared = find_shared_builds(side, &comparison->sides[!which]);
    size_t *changes = must_alloc(profile->locations.count, sizeof *changes); /* indexes plus one */

    for (size_t row = 0; row < side->selection.tally.rows.count; row++) {
        const struct tally_row *samples = &side->selection.tally.rows.items[row];
        const struct profile_stack *stack = &profile->stacks.items[samples->key.stack];
        struct estimate estimate = {(double)samples->amount.value, variance_of(side, samples)};
        side->total += estimate.value;
        for (uint32_t i = 0; i < stack->depth; i++) {
            uint32_t id = stack->frames[i].location;
            if (!changes[id])
                changes[id] = 1 + change_of(comparison, names,
                                            comparable_name(profile, &profile->locations.items[id],
                                                            is_shared));
            struct change *change = &comparison->changes.items[changes[id] - 1];
            if (i == 0)
                estimate_add(&change->self[which], estimate);
            if (change->last_row != samples)
                estimate_add(&change->total[which], estimate);
            change->last_row = samples;
        }
    }
    side->total /= side->exposure.divisor;
    free(changes);
    free(is_shared);
}

static bool is_well_sampled(struct estimate estimate)
{
    return estimate.value > 0 && estimate.value * estimate.value >= 25 * estimate.variance;
}

static int by_size(const void *left, const void *right)
{
    return REEL_COMPARE(*(const double *)left, *(const double *)right);
}

/* The same work takes more CPU time on a machine that is busier or warmer, and then in every
 * function alike, whereas a regression is usually in a few. The median function tells which. */
static double measure_drift(const struct comparison *comparison)
{
    const struct side *sides = comparison->sides;
    if (sides[OLD].selection.kind->sampling != REEL_SAMPLING_CPU)
        return 0;
    double *shifts = must_alloc(comparison->changes.count, sizeof *shifts);
    size_t count = 0;
    for (size_t i = 0; i < comparison->changes.count; i++) {
        const struct estimate *self = comparison->changes.items[i].self;
        if (is_well_sampled(self[OLD]) && is_well_sampled(self[NEW]))
            shifts[count++] = (self[NEW].value / sides[NEW].exposure.divisor) /
                                  (self[OLD].value / sides[OLD].exposure.divisor) -
                              1;
    }
    qsort(shifts, count, sizeof *shifts, by_size);
    double median = count ? shifts[(count - 1) / 2] : 0;
    free(shifts);
    return median;
}

static void classify(const struct comparison *comparison, double threshold, struct change *change)
{
    struct exposure old = comparison->sides[OLD].exposure, new = comparison->sides[NEW].exposure;
    change->before = change->total[OLD].value / old.divisor;
    change->after = change->total[NEW].value / new.divisor;
    change->self_change =
        change->self[NEW].value / new.divisor - change->self[OLD].value / old.divisor;

    double growth = change->after - change->before;
    change->noise =
        threshold * noise_standard_error(change->total[OLD], old, change->total[NEW], new);
    if (growth * comparison->drift > 0)
        change->noise +=
            fmin(fabs(comparison->drift), comparison->options.drift_limit) * change->before;

    /* Dividing equal rates by different divisors may leave a rounding error. */
    if (fabs(growth) <= change->noise + 1e-12 * fabs(change->before))
        change->verdict = VERDICT_WITHIN_NOISE;
    else if (growth < 0)
        change->verdict = VERDICT_SHRANK;
    else if (comparison->options.fail_above >= 0 &&
             growth > comparison->options.fail_above * fabs(comparison->sides[OLD].total))
        change->verdict = VERDICT_REGRESSED;
    else
        change->verdict = VERDICT_GREW;
}

static int rank_of(enum verdict verdict)
{
    return (verdict != VERDICT_WITHIN_NOISE) + (verdict == VERDICT_REGRESSED);
}

/* A function's callers change as much as it does, and would crowd it out of the list. So a change
 * in callees counts for less, and for still less the smaller a part of the function it is. */
static double weight_of(const struct change *change)
{
    double size = fabs(change->after - change->before);
    double part = size > 0 ? size / (fabs(change->after) + fabs(change->before)) : 0;
    return fabs(change->self_change) + size * part / 10;
}

static int most_telling_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order =
        rank_of(b->verdict) - rank_of(a->verdict) ?: REEL_COMPARE(weight_of(b), weight_of(a));
    return order ?: strcmp(a->function, b->function);
}

/* A built-in kind may have had to leave its name to a program's own on one side only. */
static const char *name_on_new_side(const struct comparison *comparison, const struct kind *kind)
{
    const struct kind *twin = kind_yields(kind)
                                  ? profile_builtin(comparison->options.profiles[NEW],
                                                    (enum builtin)(builtin_of(kind) - builtins))
                                  : NULL;
    return twin ? twin->name : kind->name;
}

static bool select_sides(struct comparison *comparison, struct reel_error *error)
{
    const struct side *old = &comparison->sides[OLD], *new = &comparison->sides[NEW];
    if (!select_side(comparison, OLD, comparison->options.kind, error) ||
        !select_side(comparison, NEW, name_on_new_side(comparison, old->selection.kind), error))
        return false;
    const struct kind *before = old->selection.kind, *after = new->selection.kind;
    if (kind_yields(before) != kind_yields(after))
        return reel_fail(
            error, EINVAL,
            "cannot compare %s: it is built in in %s, and a program's or an import's own in %s",
            before->name, (kind_yields(before) ? old : new)->profile->path,
            (kind_yields(before) ? new : old)->profile->path);
    return strcmp(before->unit, after->unit) == 0 ||
           reel_fail(error, EINVAL, "cannot compare %s: it is in %s in %s and in %s in %s",
                     before->name, before->unit, old->profile->path, after->unit,
                     new->profile->path);
}

struct comparison *comparison_create(const struct comparison_options *options,
                                     struct reel_error *error)
{
    struct comparison *comparison = must_alloc(1, sizeof *comparison);
    comparison->options = *options;
    if (!select_sides(comparison, error)) {
        comparison_destroy(comparison);
        return NULL;
    }
    struct interner names = {0};
    array_reserve(&comparison->changes, 1);
    for (int side = OLD; side < SIDES; side++)
        sum_by_function(comparison, side, &names);
    interner_deinit(&names);

    comparison->drift = measure_drift(comparison);
    double threshold = noise_threshold(comparison->changes.count);
    for (size_t i = 0; i < comparison->changes.count; i++) {
        classify(comparison, threshold, &comparison->changes.items[i]);
        comparison->regressions += comparison->changes.items[i].verdict == VERDICT_REGRESSED;
    }
    reel_array_sort(&comparison->changes, most_telling_first);
    if (options->fail_above >= 0 && !options->allows_incomplete)
        comparison->doubt = gate_doubt(comparison);
    return comparison;
}

void comparison_destroy(struct comparison *comparison)
{
    if (!comparison)
        return;
    for (struct side *side = comparison->sides; side < comparison->sides + SIDES; side++) {
        tally_deinit(&side->selection.tally);
        quality_deinit(&side->quality);
        quality_deinit(&side->divisor_quality);
    }
    free(comparison->doubt);
    free(comparison->changes.items);
    free(comparison);
}

enum outcome comparison_outcome(const struct comparison *comparison)
{
    if (comparison->doubt)
        return OUTCOME_INCONCLUSIVE;
    return comparison->regressions ? OUTCOME_FAILED : OUTCOME_PASSED;
}
