#include "analyzer/profile/percentile.h"

#include <math.h>
#include <stddef.h>
#include <sys/param.h>

#include "common/table.h"

/* Hoare's selection. `rank` counts from 1. */
static int64_t value_at_rank(duration_list *durations, size_t rank)
{
    int64_t *items = durations->items;
    ptrdiff_t low = 0, high = (ptrdiff_t)durations->count - 1, wanted = (ptrdiff_t)rank - 1;
    for (uint64_t round = 1; low < high; round++) {
        int64_t pivot =
            items[low + (ptrdiff_t)(reel_hash_word(round) % (uint64_t)(high - low + 1))];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (items[left] < pivot)
                left++;
            while (items[right] > pivot)
                right--;
            if (left > right)
                break;
            int64_t moved = items[left];
            items[left++] = items[right];
            items[right--] = moved;
        }
        if (right < wanted)
            low = left;
        if (wanted < left)
            high = right;
    }
    return items[wanted];
}

size_t percentile_rank(size_t count, double percent)
{
    double rounding_error = 1e-6; /* 99.9% of 1000 must not come out above 999 */
    return (size_t)fmax(1, ceil((double)count * percent / 100 - rounding_error));
}

size_t percentile_limit_rank(size_t count, double percent)
{
    return MIN(percentile_rank(count, percent), count - 1);
}

int64_t percentile_of(duration_list *durations, double percent)
{
    return value_at_rank(durations, percentile_rank(durations->count, percent));
}

int64_t percentile_limit(duration_list *durations, double percent)
{
    size_t rank = percentile_limit_rank(durations->count, percent);
    return rank ? value_at_rank(durations, rank) : -1;
}
