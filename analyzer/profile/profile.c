#include "analyzer/profile/profile.h"

#include <errno.h>
#include <string.h>

#include "analyzer/stacks/rules.h"
#include "common/memory.h"
#include "common/text/strings.h"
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

void profile_keep_rule_warning(void *context, char *warning)
{
    struct profile *profile = context;
    array_push(&profile->rule_warnings, profile_keep(profile, warning));
}

void profile_warn_of_options(const struct profile *profile, warn_function *warn)
{
    if (profile->ignored_symbols)
        warn("%s is already analyzed: --binary, --debug-dir, --sysroot and --rules do not change it"
             " (but for 'library' and 'own' rules)",
             profile->path);
    for (size_t i = 0; i < profile->rule_warnings.count; i++)
        warn("%s: %s", profile->path, profile->rule_warnings.items[i]);
}

bool function_is_address(const char *name)
{
    const char *plus = strrchr(name, '+'), *number = plus ? plus + 1 : name;
    return has_prefix(number, "0x") && !number[2 + strspn(number + 2, HEX_DIGITS)];
}

bool function_lacks_name(const char *name)
{
    return (function_is_address(name) && !has_prefix(name, "[vdso]")) ||
           strcmp(name, REEL_UNNAMED_CODE) == 0;
}

const struct kind *profile_builtin(const struct profile *profile, enum builtin builtin)
{
    for (size_t i = 0; i < profile->summary.kinds.count; i++)
        if (builtin_of(&profile->summary.kinds.items[i].kind) == &builtins[builtin])
            return &profile->summary.kinds.items[i].kind;
    return NULL;
}

const struct kind *profile_source_of(const struct profile *profile, const struct kind *kind)
{
    const struct builtin_kind *builtin = builtin_of(kind);
    return (builtin ? profile_builtin(profile, builtin->source) : NULL) ?: kind;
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
    if (strcmp(name, builtins[BUILTIN_MAPPED].kind.name) == 0 ||
        strcmp(name, builtins[BUILTIN_MAPPED_PEAK].kind.name) == 0) {
        reel_error_set(error, ENOENT, "%s has no kind '%s' (it has %s); " NEEDS_LIBRARY("mmap"),
                       profile->path, name, all);
        return;
    }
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
    /* A script that names no kind gets the one that it got before `wall` was recorded. */
    bool has_only_yielding = kind_yields(&kinds->items[0].kind);
    for (size_t i = 0; i < kinds->count; i++) {
        const struct kind_total *total = &kinds->items[i];
        if (name ? strcmp(total->kind.name, name) == 0
                 : total->samples > 0 && (has_only_yielding || !kind_yields(&total->kind)))
            return &total->kind;
    }
    if (!name)
        return &kinds->items[0].kind;
    explain_missing_kind(profile, name, error);
    return NULL;
}

const struct kind *profile_mapped_kind(const struct profile *profile, const char *name)
{
    const struct kind *mapped = profile_builtin(profile, BUILTIN_MAPPED);
    if (!name)
        return profile_builtin(profile, BUILTIN_INUSE) ? NULL : mapped;
    bool is_meant = mapped && (strcmp(name, mapped->name) == 0 ||
                               strcmp(name, builtins[BUILTIN_MAPPED].kind.name) == 0);
    return is_meant ? mapped : NULL;
}

struct function_cost *sum_functions(const struct profile *profile, const struct tally *tally)
{
    struct function_cost *costs = must_alloc(profile->functions.count, sizeof *costs);
    size_t *last_rows = must_alloc(profile->functions.count, sizeof *last_rows); /* plus 1 */
    for (size_t row = 0; row < tally->rows.count; row++) {
        const struct profile_stack *stack =
            &profile->stacks.items[tally->rows.items[row].key.stack];
        int64_t value = tally->rows.items[row].amount.value;
        for (uint32_t position = 0; position < stack->depth; position++) {
            uint32_t id = profile_function_at(profile, stack, position);
            if (position == 0)
                costs[id].self = saturating_add(costs[id].self, value);
            if (last_rows[id] != row + 1)
                costs[id].total = saturating_add(costs[id].total, value);
            last_rows[id] = row + 1;
        }
    }
    for (size_t id = 0; id < profile->functions.count; id++)
        costs[id].name = last_rows[id] ? profile->functions.items[id] : NULL;
    free(last_rows);
    return costs;
}

void recording_deinit(struct recording *recording)
{
    free(recording->tags.items);
    free(recording->kinds.items);
    free(recording->processes.items);
    free(recording->phases.items);
    free(recording->losses.items);
    free(recording->coverages.items);
}

void profile_deinit(struct profile *profile)
{
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        recording_deinit(&profile->summary.recordings.items[i]);
    for (size_t i = 0; i < profile->allocations.count; i++)
        free(profile->allocations.items[i]);
    free(profile->allocations.items);
    free(profile->summary.recordings.items);
    free(profile->summary.kinds.items);
    free(profile->summary.modules.items);
    free(profile->summary.endings.items);
    free(profile->rule_warnings.items);
    free(profile->stored_rules.items);
    if (profile->library_rules)
        rules_deinit(profile->library_rules);
    free(profile->library_rules);
    free(profile->activities.items);
    free(profile->functions.items);
    free(profile->locations.items);
    free(profile->stacks.items);
    free(profile->label_sets.items);
}

struct profile profile_borrow(const struct profile *profile)
{
    return (struct profile){.store = profile->store, .summary = profile->summary};
}

void profile_give_back(struct profile *borrower)
{
    borrower->summary = (struct summary){0};
    profile_deinit(borrower);
}
