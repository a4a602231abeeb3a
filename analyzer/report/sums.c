#include "analyzer/report/sums.h"

#include "analyzer/report/grain.h"
#include "analyzer/report/page.h"
#include "analyzer/store/store.h"
#include "common/text/progress.h"

/* A sum that is exact takes more bytes of the file than the first, and any sum more than the
 * second. Beyond that it is not worth the memory to try. These also keep the page quick. */
enum {
    BYTES_FOR_EXACT_SUM = 8,
    BYTES_FOR_SUM = 2,
    BYTES_FOR_GROUP = 64,
    BYTES_FOR_EXACT_SPAN = 256,
    FEW = 1 << 18, /* so many sums are always tried */
    STEPS_AFTER_GIVING_UP = 4,
};

struct page_sums {
    const struct profile *profile;
    struct interner span_names;
    span_histograms histograms;
    struct slicing slicing;
    int64_t slice_ns;   /* of the tables; 0 if they are exact */
    struct grain grain; /* that is wanted, after this many steps */
    size_t steps_taken;
};

static bool take_step(struct page_sums *sums)
{
    if (sums->steps_taken == grain_step_count)
        return false;
    grain_take_step(&sums->grain, sums->steps_taken++);
    return true;
}

static int64_t slice_width(const struct page_sums *sums)
{
    struct extent extent = filter_extent(&sums->slicing.filter, &sums->profile->summary);
    return grain_slice_ns(&sums->grain, extent.last_ns - extent.first_ns);
}

static void add_tables(struct page_sums *sums, const struct recording *recording)
{
    const struct profile *profile = sums->profile;
    for (size_t i = 0; i < profile->summary.kinds.count; i++) {
        const struct kind *kind = &profile->summary.kinds.items[i].kind;
        struct slices slices = {recording, kind, .shape = SUM_OF_FLOW};
        if (recording->is_log && kind_has_blocks(kind))
            slices.shape = SUM_OF_BLOCKS;
        if (recording->is_log && kind->shape == KIND_DURATION)
            slices.shape = SUM_OF_DURATIONS;
        if (!filter_admits_kind(&sums->slicing.filter, kind) ||
            (recording->is_log && profile_source_of(profile, kind) != kind))
            continue;
        slices.windows = filter_windows(&sums->slicing.filter, recording);
        if (!slices.windows.count)
            return;
        slices_cut(&slices, sums->slice_ns);
        array_push(&sums->slicing.tables, slices);
    }
}

static void find_peaks(struct page_sums *sums)
{
    for (size_t i = 0; i < sums->slicing.tables.count; i++)
        if (sums->slicing.tables.items[i].shape == SUM_OF_BLOCKS)
            sums->profile->store->type->find_peaks(sums->profile, &sums->slicing.tables.items[i]);
}

static void widen(struct page_sums *sums)
{
    int64_t width_ns = slice_width(sums);
    for (size_t i = 0; width_ns != sums->slice_ns && i < sums->slicing.tables.count; i++)
        slices_widen(&sums->slicing.tables.items[i], width_ns);
    sums->slice_ns = width_ns;
}

static void forget_tables(struct slicing *slicing)
{
    for (size_t i = 0; i < slicing->tables.count; i++)
        slices_deinit(&slicing->tables.items[i]);
    slicing->tables.count = 0;
}

static void cut_tables(struct page_sums *sums)
{
    struct slicing *slicing = &sums->slicing;
    if (sums->slice_ns) { /* the peaks are known */
        for (size_t i = 0; i < slicing->tables.count; i++)
            slicing->tables.items[i].sums.count = 0;
        widen(sums);
        return;
    }
    forget_tables(slicing);
    sums->slice_ns = slice_width(sums);
    for (size_t i = 0; i < sums->profile->summary.recordings.count; i++)
        add_tables(sums, &sums->profile->summary.recordings.items[i]);
    if (sums->slice_ns)
        find_peaks(sums);
}

static bool ask_store(struct page_sums *sums, size_t max_size)
{
    struct slicing *slicing = &sums->slicing;
    progress_show("summing over time", -1);
    cut_tables(sums);
    slicing->added_count = 0;
    slicing->most_sums =
        MAX(FEW, max_size / (sums->slice_ns ? BYTES_FOR_SUM : BYTES_FOR_EXACT_SUM));
    slicing->most_groups = MAX(FEW, max_size / BYTES_FOR_GROUP);
    if (sums->steps_taken == grain_step_count)
        slicing->most_sums = slicing->most_groups = SIZE_MAX;
    grouping_deinit(&slicing->grouping);
    grouping_init(&slicing->grouping, sums->profile, &slicing->filter, &sums->histograms,
                  sums->grain.groups);
    return sums->profile->store->type->sum_slices(sums->profile, slicing);
}

/* Takes the steps that the profile's totals show to be needed. */
static void start_grain(struct page_sums *sums, size_t max_size)
{
    const struct profile *profile = sums->profile;
    double spans = 0, events = 0;
    for (size_t i = 0; i < sums->histograms.count; i++)
        spans += (double)sums->histograms.items[i].count;
    for (size_t i = 0; i < profile->summary.kinds.count; i++) {
        const struct kind_total *total = &profile->summary.kinds.items[i];
        events += profile_source_of(profile, &total->kind) == &total->kind ? total->samples : 0;
    }
    if (spans > (double)max_size / (double)BYTES_FOR_EXACT_SPAN)
        take_step(sums);
    if (!filter_is_empty(&sums->slicing.filter))
        return;
    while (events > (double)MAX((uint64_t)FEW, max_size / BYTES_FOR_EXACT_SUM) &&
           !sums->grain.most_slices)
        take_step(sums);
}

