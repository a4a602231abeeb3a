#include "analyzer/input/import/pprof_kinds.h"

#include <string.h>

/* The sample types that stand for built-in kinds. */
static const struct known_type {
    const char *count, *value;
    enum builtin kind;
} known_types[] = {
    {"samples", "cpu", BUILTIN_CPU},
    {"alloc_objects", "alloc_space", BUILTIN_ALLOC},
    {"inuse_objects", "inuse_space", BUILTIN_INUSE},
    {"objects", "space", BUILTIN_INUSE},
    {"peak_objects", "peak_space", BUILTIN_PEAK},
    {"contentions", "delay", BUILTIN_MUTEX}, /* or block: see `wait_kind` */
};

static bool equal(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

/* How many of `to` one of `from` is; 0 if they do not convert. */
static int64_t unit_factor(const char *from, const char *to)
{
    static const char *const times[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    int64_t factor = 1;
    for (size_t i = 0; equal(to, times[0]) && i < REEL_COUNT_OF(times); i++, factor *= 1000)
        if (equal(from, times[i]))
            return factor;
    return equal(from, to);
}

static const struct known_type *find_known(struct sample_type type)
{
    for (size_t i = 0; i < REEL_COUNT_OF(known_types); i++)
        if (equal(type.name, known_types[i].value) &&
            unit_factor(type.unit, builtins[known_types[i].kind].kind.unit))
            return &known_types[i];
    return NULL;
}

/* Whether `count` holds the number of events behind `value`. */
static bool counts_for(struct sample_type count, struct sample_type value)
{
    const struct known_type *known = find_known(value);
    size_t length = strlen(value.name);
    if (!equal(count.unit, "count"))
        return false;
    if (known)
        return equal(count.name, known->count);
    return (strncmp(count.name, value.name, length) == 0 &&
            equal(count.name + length, "_events")) ||
           (equal(count.name, "samples") && !equal(value.unit, "count"));
}

/* A built-in kind has a fixed unit, so a foreign type of its name is renamed. */
static void add_foreign_measure(struct snapshot *snapshot, struct sample_type type)
{
    bool taken = !*type.name || reserved_kind(type.name) || equal(type.name, HEAP_KINDS_NAME);
    char *name = taken ? must_format("%s_%s", type.name, type.unit) : must_copy_text(type.name);
    enum kind_shape shape = equal(name, "goroutine") ? KIND_LEVEL : KIND_FLOW;
    snapshot_add_measure(snapshot, (struct kind){name, type.unit, .shape = shape});
    free(name);
}

static bool is_count_column(const struct sample_type *types, size_t count, size_t column)
{
    for (size_t i = 0; i < count; i++)
        if (counts_for(types[column], types[i]))
            return true;
    return false;
}

void pprof_choose_kinds(struct snapshot *snapshot, const struct sample_type *types, size_t count,
                        struct sample_type period_type, enum builtin wait_kind,
                        struct columns *columns)
{
    int64_t period_ns = 0;
    if (__builtin_mul_overflow(snapshot->period, unit_factor(period_type.unit, "nanoseconds"),
                               &period_ns))
        period_ns = 0;
    if (period_ns > 0)
        snapshot->period = period_ns;
    else if (!equal(period_type.unit, "bytes") || snapshot->period < 0)
        snapshot->period = 0;

    if (count == 1 && equal(types->name, "samples") && equal(period_type.name, "cpu") &&
        period_ns > 0) {
        *columns = (struct columns){0, 0, period_ns};
        snapshot_add_measure(snapshot, builtins[BUILTIN_CPU].kind);
        return;
    }
    for (size_t value = 0; value < count; value++) {
        if (is_count_column(types, count, value))
            continue;
        const struct known_type *known = find_known(types[value]);
        struct columns found = {
            equal(types[value].unit, "count") ? (int)value : NO_COLUMN, (int)value,
            known ? unit_factor(types[value].unit, builtins[known->kind].kind.unit) : 1};
        for (size_t i = 0; i < count; i++)
            if (counts_for(types[i], types[value]))
                found.count = (int)i;
        columns[snapshot->measure_count] = found;
        if (known)
            snapshot_add_measure(
                snapshot, builtins[known->kind == BUILTIN_MUTEX ? wait_kind : known->kind].kind);
        else
            add_foreign_measure(snapshot, types[value]);
    }
}
