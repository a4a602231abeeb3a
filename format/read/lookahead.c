#include "format/read/lookahead.h"

enum {
    MOST_FRAMES = 128 /* a deeper stack streams well enough by itself */
};

static void *known(const reel_definitions *definitions, uint64_t number)
{
    return number - 1 < definitions->count ? definitions->items[number - 1] : NULL;
}

static void fetch_base(struct reel_coming_stack *coming, struct cursor *records,
                       const struct reel_decoder *decoder)
{
    struct reel_record record;
    *coming = (struct reel_coming_stack){0};
    if (!reel_next_record(records, &record))
        return;
    uint64_t number = cursor_varint(&record.fields);
    if (record.type == REEL_RECORD_STACK) {
        coming->base = known(&decoder->stacks, number);
        coming->fields = record.fields;
        reel_stack_prefetch(coming->base);
    } else if (record.type == REEL_RECORD_EVENT || record.type == REEL_RECORD_ALLOC) {
        __builtin_prefetch(known(&decoder->stacks, number >> 1));
    }
}

static void fetch_entry(struct reel_coming_stack *coming, const struct reel_decoder *decoder)
{
    const struct reel_stack *base = coming->base;
    if (!base)
        return;
    uint64_t shared = cursor_varint(&coming->fields), head = cursor_varint(&coming->fields);
    uint64_t fresh = head >> 2;
    if (shared > base->depth || fresh + shared > MOST_FRAMES)
        return;
    struct reel_frame *frames[MOST_FRAMES];
    for (uint64_t i = fresh; i-- > 0;) {
        uint64_t frame = cursor_varint(&coming->fields);
        if (frame & 1)
            return; /* it is defined here, which is rare */
        frames[i] = known(&decoder->frames, frame >> 1);
    }
    memcpy(frames + fresh, base->frames + (base->depth - shared), shared * sizeof *frames);
    coming->hash =
        reel_catalog_prefetch_entry(decoder->catalog, frames, (uint32_t)(fresh + shared), head & 3);
}

static struct reel_coming_stack *stages_back(struct reel_lookahead *lookahead, size_t stages)
{
    return &lookahead
                ->ring[(lookahead->position - stages * REEL_LOOKAHEAD_STAGE) % REEL_LOOKAHEAD_RING];
}

void reel_lookahead_step(struct reel_lookahead *lookahead, const struct reel_decoder *decoder)
{
    do {
        fetch_base(stages_back(lookahead, 0), &lookahead->records, decoder);
        fetch_entry(stages_back(lookahead, 1), decoder);
        uint64_t hash = stages_back(lookahead, 2)->hash;
        if (hash)
            reel_catalog_prefetch_stack(decoder->catalog, hash);
    } while (++lookahead->position < 3 * (size_t)REEL_LOOKAHEAD_STAGE);
}
