#include "analyzer/profile/grouping.h"

#include "analyzer/store/store.h"
#include "common/memory.h"
#include "common/search.h"

static bool add_thread(void *threads, const char *name)
{
    intern_text(threads, name, NULL);
    return true;
}

/* From malloc. */
static char *pool_pattern(const char *name)
{
    size_t length = strcspn(name, "0123456789");
    if (!name[length])
        return must_copy_text(name);
    struct text_stream pattern;
    FILE *stream = text_stream_open(&pattern);
    for (size_t i = 0; i < length; i++)
        fprintf(stream, "%s%c", strchr("*?[\\", name[i]) ? "\\" : "", name[i]);
    fputs("[0-9]*", stream);
    return text_stream_close(&pattern);
}

/* Beside the filter's own --thread, a pattern would add threads. So then there are no pools. */
static void find_pools(struct grouping *grouping, const struct filter *filter)
{
    const struct profile *profile = grouping->profile;
    struct interner *threads = &grouping->threads;
    profile->store->type->list_names(profile, NAMES_OF_THREADS, add_thread, threads);
    size_t names = threads->entries.count;
    size_t *sizes = must_alloc(2 * names, sizeof *sizes);
    for (size_t i = 0; i < names; i++) {
        char *pattern = pool_pattern(threads->entries.items[i].data);
        uint32_t pool = intern_text(threads, pattern, NULL);
        array_push(&grouping->pools, pool);
        sizes[pool]++;
        free(pattern);
    }
    for (uint32_t i = 0; i < threads->entries.count; i++)
        if (i >= names)
            array_push(&grouping->pools, i);
        else if (filter->threads.count || sizes[grouping->pools.items[i]] < 2)
            grouping->pools.items[i] = i;
    free(sizes);
}

static void drop_keys(struct grouping *grouping)
{
    const struct profile *profile = grouping->profile;
    struct interner keys = {0};
    REEL_ARRAY(struct interner) values = {0}; /* by key */
    for (size_t set = 0; set < profile->label_sets.count; set++)
        for (uint32_t i = 0; i < profile->label_sets.items[set].count; i++) {
            const struct reel_label *label = &profile->label_sets.items[set].labels[i];
            uint32_t key = intern_text(&keys, label->key, NULL);
            while (values.count <= key)
                array_push(&values, (struct interner){0});
            if (values.items[key].entries.count < grouping->grain.too_many_values)
                intern_text(&values.items[key], label->value, NULL);
            if (values.items[key].entries.count == grouping->grain.too_many_values)
                intern_text(&grouping->dropped_keys, label->key, NULL);
        }
    for (size_t key = 0; key < values.count; key++)
        interner_deinit(&values.items[key]);
    free(values.items);
    interner_deinit(&keys);
}

bool grouping_keeps_label(const struct grouping *grouping, const struct reel_label *label)
{
    return !interner_find(&grouping->dropped_keys, label->key, strlen(label->key) + 1,
                          &(uint32_t){0});
}

static void join_label_sets(struct grouping *grouping)
{
    const struct profile *profile = grouping->profile;
    struct interner texts = {0}, kept_sets = {0};
    REEL_ARRAY(uint32_t) kept = {0}, firsts = {0};
    grouping->label_sets = must_alloc(profile->label_sets.count, sizeof *grouping->label_sets);
    for (uint32_t set = 0; set < profile->label_sets.count; set++) {
        kept.count = 0;
        for (uint32_t i = 0; i < profile->label_sets.items[set].count; i++) {
            const struct reel_label *label = &profile->label_sets.items[set].labels[i];
            if (!grouping_keeps_label(grouping, label))
                continue;
            array_push(&kept, intern_text(&texts, label->key, NULL));
            array_push(&kept, intern_text(&texts, label->value, NULL));
        }
        uint32_t number = intern(&kept_sets, kept.items, kept.count * sizeof *kept.items, NULL);
        while (firsts.count <= number)
            array_push(&firsts, set);
        grouping->label_sets[set] = firsts.items[number];
    }
    free(kept.items);
    free(firsts.items);
    interner_deinit(&kept_sets);
    interner_deinit(&texts);
}

void grouping_init(struct grouping *grouping, const struct profile *profile,
                   const struct filter *filter, const span_histograms *histograms,
                   struct group_grain grain)
{
    *grouping = (struct grouping){profile, histograms, .grain = grain};
    intern(&grouping->nests, &(struct nest){.name = UINT32_MAX}, sizeof(struct nest), NULL);
    find_pools(grouping, filter);
    if (grain.too_many_values)
        drop_keys(grouping);
    join_label_sets(grouping);
}

void grouping_deinit(struct grouping *grouping)
{
    interner_deinit(&grouping->groups);
    interner_deinit(&grouping->nests);
    interner_deinit(&grouping->threads);
    interner_deinit(&grouping->dropped_keys);
    free(grouping->pools.items);
    free(grouping->label_sets);
    reel_table_deinit(&grouping->nested);
}

