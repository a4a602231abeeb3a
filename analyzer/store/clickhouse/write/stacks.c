#include "analyzer/store/clickhouse/write/stacks.h"

enum {
    BYTES_IN_AN_INSERT = 8 << 20
};

static const struct logical_stack *logical_of(const struct stack_ids *stacks, uint32_t stack)
{
    return resolver_stack(stacks->locations.resolver, stack - 1);
}

struct known_stack *stack_ids_add(struct stack_ids *stacks, uint32_t stack)
{
    while (stacks->known.count <= stack)
        array_push(&stacks->known, (struct known_stack){0});
    struct known_stack *known = &stacks->known.items[stack];
    known->is_used = true;
    array_push(&stacks->used, stack);
    if (known->id)
        return known;
    const struct logical_stack *logical = logical_of(stacks, stack);
    uint64_t *words = must_alloc(logical->depth + 1, sizeof *words);
    for (uint32_t i = 0; i < logical->depth; i++)
        words[i] = location_content_id(&stacks->locations, logical->frames[i].location);
    words[logical->depth] = logical->ending;
    known->id = content_id(words, (logical->depth + 1) * sizeof *words);
    free(words);
    return known;
}

static uint32_t count_inlined(const struct logical_stack *logical)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < logical->depth; i++)
        count += logical->frames[i].inlined;
    return count;
}

struct candidate {
    uint64_t id;
    const struct logical_stack *logical;
    bool is_present;
    char *inlined; /* the server's flags as digits, if ours add to them; from malloc */
};

struct shipment {
    struct sender *sender;
    REEL_ARRAY(struct candidate) candidates;
    struct reel_table by_id;
};

/* A frame is inlined if it was so on any host. */
static void compare(struct candidate *candidate, const char *inlined)
{
    const struct logical_stack *logical = candidate->logical;
    candidate->is_present = true;
    bool adds = false;
    for (uint32_t i = 0; i < logical->depth; i++)
        adds |= logical->frames[i].inlined && inlined[i] == '0';
    free(candidate->inlined);
    candidate->inlined = adds ? must_copy_text(inlined) : NULL;
}

static void find_present(void *argument, const char *ids)
{
    struct shipment *shipment = argument;
    struct rows *row =
        rows_query(&shipment->sender->client, "is",
                   "stack_id, arrayStringConcat(arrayMap(flag -> toString(flag), inlined))"
                   " from stack%s where stack_id in (%s) order by inlined_count",
                   shipment->sender->all, ids);
    while (rows_next(row)) {
        const char *inlined = rows_text(row, 1);
        struct candidate *candidate = (struct candidate *)reel_table_find(
            &shipment->by_id, reel_hash_word((uint64_t)rows_int(row, 0)));
        if (candidate && strlen(inlined) == candidate->logical->depth)
            compare(candidate, inlined);
    }
}

static void put_stack(row_buffer *rows, struct stack_ids *stacks, const struct candidate *candidate)
{
    const struct logical_stack *logical = candidate->logical;
    row_put_fixed(rows, candidate->id, 8);
    row_put_text(rows, ending_names[logical->ending]);
    row_put_count(rows, logical->depth);
    for (uint32_t i = 0; i < logical->depth; i++)
        row_put_fixed(rows, location_content_id(&stacks->locations, logical->frames[i].location),
                      8);
    row_put_count(rows, logical->depth);
    uint32_t count = 0;
    for (uint32_t i = 0; i < logical->depth; i++) {
        bool is_inlined =
            logical->frames[i].inlined || (candidate->inlined && candidate->inlined[i] == '1');
        row_put_fixed(rows, is_inlined, 1);
        count += is_inlined;
    }
    row_put_fixed(rows, count, 4);
}

static void try_to_send(struct stack_ids *stacks, struct shipment *shipment, const uint64_t *ids)
{
    size_t count = shipment->candidates.count;
    for_id_lists(ids, count, find_present, shipment);
    row_buffer rows = {0};
    for (size_t i = 0; i < count && !shipment->sender->client.store.failed; i++) {
        const struct candidate *candidate = &shipment->candidates.items[i];
        if (!candidate->is_present || candidate->inlined)
            put_stack(&rows, stacks, candidate);
        if (rows.count >= BYTES_IN_AN_INSERT || i + 1 == count) {
            sender_insert(shipment->sender, "stack", "RowBinary", &rows);
            rows.count = 0;
        }
    }
    free(rows.items);
}

static int by_id(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return REEL_COMPARE(a->id, b->id);
}

void send_stacks(struct stack_ids *stacks, struct sender *sender)
{
    send_locations(&stacks->locations, sender);
    struct shipment shipment = {.sender = sender};
    for (size_t i = 0; i < stacks->used.count; i++) {
        struct known_stack *known = &stacks->known.items[stacks->used.items[i]];
        const struct logical_stack *logical = logical_of(stacks, stacks->used.items[i]);
        uint32_t sent = 1 + count_inlined(logical);
        if (known->sent != sent)
            array_push(&shipment.candidates, (struct candidate){known->id, .logical = logical});
        *known = (struct known_stack){known->id, .sent = sent};
    }
    stacks->used.count = 0;
    reel_array_sort(&shipment.candidates, by_id); /* each list of ids then reads few rows */
    uint64_t *ids = must_alloc(shipment.candidates.count + 1, sizeof *ids);
    for (size_t i = 0; i < shipment.candidates.count; i++) {
        ids[i] = shipment.candidates.items[i].id;
        table_add(&shipment.by_id, reel_hash_word(ids[i]), &shipment.candidates.items[i]);
    }
    do
        try_to_send(stacks, &shipment, ids);
    while (sender_retries(sender));
    for (size_t i = 0; i < shipment.candidates.count; i++)
        free(shipment.candidates.items[i].inlined);
    free(shipment.candidates.items);
    reel_table_deinit(&shipment.by_id);
    free(ids);
}

void stack_ids_forget(struct stack_ids *stacks)
{
    stacks->known.count = 0;
}

void stack_ids_deinit(struct stack_ids *stacks)
{
    location_ids_deinit(&stacks->locations);
    free(stacks->known.items);
    free(stacks->used.items);
}
