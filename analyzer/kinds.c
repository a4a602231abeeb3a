#include "analyzer/kinds.h"

#include <string.h>
#include <sys/param.h>

#include "common/memory.h"

/* clang-format off */
const struct builtin_kind builtins[BUILTIN_COUNT] = {
    [BUILTIN_CPU]   = {{"cpu", "nanoseconds", REEL_SAMPLING_CPU, KIND_FLOW, 0},
                       BUILTIN_CPU, 27, "CPU", "Time spent running on a processor"},
    [BUILTIN_ALLOC] = {{"alloc", "bytes", REEL_SAMPLING_HEAP, KIND_FLOW, 0},
                       BUILTIN_ALLOC, 150, "Live heap", "Bytes allocated, whether freed later or not"},
    [BUILTIN_INUSE] = {{"inuse", "bytes", REEL_SAMPLING_HEAP, KIND_LEVEL, 0},
                       BUILTIN_ALLOC, 0, NULL, "Bytes still allocated at the end"},
    [BUILTIN_PEAK]  = {{"peak", "bytes", REEL_SAMPLING_HEAP, KIND_PEAK, 0},
                       BUILTIN_ALLOC, 0, NULL, "Bytes allocated when the heap was largest"},
    [BUILTIN_MUTEX] = {{"mutex", "nanoseconds", REEL_SAMPLING_WAIT, KIND_DURATION, 0},
                       BUILTIN_MUTEX, 350, "Lock waits", "Time spent waiting for locks"},
    [BUILTIN_BLOCK] = {{"block", "nanoseconds", REEL_SAMPLING_WAIT, KIND_DURATION, 0},
                       BUILTIN_BLOCK, 262, "Blocked", "Time spent sleeping or waiting for events"},
    [BUILTIN_WALL]  = {{"wall", "nanoseconds", REEL_SAMPLING_WALL, KIND_DURATION, 0},
                       BUILTIN_WALL, 205, "Threads", "Threads' time: running, runnable or blocked"},
    [BUILTIN_HOLDER] = {{"holder", "nanoseconds", REEL_SAMPLING_HOLD, KIND_FLOW, 0},
                       BUILTIN_HOLDER, 320, "Lock holders",
                       "Time that others waited for a lock, by the stack that released it"},
    [BUILTIN_MAPPED] = {{"mapped", "bytes", REEL_SAMPLING_MAPPING, KIND_LEVEL, 0},
                       BUILTIN_MAPPED, 95, "Mapped",
                       "Anonymous memory still mapped at the end, but for the C library's own"},
    [BUILTIN_MAPPED_PEAK] = {{"mapped_peak", "bytes", REEL_SAMPLING_MAPPING, KIND_PEAK, 0},
                       BUILTIN_MAPPED, 0, NULL, "Anonymous memory mapped when there was most"},
};
/* clang-format on */

const struct builtin_kind *builtin_of(const struct kind *kind)
{
    for (const struct builtin_kind *at = builtins; at < builtins + BUILTIN_COUNT; at++)
        if (at->kind.sampling == kind->sampling &&
            (kind_yields(kind) ? (at->kind.shape == KIND_PEAK) == (kind->shape == KIND_PEAK)
                               : strcmp(at->kind.name, kind->name) == 0))
            return at;
    return NULL;
}

const struct kind *reserved_kind(const char *name)
{
    for (size_t i = 0; i < RESERVED_COUNT; i++)
        if (strcmp(builtins[i].kind.name, name) == 0)
            return &builtins[i].kind;
    return NULL;
}

struct kind kind_from_log(const struct reel_kind *kind)
{
    struct kind typed = {kind->name, kind->unit, kind->sampling, KIND_FLOW, (int64_t)kind->period};
    const struct builtin_kind *builtin = builtin_of(&typed);
    if (builtin)
        typed.shape = builtin->kind.shape;
    return typed;
}

const struct kind *kind_source(const struct kind *kind)
{
    const struct builtin_kind *builtin = builtin_of(kind);
    return builtin && builtin != &builtins[builtin->source] ? &builtins[builtin->source].kind
                                                            : kind;
}

void kind_totals_add(kind_totals *totals, const struct kind_total *more)
{
    for (size_t i = 0; i < totals->count; i++) {
        struct kind_total *total = &totals->items[i];
        if (strcmp(total->kind.name, more->kind.name) != 0)
            continue;
        total->kind.period = MAX(total->kind.period, more->kind.period);
        total->samples += more->samples;
        total->count += more->count;
        total->value += more->value;
        return;
    }
    array_push(totals, *more);
}

static int by_kind(const void *left, const void *right)
{
    const struct kind_total *a = left, *b = right;
    const struct builtin_kind *first = builtin_of(&a->kind), *second = builtin_of(&b->kind);
    if (kind_yields(&a->kind) != kind_yields(&b->kind))
        return kind_yields(&a->kind) ? 1 : -1;
    if (first && second)
        return (int)(first - second);
    return first ? -1 : second ? 1 : strcmp(a->kind.name, b->kind.name);
}

void kinds_sort(kind_totals *kinds)
{
    reel_array_sort(kinds, by_kind);
}
