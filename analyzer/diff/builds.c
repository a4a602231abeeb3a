#include "analyzer/diff/builds.h"

#include <string.h>

#include "common/memory.h"

/* A part of a store lists the modules of the whole, so only its stacks tell which are its own. */
static bool *find_own_modules(const struct side *side)
{
    const struct profile *profile = side->profile;
    const struct summary *summary = &profile->summary;
    bool *is_own = must_alloc(summary->modules.count, sizeof *is_own);
    for (size_t i = 0; i < summary->modules.count; i++)
        is_own[i] = !summary->is_partial;
    for (size_t row = 0; summary->is_partial && row < side->selection.tally.rows.count; row++) {
        const struct profile_stack *stack =
            &profile->stacks.items[side->selection.tally.rows.items[row].key.stack];
        for (uint32_t i = 0; i < stack->depth; i++) {
            const struct profile_module *module =
                profile->locations.items[stack->frames[i].location].module;
            if (module)
                is_own[module - summary->modules.items] = true;
        }
    }
    return is_own;
}

/* Builds of one name share their locations, so then not even the stacks tell. */
static bool may_have_other_build(const struct summary *summary, const struct profile_module *module)
{
    for (size_t i = 0; summary->is_partial && i < summary->modules.count; i++) {
        const struct profile_module *other = &summary->modules.items[i];
        if (strcmp(other->name, module->name) == 0 &&
            strcmp(other->build_id, module->build_id) != 0)
            return true;
    }
    return false;
}

bool *find_shared_builds(const struct side *side, const struct side *other)
{
    if (side->profile == other->profile)
        return NULL;
    const struct summary *ours = &side->profile->summary, *theirs = &other->profile->summary;
    bool *is_theirs = find_own_modules(other);
    bool *is_shared = must_alloc(ours->modules.count + 1, sizeof *is_shared);
    for (size_t i = 0; i < ours->modules.count; i++) {
        const struct profile_module *module = &ours->modules.items[i];
        if (may_have_other_build(ours, module) || may_have_other_build(theirs, module))
            continue;
        for (size_t j = 0; j < theirs->modules.count; j++)
            is_shared[i] |= is_theirs[j] &&
                            strcmp(theirs->modules.items[j].name, module->name) == 0 &&
                            strcmp(theirs->modules.items[j].build_id, module->build_id) == 0;
    }
    free(is_theirs);
    return is_shared;
}

const char *comparable_name(const struct profile *profile, const struct profile_location *location,
                            const bool *is_shared)
{
    const char *name = profile->functions.items[location->function];
    if (!is_shared || !function_is_address(name) ||
        (location->module && is_shared[location->module - profile->summary.modules.items]))
        return name;
    return "[functions without symbols]";
}
