/* The built-in kinds. */
#ifndef STACKREEL_ANALYZER_KINDS_H
#define STACKREEL_ANALYZER_KINDS_H

#include "analyzer/model.h"

/* In the order in which users see them. */
enum builtin {
    BUILTIN_CPU,
    BUILTIN_ALLOC,
    BUILTIN_INUSE,
    BUILTIN_PEAK,
    BUILTIN_MUTEX,
    BUILTIN_BLOCK,
    BUILTIN_WALL,
    BUILTIN_HOLDER,
    BUILTIN_MAPPED,
    BUILTIN_MAPPED_PEAK,
    BUILTIN_COUNT,
    /* No program's kind has ever had the name of one of these. A later name may be in use. */
    RESERVED_COUNT = BUILTIN_BLOCK + 1,
};

/* Users' word for `alloc` and `inuse` together. It is reserved too. */
#define HEAP_KINDS_NAME "heap"

/* A built-in kind gets this before its name where a program's or an import's own has that name. */
#define RENAMED_KIND_PREFIX "stackreel."

/* The coverage of threads' lifetimes. The name is not reserved, so look up no kind by it. */
#define WALL_COVERAGE "wall"

/* The same by CPU time and waits alone, beside the kind `wall`. It is stored, but not listed. */
#define WAITS_COVERAGE "waits"

/* The coverage of resident memory by the heap and mappings together. Look up no kind by it. */
#define MAPPED_COVERAGE "mapped"

struct builtin_kind {
    struct kind kind;
    enum builtin source; /* the kind whose events it is computed from; mostly itself */
    int track_hue;       /* this and the rest are for the report */
    const char *track_title;
    const char *meaning;
};

extern const struct builtin_kind builtins[BUILTIN_COUNT];

/* NULL for a kind of a program's or an import's own, even one that has a built-in kind's name. */
const struct builtin_kind *builtin_of(const struct kind *kind);

/* The kind that a reserved name stands for; NULL for any other name. */
const struct kind *reserved_kind(const char *name);

struct kind kind_from_log(const struct reel_kind *kind);

/* The kind whose events a log has for this one: `alloc` for `inuse`, and mostly itself. */
const struct kind *kind_source(const struct kind *kind);

/* Adds to the total of the same name, which keeps the larger period; or begins one. */
void kind_totals_add(kind_totals *totals, const struct kind_total *more);

/* Built-in kinds with reserved names come first, then programs' own by name, then the rest. */
void kinds_sort(kind_totals *kinds);

/* Whether it is built in, but leaves its name and the place of the default kind to others. */
static inline bool kind_yields(const struct kind *kind)
{
    return kind->sampling == REEL_SAMPLING_WALL || kind->sampling == REEL_SAMPLING_HOLD ||
           kind->sampling == REEL_SAMPLING_MAPPING;
}

/* Whether a log's events of it are blocks of memory, each live for a time. */
static inline bool kind_has_blocks(const struct kind *kind)
{
    return reel_kind_has_blocks(&(struct reel_kind){.sampling = kind->sampling});
}

/* Whether long events are all kept, and each short one that is kept weighs one period. */
static inline bool kind_is_sampled_as_waits(const struct kind *kind)
{
    return kind->sampling == REEL_SAMPLING_WAIT || kind->sampling == REEL_SAMPLING_HOLD;
}

/* Whether it measures a moment. Such amounts do not add up over time. */
static inline bool kind_is_level(const struct kind *kind)
{
    return kind->shape == KIND_LEVEL || kind->shape == KIND_PEAK;
}

/* `kind` may be NULL. */
static inline bool is_level_of_blocks(const struct kind *kind)
{
    return kind && kind_has_blocks(kind) && kind_is_level(kind);
}

#endif