const char *grouping_pool(const struct grouping *grouping, const char *thread)
{
    uint32_t number;
    if (!interner_find(&grouping->threads, thread, strlen(thread) + 1, &number) ||
        number >= grouping->pools.count)
        return thread;
    return grouping->threads.entries.items[grouping->pools.items[number]].data;
}

uint32_t grouping_add_nest(struct grouping *grouping, struct nest nest)
{
    nest.duration_ns = span_histogram_round(&grouping->histograms->items[nest.name],
                                            grouping->grain.spans, nest.duration_ns);
    /* No filter tells a span from one around it that has its name and is as slow. */
    for (uint32_t at = nest.outer; at; at = grouping_nest(grouping, at)->outer)
        if (grouping_nest(grouping, at)->name == nest.name &&
            grouping_nest(grouping, at)->duration_ns >= nest.duration_ns)
            return nest.outer;
    return intern(&grouping->nests, &nest, sizeof nest, NULL);
}

uint32_t grouping_add(struct grouping *grouping, struct group group)
{
    enum thread_grain grain = grouping->grain.threads;
    if (grain != THREADS_EACH)
        group.tid = 0;
    if (grain == THREADS_BY_PROCESS)
        group.thread = NULL;
    if (group.thread)
        group.thread =
            grain == THREADS_BY_POOL
                ? intern_string(&grouping->threads, grouping_pool(grouping, group.thread))
                : intern_string(&grouping->threads, group.thread);
    if (grouping->grain.lacks_activity)
        group.activity = 0;
    group.label_set = grouping->label_sets[group.label_set];
    return intern(&grouping->groups, &group, sizeof group, NULL);
}

uint32_t grouping_add_in_nest(struct grouping *grouping, uint32_t outside, uint32_t nest)
{
    uint64_t hash = reel_hash_word((uint64_t)outside << 32 | nest);
    uintptr_t item = reel_table_find(&grouping->nested, hash);
    if (!item) {
        struct group group = *grouping_group(grouping, outside);
        group.nest = nest;
        item = 1 + grouping_add(grouping, group);
        table_add(&grouping->nested, hash, item);
    }
    return (uint32_t)item - 1;
}

uint32_t nest_of_stretch(const stretch_nests *nests, int64_t stretch_id)
{
    if (!stretch_id || !nests->count)
        return 0;
    const struct stretch_nest *items = nests->items;
    uint64_t at = (uint64_t)stretch_id - (uint64_t)items[0].stretch_id; /* ids seldom have gaps */
    if (at >= nests->count || items[at].stretch_id != stretch_id)
        at = partition_point(i, nests->count, items[i].stretch_id < stretch_id);
    return at < nests->count && items[at].stretch_id == stretch_id ? items[at].nest : 0;
}

static int by_labels(const struct label_set *a, const struct label_set *b)
{
    int order = 0;
    for (uint32_t i = 0; !order && a != b && i < MIN(a->count, b->count); i++)
        order = strcmp(a->labels[i].key, b->labels[i].key)
                    ?: strcmp(a->labels[i].value, b->labels[i].value);
    return order ?: REEL_COMPARE(a->count, b->count);
}

/* First what a stack mostly tells: the innermost span's name, the labels and the thread's name. */
static int by_keys(const void *left, const void *right, void *argument)
{
    const struct grouping *grouping = argument;
    const struct group *a = grouping_group(grouping, *(const uint32_t *)left);
    const struct group *b = grouping_group(grouping, *(const uint32_t *)right);
    const struct label_set *sets = grouping->profile->label_sets.items;
    int order = REEL_COMPARE(grouping_nest(grouping, a->nest)->name,
                             grouping_nest(grouping, b->nest)->name);
    order = order ?: by_labels(&sets[a->label_set], &sets[b->label_set]);
    order = order ?: strcmp(a->thread ?: "", b->thread ?: "");
    order = order ?: REEL_COMPARE(a->nest, b->nest);
    return order ?: REEL_COMPARE(a->pid, b->pid) ?: REEL_COMPARE(a->tid, b->tid);
}

uint32_t *grouping_add_all(struct grouping *grouping, const struct grouping *finer)
{
    uint32_t *nests = must_alloc(finer->nests.entries.count, sizeof *nests);
    for (size_t i = 1; i < finer->nests.entries.count; i++) {
        struct nest nest = *grouping_nest(finer, i);
        nest.outer = nests[nest.outer];
        nests[i] = grouping_add_nest(grouping, nest);
    }
    uint32_t *numbers = must_alloc(finer->groups.entries.count, sizeof *numbers);
    uint32_t *order = must_alloc(finer->groups.entries.count, sizeof *order);
    for (uint32_t i = 0; i < finer->groups.entries.count; i++)
        order[i] = i;
    qsort_r(order, finer->groups.entries.count, sizeof *order, by_keys, (void *)finer);
    for (size_t i = 0; i < finer->groups.entries.count; i++) {
        struct group group = *grouping_group(finer, order[i]);
        group.nest = nests[group.nest];
        numbers[order[i]] = grouping_add(grouping, group);
    }
    free(order);
    free(nests);
    return numbers;
}
