#include "analyzer/input/raw_stacks.h"

#include <math.h>

#include "common/memory.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"

enum {
    EXPLAINED_PER_KIND = 3
};

static struct stack_request request_for(const struct raw_stack *raw)
{
    return (struct stack_request){
        .stack = raw->stack, .kind = kind_from_log(raw->kind), .skip = raw->skip};
}

static struct raw_stack resolve(const struct raw_stacks *cache, const struct reel_event *event)
{
    struct raw_stack raw = {.stack = event->stack, .kind = event->kind, .skip = event->skip};
    struct stack_request request = request_for(&raw);
    struct reel_stack bare = {.ending = event->stack->ending};
    if (cache->without_frames)
        request = (struct stack_request){.stack = &bare, .kind = request.kind};
    struct resolution resolution = resolver_resolve(cache->resolver, &request);
    raw.stack_id = store_stack_id(resolution.stack);
    raw.losses = resolution.losses;
    return raw;
}

static bool matches(const struct raw_stack *raw, const struct reel_event *event)
{
    return raw->stack == event->stack && raw->kind == event->kind && raw->skip == event->skip;
}

static struct raw_stack *find_or_resolve(struct raw_stacks *cache, uint32_t raw_id,
                                         const struct reel_event *event)
{
    while (cache->entries.count <= raw_id)
        array_push(&cache->entries, (struct raw_stack){0});
    struct raw_stack *first = &cache->entries.items[raw_id];
    if (!first->stack)
        *first = resolve(cache, event);
    if (matches(first, event))
        return first;
    uint64_t hash = reel_hash_word((uintptr_t)event->stack ^
                                   reel_hash_word((uintptr_t)event->kind << 16 ^ event->skip));
    struct reel_probe probe = reel_table_probe(&cache->other_index, hash);
    for (uintptr_t item; (item = reel_table_next(&cache->other_index, &probe));)
        if (matches(&cache->others.items[item - 1], event))
            return &cache->others.items[item - 1];
    array_push(&cache->others, resolve(cache, event));
    table_add(&cache->other_index, hash, cache->others.count);
    return &cache->others.items[cache->others.count - 1];
}

uint32_t raw_stacks_resolve(struct raw_stacks *cache, uint32_t raw_id,
                            const struct reel_event *event, int64_t value)
{
    struct raw_stack *raw = find_or_resolve(cache, raw_id, event);
    raw->samples++;
    raw->value += (double)value;
    return raw->stack_id;
}

void raw_stacks_finish(struct raw_stacks *cache, struct store_writer *store)
{
    size_t used = 0;
    for (size_t i = 0; i < cache->entries.count; i++)
        if (cache->entries.items[i].stack)
            cache->entries.items[used++] = cache->entries.items[i];
    cache->entries.count = used;
    for (size_t i = 0; i < cache->others.count; i++)
        array_push(&cache->entries, cache->others.items[i]);
    for (size_t i = 0; i < cache->entries.count; i++)
        store_stack_losses(store, cache->entries.items[i].losses, cache->entries.items[i].samples);
}

static int by_kind_then_weight(const void *left, const void *right)
{
    const struct raw_stack *a = left, *b = right;
    return REEL_COMPARE(a->kind->object.id, b->kind->object.id)
               ?: REEL_COMPARE(fabs(b->value), fabs(a->value));
}

void raw_stacks_explain(struct raw_stacks *cache, const char *path, FILE *out)
{
    reel_array_sort(&cache->entries, by_kind_then_weight);
    for (size_t i = 0, place = 0; i < cache->entries.count; i++) {
        const struct raw_stack *raw = &cache->entries.items[i];
        place = i > 0 && raw[-1].kind == raw->kind ? place + 1 : 1;
        if (place > EXPLAINED_PER_KIND)
            continue;
        char *heading =
            must_format("%s, %s stack %zu: %s in %s samples, skip %u, stack_id %u", path,
                        raw->kind->name, place, quantity_of(raw->value, raw->kind->unit).text,
                        count_text(raw->samples), raw->skip, raw->stack_id);
        escape_terminal(out, heading);
        free(heading);
        putc('\n', out);
        struct stack_request request = request_for(raw);
        resolver_explain(cache->resolver, &request, out);
        putc('\n', out);
    }
}

void raw_stacks_deinit(struct raw_stacks *cache)
{
    free(cache->entries.items);
    free(cache->others.items);
    reel_table_deinit(&cache->other_index);
}
