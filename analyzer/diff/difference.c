/* A comparison as one pprof profile, in which a stack that both sides have is one sample. */
#include <math.h>

#include "analyzer/diff/comparison.h"
#include "analyzer/export/pprof.h"
#include "common/interner.h"
#include "common/memory.h"

struct difference {
    const struct profile *profile; /* the first that had the stack */
    uint32_t stack;
    double count, value;
};

/* Stacks are equal if their functions, files and lines are. Modules are left out, since two builds
 * of a program often have different names. */
struct differences {
    struct interner texts, places, stacks;
    REEL_ARRAY(struct difference) rows; /* as `stacks` numbers them */
};

static uint32_t place_of(struct differences *differences, const struct profile *profile,
                         uint32_t id)
{
    const struct profile_location *location = &profile->locations.items[id];
    uint32_t key[3] = {location->line};
    key[1] = intern_text(&differences->texts, profile->functions.items[location->function], NULL);
    key[2] = intern_text(&differences->texts, location->file, NULL);
    return intern(&differences->places, key, sizeof key, NULL);
}

static void add_side(struct differences *differences, const struct side *side, double factor)
{
    const struct profile *profile = side->profile;
    uint32_t *places = must_alloc(profile->locations.count, sizeof *places);
    for (uint32_t id = 0; id < profile->locations.count; id++)
        places[id] = place_of(differences, profile, id);
    REEL_ARRAY(uint32_t) key = {0};
    for (size_t i = 0; i < side->selection.tally.rows.count; i++) {
        const struct tally_row *samples = &side->selection.tally.rows.items[i];
        const struct profile_stack *stack = &profile->stacks.items[samples->key.stack];
        array_reserve(&key, stack->depth);
        for (uint32_t position = 0; position < stack->depth; position++)
            key.items[position] = places[stack->frames[position].location];
        uint32_t id =
            intern(&differences->stacks, key.items, stack->depth * sizeof *key.items, NULL);
        if (id == differences->rows.count)
            array_push(&differences->rows, (struct difference){profile, samples->key.stack, 0, 0});
        differences->rows.items[id].count += factor * samples->amount.count;
        differences->rows.items[id].value += factor * (double)samples->amount.value;
    }
    free(key.items);
    free(places);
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

    struct pprof_header header = pprof_header_of(new->selection.kind);
    struct pprof_writer *writer = pprof_begin(stream, &header);
    for (size_t i = 0; i < differences.rows.count; i++) {
        const struct difference *row = &differences.rows.items[i];
        int64_t values[] = {nearest_integer(row->count), nearest_integer(row->value)};
        pprof_add(writer, row->profile, (struct tally_key){.stack = row->stack}, values);
    }
    pprof_end(writer);
    free(differences.rows.items);
    interner_deinit(&differences.texts);
    interner_deinit(&differences.places);
    interner_deinit(&differences.stacks);
}
