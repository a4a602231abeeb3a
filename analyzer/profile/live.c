#include "analyzer/profile/live.h"

#include "common/cursor.h"
#include "common/memory.h"
#include "common/varint.h"

void sweep_add(struct sweep *sweep, int64_t time_ns, int64_t bytes)
{
    if (time_ns < sweep->last_ns) {
        array_push(&sweep->late, (struct level_change){time_ns, bytes});
        return;
    }
    array_reserve(&sweep->ordered, sweep->ordered.count + (size_t)2 * VARINT_ROOM);
    uint8_t *end = sweep->ordered.items + sweep->ordered.count;
    end = put_varint(end, (uint64_t)(time_ns - sweep->last_ns));
    end = put_zigzag(end, bytes);
    sweep->ordered.count = (size_t)(end - sweep->ordered.items);
    sweep->last_ns = time_ns;
}

static int by_time(const void *left, const void *right)
{
    const struct level_change *a = left, *b = right;
    return REEL_COMPARE(a->time_ns, b->time_ns);
}

static struct level_change next_ordered(struct cursor *cursor, int64_t last_ns)
{
    if (!cursor_left(cursor))
        return (struct level_change){FOREVER, 0};
    int64_t time_ns = last_ns + (int64_t)cursor_varint(cursor);
    return (struct level_change){time_ns, cursor_zigzag(cursor)};
}

struct peak sweep_peak(struct sweep *sweep, const struct window *windows, size_t window_count)
{
    if (!sweep->is_closed) {
        sweep_add(sweep, FOREVER, 0);
        array_push(&sweep->late, (struct level_change){FOREVER, 0});
        reel_array_sort(&sweep->late, by_time);
        sweep->is_closed = true;
    }
    struct cursor cursor = cursor_over(sweep->ordered.items, sweep->ordered.count);
    struct level_change ordered = next_ordered(&cursor, 0);
    const struct level_change *late = sweep->late.items;
    __int128 level = 0, highest = 0;
    int64_t peak_ns = NO_TIME;
    size_t window = 0;
    for (int64_t now = MIN(ordered.time_ns, late->time_ns), next; now != FOREVER; now = next) {
        for (; ordered.time_ns == now; ordered = next_ordered(&cursor, now))
            level += ordered.bytes;
        for (; late->time_ns == now; late++)
            level += late->bytes;
        next = MIN(ordered.time_ns, late->time_ns); /* the level holds from now until then */
        while (window < window_count && windows[window].to_ns <= now)
            window++;
        if (level > highest && window < window_count && windows[window].from_ns < next) {
            highest = level;
            peak_ns = MAX(now, windows[window].from_ns);
        }
    }
    return (struct peak){peak_ns, (int64_t)MIN(highest, INT64_MAX)};
}

void sweep_deinit(struct sweep *sweep)
{
    free(sweep->ordered.items);
    free(sweep->late.items);
    *sweep = (struct sweep){0};
}
