#include "analyzer/profile/profile.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/interner.h"
#include "common/memory.h"
#include "common/text/suggest.h"

void *profile_keep(struct profile *profile, void *memory)
{
    array_push(&profile->allocations, memory);
    return memory;
}

const struct summary *profile_summary(const struct profile *profile)
{
    return &profile->summary;
}

static int by_kind(const void *left, const void *right)
{
    const struct kind_total *a = left, *b = right;
    return kind_compare(&a->kind, &b->kind);
}

static void sort_kinds(kind_totals *kinds)
{
    if (kinds->count > 1)
        qsort(kinds->items, kinds->count, sizeof *kinds->items, by_kind);
}

void profile_sum_kinds(struct profile *profile)
{
    struct summary *summary = &profile->summary;
    struct interner names = {0};
    for (size_t i = 0; i < summary->recordings.count; i++) {
        kind_totals *parts = &summary->recordings.items[i].kinds;
        sort_kinds(parts);
        for (size_t j = 0; j < parts->count; j++) {
            const struct kind_total *part = &parts->items[j];
            uint32_t id = intern_text(&names, part->kind.name, NULL);
            if (id == summary->kinds.count)
                array_push(&summary->kinds, (struct kind_total){.kind = part->kind});
            struct kind_total *sum = &summary->kinds.items[id];
            sum->kind.period = MAX(sum->kind.period, part->kind.period);
            sum->samples += part->samples;
            sum->count += part->count;
            sum->value += part->value;
        }
    }
    interner_deinit(&names);
    sort_kinds(&summary->kinds);
}

const struct kind *profile_builtin(const struct profile *profile, enum builtin builtin)
{
    for (size_t i = 0; i < profile->summary.kinds.count; i++)
        if (builtin_of(&profile->summary.kinds.items[i].kind) == &builtins[builtin])
            return &profile->summary.kinds.items[i].kind;
    return NULL;
}

static void explain_missing_kind(const struct profile *profile, const char *name,
                                 struct reel_error *error)
{
    struct suggestion suggestion = {.typed = name};
    char all[512] = "";
    for (size_t i = 0; i < profile->summary.kinds.count; i++) {
        const char *known = profile->summary.kinds.items[i].kind.name;
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s", i ? ", " : "", known);
        suggestion_consider(&suggestion, known);
    }
    bool wants_heap = strcmp(name, HEAP_KINDS_NAME) == 0 && profile_builtin(profile, BUILTIN_INUSE);
    reel_error_set(error, ENOENT, "%s has no kind '%s' (it has %s)%s", profile->path, name, all,
                   wants_heap ? "; did you mean 'alloc' or 'inuse'?" : suggestion.text);
}

const struct kind *profile_kind(const struct profile *profile, const char *name,
                                struct reel_error *error)
{
    const kind_totals *kinds = &profile->summary.kinds;
    if (kinds->count == 0) {
        reel_error_set(error, ENOENT, "%s has no events of any kind", profile->path);
        return NULL;
    }
    for (size_t i = 0; i < kinds->count; i++)
        if (name ? strcmp(kinds->items[i].kind.name, name) == 0 : kinds->items[i].samples > 0)
            return &kinds->items[i].kind;
    if (!name)
        return &kinds->items[0].kind;
    explain_missing_kind(profile, name, error);
    return NULL;
}

void profile_deinit(struct profile *profile)
{
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        struct recording *recording = &profile->summary.recordings.items[i];
        free(recording->kinds.items);
        free(recording->processes.items);
        free(recording->phases.items);
        free(recording->losses.items);
    }
    for (size_t i = 0; i < profile->allocations.count; i++)
        free(profile->allocations.items[i]);
    free(profile->allocations.items);
    free(profile->summary.recordings.items);
    free(profile->summary.kinds.items);
    free(profile->summary.modules.items);
    free(profile->quality.gaps.items);
    free(profile->quality.losses.items);
    free(profile->functions.items);
    free(profile->locations.items);
    free(profile->stacks.items);
    free(profile->label_sets.items);
}
