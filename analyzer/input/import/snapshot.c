#include "analyzer/input/import/snapshot.h"

#include <math.h>

#include "common/deleted_mark.h"

enum {
    MAX_ITEMS = 1 << 23
};

void snapshot_deinit(struct snapshot *snapshot)
{
    free(snapshot->samples.items);
    free(snapshot->amounts.items);
    free(snapshot->frames.items);
    free(snapshot->labels.items);
    free(snapshot->locations.items);
    free(snapshot->lines.items);
    free(snapshot->mappings.items);
    free(snapshot->data_mappings.items);
    interner_deinit(&snapshot->texts);
    reel_table_deinit(&snapshot->location_index);
    *snapshot = (struct snapshot){0};
}

void snapshot_add_measure(struct snapshot *snapshot, struct kind kind)
{
    kind.name = intern_string(&snapshot->texts, kind.name);
    kind.unit = intern_string(&snapshot->texts, kind.unit);
    snapshot->measures[snapshot->measure_count++] = kind;
}

static bool same_location(const struct snapshot *snapshot, const struct snapshot_location *known,
                          const struct snapshot_location *wanted, const struct snapshot_line *lines)
{
    if (known->address != wanted->address || known->entry != wanted->entry ||
        known->mapping != wanted->mapping || known->exact != wanted->exact ||
        known->line_count != wanted->line_count)
        return false;
    for (size_t i = 0; i < known->line_count; i++) {
        const struct snapshot_line *line = &snapshot->lines.items[known->first_line + i];
        if (line->function != lines[i].function || line->file != lines[i].file ||
            line->line != lines[i].line || line->inlined != lines[i].inlined)
            return false;
    }
    return true;
}

uint32_t snapshot_add_location(struct snapshot *snapshot, struct snapshot_location location,
                               const struct snapshot_line *lines)
{
    uint64_t content = reel_hash_word(location.address);
    for (size_t i = 0; i < location.line_count; i++)
        content = reel_hash_text(lines[i].function,
                                 reel_hash_text(lines[i].file, content + lines[i].line));
    uint64_t hash = reel_hash_word(content + location.mapping) + reel_hash_word(location.entry);
    struct reel_probe probe = reel_table_probe(&snapshot->location_index, hash);
    for (uintptr_t item; (item = reel_table_next(&snapshot->location_index, &probe));)
        if (same_location(snapshot, &snapshot->locations.items[item - 1], &location, lines))
            return (uint32_t)(item - 1);

    /* One of two text snapshots may have lost its comments. */
    location.identity = snapshot->source == SOURCE_PPROF ? content : location.address;
    location.first_line = (uint32_t)snapshot->lines.count;
    for (size_t i = 0; i < location.line_count; i++)
        array_push(&snapshot->lines, lines[i]);
    array_push(&snapshot->locations, location);
    table_add(&snapshot->location_index, hash, snapshot->locations.count);
    return (uint32_t)(snapshot->locations.count - 1);
}

void snapshot_add_mapping(struct snapshot *snapshot, struct snapshot_mapping mapping)
{
    size_t size = size_without_deleted_mark(mapping.path, strlen(mapping.path));
    mapping.was_deleted = mapping.path[size];
    if (mapping.was_deleted)
        mapping.inode = 0; /* another file may have it by now */
    mapping.path = intern_and_free(&snapshot->texts, must_format("%.*s", (int)size, mapping.path));
    mapping.build_id = intern_string(&snapshot->texts, mapping.build_id);
    if (!mapping.is_data)
        array_push(&snapshot->mappings, mapping);
    else if (snapshot->data_mappings.count < SNAPSHOT_MAX_MAPPINGS)
        array_push(&snapshot->data_mappings, mapping);
}

struct snapshot_amount *snapshot_add_sample(struct snapshot *snapshot)
{
    array_push(&snapshot->samples,
               (struct snapshot_sample){.first_frame = (uint32_t)snapshot->frames.count,
                                        .first_label = (uint32_t)snapshot->labels.count});
    for (size_t i = 0; i < snapshot->measure_count; i++)
        array_push(&snapshot->amounts, (struct snapshot_amount){0});
    return snapshot_amounts(snapshot, snapshot->samples.count - 1);
}

void snapshot_add_frame(struct snapshot *snapshot, uint32_t location)
{
    array_push(&snapshot->frames, location);
    snapshot_last_sample(snapshot)->depth++;
}

void snapshot_add_label(struct snapshot *snapshot, const char *key, const char *value)
{
    array_push(&snapshot->labels, (struct reel_label){key, value});
    snapshot_last_sample(snapshot)->label_count++;
}

const char *snapshot_excess(const struct snapshot *snapshot)
{
    if (snapshot->samples.count > MAX_ITEMS)
        return "it has more than 2^23 records";
    if (snapshot->locations.count > MAX_ITEMS)
        return "it has more than 2^23 distinct addresses";
    return snapshot->labels.count > MAX_ITEMS ? "it has more than 2^23 labels" : NULL;
}

static int by_start(const void *left, const void *right)
{
    const struct snapshot_mapping *a = left, *b = right;
    return REEL_COMPARE(a->start, b->start);
}

static int by_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct snapshot_mapping *mapping = item;
    return (address >= mapping->end) - (address < mapping->start);
}

void snapshot_assign_mappings(struct snapshot *snapshot)
{
    struct snapshot_mapping *mappings = snapshot->mappings.items;
    if (!snapshot->mappings.count)
        return;
    reel_array_sort(&snapshot->mappings, by_start);
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        struct snapshot_location *location = &snapshot->locations.items[i];
        uint64_t address = location->address - !location->exact;
        struct snapshot_mapping *found =
            bsearch(&address, mappings, snapshot->mappings.count, sizeof *mappings, by_address);
        location->mapping = found ? (uint32_t)(found - mappings) + 1 : 0;
    }
}

static int64_t truncated(double number)
{
    return number < 0x1p63 ? (int64_t)number : INT64_MAX;
}

struct snapshot_amount snapshot_scale(const struct snapshot *snapshot, struct snapshot_amount raw)
{
    double count = (double)raw.count, value = (double)raw.value, period = (double)snapshot->period;
    if (snapshot->scaling == SCALING_HEAP && snapshot->period > 1) {
        if (!raw.count || !raw.value)
            return (struct snapshot_amount){0};
        double factor = 1 / (1 - exp(-(value / count) / period)); /* see format/weight.c */
        return (struct snapshot_amount){truncated(count * factor), truncated(value * factor)};
    }
    if (snapshot->scaling == SCALING_CYCLES) {
        double factor = snapshot->period_applied || snapshot->period < 1 ? 1 : period;
        double cycles_per_ns = snapshot->cycles_per_second / 1e9;
        return (struct snapshot_amount){truncated(count * factor),
                                        truncated(value * factor / cycles_per_ns)};
    }
    return raw;
}

bool snapshot_totals_fit(const struct snapshot *snapshot)
{
    for (size_t measure = 0; measure < snapshot->measure_count; measure++) {
        double total = 0;
        for (size_t sample = 0; sample < snapshot->samples.count; sample++) {
            struct snapshot_amount raw = snapshot_amounts(snapshot, sample)[measure];
            struct snapshot_amount scaled = snapshot_scale(snapshot, raw);
            total += fmax(fmax(fabs((double)raw.count), fabs((double)raw.value)),
                          fmax(fabs((double)scaled.count), fabs((double)scaled.value)));
        }
        if (total >= 0x1p62)
            return false;
    }
    return true;
}
