/* What the importers' fuzz targets share. */
#ifndef STACKREEL_TESTS_FUZZ_IMPORT_TARGET_H
#define STACKREEL_TESTS_FUZZ_IMPORT_TARGET_H

#include <string.h>

#include "analyzer/input/import/parse.h"
#include "tests/fuzz/fuzz.h"

static inline void check_indexes(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->samples.count; i++) {
        const struct snapshot_sample *sample = &snapshot->samples.items[i];
        fuzz_check(sample->depth <= REEL_MAX_DEPTH);
        fuzz_check(sample->first_frame + sample->depth <= snapshot->frames.count);
        fuzz_check(sample->first_label + sample->label_count <= snapshot->labels.count);
    }
    for (size_t i = 0; i < snapshot->frames.count; i++)
        fuzz_check(snapshot->frames.items[i] < snapshot->locations.count);
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        fuzz_check(location->mapping <= snapshot->mappings.count);
        fuzz_check(location->first_line + location->line_count <= snapshot->lines.count);
        fuzz_check(location->line_count || !location->entry);
    }
}

/* A snapshot less itself has nothing cumulative left. */
static inline void check_delta(struct snapshot *snapshot, struct snapshot *same)
{
    uint64_t shrunk;
    if (snapshot_subtract(snapshot, same, &shrunk))
        return;
    fuzz_check(shrunk == 0);
    for (size_t i = 0; i < snapshot->amounts.count; i++)
        fuzz_check(kind_is_level(&snapshot->measures[i % snapshot->measure_count]) ||
                   (!snapshot->amounts.items[i].count && !snapshot->amounts.items[i].value));
}

/* Reads the input as it is, or, unless it starts as `start` does, behind that. */
static inline int fuzz_import(const void *start, size_t start_size, const uint8_t *data,
                              size_t size)
{
    if (!start_size || (size && data[0] == *(const uint8_t *)start))
        start_size = 0;
    uint8_t *bytes = must_alloc(start_size + size + !size, 1);
    memcpy(bytes, start, start_size);
    memcpy(bytes + start_size, data, size);
    struct snapshot snapshot = {0}, same = {0};
    struct reel_error error = {0};
    if (snapshot_parse("input", bytes, start_size + size, &snapshot, &error)) {
        check_indexes(&snapshot);
        fuzz_check(snapshot_parse("input", bytes, start_size + size, &same, &error));
        check_delta(&snapshot, &same);
    } else {
        fuzz_check(strncmp(error.message, "input", strlen("input")) == 0);
    }
    snapshot_deinit(&snapshot);
    snapshot_deinit(&same);
    free(bytes);
    return 0;
}

#endif
