/* What happened between two cumulative snapshots of one process. */
#include "analyzer/input/import/snapshot.h"

#include <string.h>

/* A record's key is its stack, its labels and its object size. */
static uint64_t key_hash(const struct snapshot *snapshot, const struct snapshot_sample *sample)
{
    uint64_t hash = (uint64_t)sample->size;
    for (size_t i = 0; i < sample->depth; i++)
        hash = reel_hash_word(hash) + snapshot_frame(snapshot, sample, i)->identity;
    for (size_t i = 0; i < sample->label_count; i++) { /* in any order */
        const struct reel_label *label = &snapshot->labels.items[sample->first_label + i];
        hash += reel_hash_text(label->value, reel_hash_text(label->key, 0));
    }
    return reel_hash_word(hash);
}

static bool same_stack(const struct snapshot *left, const struct snapshot_sample *a,
                       const struct snapshot *right, const struct snapshot_sample *b)
{
    if (a->size != b->size || a->depth != b->depth || a->label_count != b->label_count)
        return false;
    for (size_t i = 0; i < a->depth; i++)
        if (snapshot_frame(left, a, i)->identity != snapshot_frame(right, b, i)->identity)
            return false;
    return true;
}

/* The amounts of the indexed sample with the key of another's `sample`, or NULL. */
static struct snapshot_amount *find(const struct snapshot *indexed, const struct reel_table *index,
                                    const struct snapshot *other,
                                    const struct snapshot_sample *sample)
{
    struct reel_probe probe = reel_table_probe(index, key_hash(other, sample));
    for (uintptr_t item; (item = reel_table_next(index, &probe));)
        if (same_stack(indexed, &indexed->samples.items[item - 1], other, sample))
            return snapshot_amounts(indexed, item - 1);
    return NULL;
}

/* Moves each duplicate's amounts to the first record with its key, and indexes those. */
static void sum_duplicates(struct snapshot *snapshot, struct reel_table *index)
{
    for (size_t i = 0; i < snapshot->samples.count; i++) {
        const struct snapshot_sample *sample = &snapshot->samples.items[i];
        struct snapshot_amount *first = find(snapshot, index, snapshot, sample);
        if (!first) {
            table_add(index, key_hash(snapshot, sample), i + 1);
            continue;
        }
        struct snapshot_amount *duplicate = snapshot_amounts(snapshot, i);
        for (size_t measure = 0; measure < snapshot->measure_count; measure++) {
            first[measure].count += duplicate[measure].count;
            first[measure].value += duplicate[measure].value;
            duplicate[measure] = (struct snapshot_amount){0};
        }
    }
}

static const char *find_mismatch(const struct snapshot *snapshot, const struct snapshot *base)
{
    if (strcmp(snapshot->format, base->format) != 0 ||
        snapshot->measure_count != base->measure_count)
        return "they are different kinds of profile";
    bool cumulative = false;
    for (size_t i = 0; i < snapshot->measure_count; i++) {
        const struct kind *a = &snapshot->measures[i], *b = &base->measures[i];
        if (strcmp(a->name, b->name) != 0 || strcmp(a->unit, b->unit) != 0)
            return "they are different kinds of profile";
        cumulative |= !kind_is_level(a);
    }
    if (!cumulative)
        return "this kind of profile is not cumulative; compare the two with `stackreel diff`";
    return snapshot->period == base->period ? NULL : "they were sampled at different rates";
}

struct balance {
    uint64_t records, shrunk; /* of the base */
    int64_t growth;           /* of all counts */
};

static void subtract_measure(struct snapshot *snapshot, const struct reel_table *index,
                             const struct snapshot *base, size_t measure, struct balance *balance)
{
    for (size_t i = 0; i < snapshot->samples.count; i++)
        balance->growth += snapshot_amounts(snapshot, i)[measure].count;
    for (size_t i = 0; i < base->samples.count; i++) {
        struct snapshot_amount before = snapshot_amounts(base, i)[measure], absent = {0};
        if (!before.count && !before.value)
            continue;
        struct snapshot_amount *amounts = find(snapshot, index, base, &base->samples.items[i]);
        struct snapshot_amount *now = amounts ? &amounts[measure] : &absent;
        now->count -= before.count;
        now->value -= before.value;
        balance->records++;
        balance->growth -= before.count;
        if (now->count < 0 || now->value < 0) {
            *now = (struct snapshot_amount){0};
            balance->shrunk++;
        }
    }
}

const char *snapshot_subtract(struct snapshot *snapshot, struct snapshot *base, uint64_t *shrunk)
{
    const char *problem = find_mismatch(snapshot, base);
    struct reel_table index = {0}, base_index = {0};
    sum_duplicates(snapshot, &index);
    sum_duplicates(base, &base_index);
    *shrunk = 0;
    for (size_t measure = 0; !problem && measure < snapshot->measure_count; measure++) {
        struct balance balance = {0};
        if (!kind_is_level(&snapshot->measures[measure]))
            subtract_measure(snapshot, &index, base, measure, &balance);
        *shrunk += balance.shrunk;
        if (balance.growth < 0)
            problem = "it has counted more, so it is the later one or of another process";
        else if (balance.shrunk > balance.records / 2)
            problem = "most of its records are gone or have shrunk, so it is of another process";
    }
    reel_table_deinit(&index);
    reel_table_deinit(&base_index);

    if (snapshot->duration_ns > base->duration_ns)
        snapshot->duration_ns -= base->duration_ns;
    if (base->start_unix_ns > 0 && snapshot->start_unix_ns > base->start_unix_ns) {
        snapshot->duration_ns = snapshot->start_unix_ns - base->start_unix_ns;
        snapshot->start_unix_ns = base->start_unix_ns;
    }
    return problem;
}
