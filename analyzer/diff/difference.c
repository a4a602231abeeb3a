/* A comparison as one pprof profile, in which a stack that both sides have is one sample. */
#include <math.h>
#include <string.h>

#include "analyzer/diff/comparison.h"
#include "analyzer/export/pprof.h"
#include "common/memory.h"

struct difference {
    const struct profile *profile; /* the first that had the stack */
    uint32_t stack;
    double count, value;
};

struct differences {
    REEL_ARRAY(struct difference) rows;
    struct reel_table index;
};

static const struct profile_location *location_at(const struct difference *row, uint32_t position)
{
    const struct profile_stack *stack = &row->profile->stacks.items[row->stack];
    return &row->profile->locations.items[stack->frames[position].location];
}

static uint32_t depth_of(const struct difference *row)
{
    return row->profile->stacks.items[row->stack].depth;
}

static const char *function_at(const struct difference *row, uint32_t position)
{
    return row->profile->functions.items[location_at(row, position)->function];
}

static uint64_t hash_stack(const struct difference *row)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < depth_of(row); i++)
        hash = reel_hash_text(function_at(row, i), hash + location_at(row, i)->line);
    return hash;
}

/* Modules are left out, since two builds of a program often have different names. */
static bool same_stack(const struct difference *a, const struct difference *b)
{
    if (depth_of(a) != depth_of(b))
        return false;
    for (uint32_t i = 0; i < depth_of(a); i++)
        if (location_at(a, i)->line != location_at(b, i)->line ||
            strcmp(function_at(a, i), function_at(b, i)) != 0 ||
            strcmp(location_at(a, i)->file, location_at(b, i)->file) != 0)
            return false;
    return true;
}

static struct difference *find_row(struct differences *differences, struct difference key)
{
    uint64_t hash = hash_stack(&key);
    struct reel_probe probe = reel_table_probe(&differences->index, hash);
    for (uintptr_t item; (item = reel_table_next(&differences->index, &probe));)
        if (same_stack(&differences->rows.items[item - 1], &key))
            return &differences->rows.items[item - 1];
    array_push(&differences->rows, key);
    table_add(&differences->index, hash, differences->rows.count);
    return &differences->rows.items[differences->rows.count - 1];
}

static void add_side(struct differences *differences, const struct side *side, double factor)
{
    for (size_t i = 0; i < side->selection.tally.rows.count; i++) {
        const struct tally_row *samples = &side->selection.tally.rows.items[i];
        struct difference key = {.profile = side->profile, .stack = samples->key.stack};
        struct difference *row = find_row(differences, key);
        row->count += factor * samples->amount.count;
        row->value += factor * (double)samples->amount.value;
    }
}

static int64_t nearest_integer(double value)
{
    return llround(fmax(-0x1p62, fmin(value, 0x1p62)));
}

void comparison_write_pprof(const struct comparison *comparison, FILE *stream)
{
    const struct side *old = &comparison->sides[OLD], *new = &comparison->sides[NEW];
    struct differences differences = {0};
    array_reserve(&differences.rows, 1);
    add_side(&differences, new, 1);
    add_side(&differences, old, -new->exposure.divisor / old->exposure.divisor);

    struct pprof_header header = pprof_header_of(new->kind);
    struct pprof_writer *writer = pprof_begin(stream, &header);
    for (size_t i = 0; i < differences.rows.count; i++) {
        const struct difference *row = &differences.rows.items[i];
        int64_t values[] = {nearest_integer(row->count), nearest_integer(row->value)};
        pprof_add(writer, row->profile, (struct tally_key){.stack = row->stack}, values);
    }
    pprof_end(writer);
    free(differences.rows.items);
    reel_table_deinit(&differences.index);
}