/* From here on a sum has the page's stack, which includes its activity. */
static void use_graph(struct page_sums *sums, struct graph *graph)
{
    struct slicing *slicing = &sums->slicing;
    struct slices *tables = slicing->tables.items, *end = tables + slicing->tables.count;
    for (struct slices *slices = tables; slices < end; slices++)
        for (size_t i = 0; i < slices->sums.count; i++) {
            struct slice_sum *sum = &slices->sums.items[i];
            uint32_t activity = kind_has_states(slices->kind)
                                    ? grouping_group(&slicing->grouping, sum->group)->activity
                                    : 0;
            sum->stack = graph_add(graph, sums->profile, sum->stack, activity,
                                   sums->profile->managed_ids != NULL);
        }
    const uint32_t *ranks = graph_sort(graph);
    for (struct slices *slices = tables; slices < end; slices++)
        for (size_t i = 0; i < slices->sums.count; i++)
            slices->sums.items[i].stack = ranks[slices->sums.items[i].stack];
    sums->grain.groups.lacks_activity = true;
}

struct page_sums *page_sums_create(const struct profile *profile, const struct filter *filter,
                                   size_t max_size, struct graph *graph)
{
    struct page_sums *sums = must_alloc(1, sizeof *sums);
    sums->profile = profile;
    sums->slicing.filter = *filter;
    profile->store->type->count_spans(profile, &sums->span_names, &sums->histograms);
    start_grain(sums, max_size);
    while (!ask_store(sums, max_size))
        for (size_t i = 0; i < (sums->slice_ns ? STEPS_AFTER_GIVING_UP : 1); i++)
            take_step(sums);
    for (size_t i = 0; i < sums->slicing.tables.count; i++)
        slices_finish(&sums->slicing.tables.items[i]);
    if (!sums->slice_ns)
        find_peaks(sums);
    use_graph(sums, graph);
    return sums;
}

/* Grows with the room that groups take: how many each stack has, and how many there are. The sums
 * are in the order of their stacks. `numbers` are the grouping's for theirs; NULL if the same. */
static double cost_of_groups(const struct slicing *slicing, const struct grouping *grouping,
                             const uint32_t *numbers)
{
    size_t *last_runs = must_alloc(grouping->groups.entries.count, sizeof *last_runs);
    size_t cost = grouping->groups.entries.count + grouping->nests.entries.count, run = 0;
    for (size_t table = 0; table < slicing->tables.count; table++) {
        const struct slice_sum *sums = slicing->tables.items[table].sums.items;
        for (size_t i = 0; i < slicing->tables.items[table].sums.count; i++) {
            run += !i || sums[i].stack != sums[i - 1].stack;
            size_t *last_run = &last_runs[numbers ? numbers[sums[i].group] : sums[i].group];
            cost += *last_run != run;
            *last_run = run;
        }
    }
    free(last_runs);
    return (double)cost;
}

/* Gives the sums the groups of a grain, unless that saves next to nothing: it is so where
 * the stack tells the label or the thread anyway. */
static bool regroup(struct page_sums *sums, struct group_grain grain)
{
    struct slicing *slicing = &sums->slicing;
    struct grouping coarser;
    grouping_init(&coarser, sums->profile, &slicing->filter, &sums->histograms, grain);
    uint32_t *numbers = grouping_add_all(&coarser, &slicing->grouping);
    bool helps = !slicing->grouping.grain.lacks_activity ||
                 cost_of_groups(slicing, &coarser, numbers) <
                     0.98 * cost_of_groups(slicing, &slicing->grouping, NULL);
    for (size_t table = 0; helps && table < slicing->tables.count; table++) {
        struct slices *slices = &slicing->tables.items[table];
        for (size_t i = 0; i < slices->sums.count; i++)
            slices->sums.items[i].group = numbers[slices->sums.items[i].group];
    }
    grouping_deinit(helps ? &slicing->grouping : &coarser);
    if (helps)
        slicing->grouping = coarser;
    free(numbers);
    return helps;
}

/* Takes steps up to one that changes something. False if there is none. */
static bool coarsen(struct page_sums *sums)
{
    while (take_step(sums)) {
        if (slice_width(sums) != sums->slice_ns) {
            widen(sums);
            return true;
        }
        struct grain alone = {.groups = sums->slicing.grouping.grain};
        grain_take_step(&alone, sums->steps_taken - 1);
        /* If a label and a thread tell each other, it helps only to give up both. */
        if (!alone.most_slices &&
            (regroup(sums, alone.groups) || regroup(sums, sums->grain.groups)))
            return true;
    }
    return false;
}

static struct packed merge_and_pack(struct page_sums *sums)
{
    progress_show("packing the page", -1);
    for (size_t i = 0; i < sums->slicing.tables.count; i++)
        slices_merge(&sums->slicing.tables.items[i]);
    return events_pack(sums->profile, &sums->slicing, sums->slice_ns);
}

struct packed page_sums_finish(struct page_sums *sums, size_t room)
{
    regroup(sums, sums->grain.groups);
    struct packed packed = merge_and_pack(sums);
    while (packed.size > room && coarsen(sums)) {
        if (packed.size / 2 > room) /* one step seldom halves it */
            coarsen(sums);
        free(packed.bytes);
        packed = merge_and_pack(sums);
    }
    forget_tables(&sums->slicing);
    free(sums->slicing.tables.items);
    grouping_deinit(&sums->slicing.grouping);
    span_histograms_deinit(&sums->histograms);
    interner_deinit(&sums->span_names);
    free(sums);
    return packed;
}
