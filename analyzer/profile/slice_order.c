/* Sorts sums, and joins those that have the same key. */
#include <stddef.h>

#include "analyzer/profile/slices.h"
#include "common/memory.h"

enum {
    FEW_SUMS = 1 << 16, /* then counters for every stack would cost more than comparing */
    EVENTS_BETWEEN_CHECKS = 1 << 16,
};

static int by_key(const void *left, const void *right)
{
    const struct slice_sum *a = left, *b = right;
    int order = REEL_COMPARE(a->stack, b->stack) ?: REEL_COMPARE(a->group, b->group);
    return order ?: REEL_COMPARE(a->first, b->first) ?: REEL_COMPARE(a->last, b->last);
}

static uint32_t field_at(const struct slice_sum *sum, size_t offset)
{
    return *(const uint32_t *)((const char *)sum + offset);
}

/* A counting sort by one field, which keeps the order of equals. */
static void sort_by(const struct slice_sum *sums, size_t count, size_t offset,
                    struct slice_sum *sorted)
{
    size_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, field_at(&sums[i], offset));
    size_t *starts = must_alloc(highest + 2, sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[field_at(&sums[i], offset) + 1]++;
    for (size_t key = 0; key < highest; key++)
        starts[key + 1] += starts[key];
    for (size_t i = 0; i < count; i++)
        sorted[starts[field_at(&sums[i], offset)]++] = sums[i];
    free(starts);
}

static void sort_sums(struct slices *slices)
{
    struct slice_sum *sums = slices->sums.items;
    size_t count = slices->sums.count;
    if (count < FEW_SUMS) {
        reel_array_sort(&slices->sums, by_key);
        return;
    }
    struct slice_sum *spare = must_alloc(count, sizeof *spare);
    if (slices->shape == SUM_OF_FLOW)
        memcpy(spare, sums, count * sizeof *sums);
    else
        sort_by(sums, count, offsetof(struct slice_sum, last), spare);
    sort_by(spare, count, offsetof(struct slice_sum, first), sums);
    sort_by(sums, count, offsetof(struct slice_sum, group), spare);
    sort_by(spare, count, offsetof(struct slice_sum, stack), sums);
    free(spare);
}

void slices_merge(struct slices *slices)
{
    sort_sums(slices);
    /* A window rounds the part that it takes of each wait, and not of their sum. */
    if (slices->is_exact && slices->shape == SUM_OF_DURATIONS)
        return;
    struct slice_sum *sums = slices->sums.items;
    size_t kept = 0;
    for (size_t i = 0; i < slices->sums.count; i++) {
        if (kept && by_key(&sums[kept - 1], &sums[i]) == 0) {
            sums[kept - 1].value = saturating_add(sums[kept - 1].value, sums[i].value);
            sums[kept - 1].count += sums[i].count;
        } else {
            sums[kept++] = sums[i];
        }
    }
    slices->sums.count = kept;
    if (kept && kept < slices->sums.capacity / 4 * 3) {
        must(slices->sums.items = realloc(sums, kept * sizeof *sums));
        slices->sums.capacity = kept;
    }
}

static size_t count_sums(const struct slicing *slicing)
{
    size_t count = 0;
    for (size_t i = 0; i < slicing->tables.count; i++)
        count += slicing->tables.items[i].sums.count;
    return count;
}

static bool make_room(struct slicing *slicing)
{
    if (slicing->grouping.groups.entries.count > slicing->most_groups)
        return false;
    if (count_sums(slicing) <= slicing->most_sums)
        return true;
    for (size_t i = 0; i < slicing->tables.count; i++) {
        if (slicing->tables.items[i].is_exact)
            return false;
        slices_merge(&slicing->tables.items[i]);
    }
    /* With less room than this, merging would soon be due again. */
    return count_sums(slicing) <= slicing->most_sums / 4 * 3;
}

bool slicing_add(struct slicing *slicing, struct slices *slices, uint32_t group, uint32_t nest,
                 const struct event_row *event)
{
    slices_add(slices, nest ? grouping_add_in_nest(&slicing->grouping, group, nest) : group, event);
    return ++slicing->added_count % EVENTS_BETWEEN_CHECKS != 0 || make_room(slicing);
}
