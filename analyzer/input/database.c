#include "analyzer/input/database.h"

#include <errno.h>

#include "analyzer/input/replay.h"
#include "common/memory.h"

struct database_input {
    struct profile profile;
    struct function_home *homes; /* NULL until the stacks are loaded */
    const struct resolver *resolver;
    uint32_t *stack_ids; /* the writer's, by the database's */
};

struct database_input *database_input_open(const char *path, struct reel_error *error)
{
    const struct store_type *type = store_type_for(path);
    if (!type->dump) {
        reel_error_set(error, ENOTSUP,
                       "a server's database cannot be an input; give the logs, or SQLite files");
        return NULL;
    }
    struct database_input *input = must_alloc(1, sizeof *input);
    input->profile = (struct profile){path, type->open(path), .purpose = FOR_MERGING};
    type->load_summary(&input->profile);
    if (store_check(input->profile.store, error))
        return input;
    database_input_close(input);
    return NULL;
}

void database_input_close(struct database_input *input)
{
    if (!input)
        return;
    input->profile.store->type->close(input->profile.store);
    profile_deinit(&input->profile);
    free(input->homes);
    free(input->stack_ids);
    free(input);
}

const struct summary *database_input_summary(const struct database_input *input)
{
    return &input->profile.summary;
}

static const struct module *adopt_module(struct resolver *resolver,
                                         const struct profile_module *stored)
{
    struct module module = {.path = stored->path,
                            .build_id = stored->build_id,
                            .origin = stored->origin,
                            .is_main = stored->is_main,
                            .problem = stored->problem};
    for (enum debug_info info = DEBUG_INFO_MISSING; info <= DEBUG_INFO_RUNTIME; info++)
        if (strcmp(stored->debug_info, debug_info_name(info)) == 0)
            module.debug_info = info;
    return resolver_adopt_module(resolver, &module);
}

/* A profile may have a location and stacks of its own after the stored ones; those stay behind. */
static void adopt_stacks(struct database_input *input, struct resolver *resolver)
{
    const struct profile *profile = &input->profile;
    const struct summary *summary = &profile->summary;
    const struct module **modules = must_alloc(summary->modules.count, sizeof *modules);
    for (size_t i = 0; i < summary->modules.count; i++)
        modules[i] = adopt_module(resolver, &summary->modules.items[i]);
    const struct location **locations = must_alloc(profile->locations.count, sizeof *locations);
    REEL_ARRAY(struct stack_frame) frames = {0};
    for (size_t id = 1; id <= summary->stack_count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        array_reserve(&frames, stack->depth);
        for (uint32_t i = 0; i < stack->depth; i++) {
            const struct profile_location *stored =
                &profile->locations.items[stack->frames[i].location];
            const struct location **location = &locations[stack->frames[i].location];
            if (!*location)
                *location = resolver_adopt_location(
                    resolver,
                    &(struct location){
                        .line = stored->line,
                        .function = profile->functions.items[stored->function],
                        .file = stored->file,
                        .module = stored->module ? modules[stored->module - summary->modules.items]
                                                 : NULL},
                    input->homes[stored->function]);
            frames.items[i] =
                (struct stack_frame){(*location)->id & INT32_MAX, stack->frames[i].inlined};
        }
        input->stack_ids[id] = store_stack_id(
            resolver_adopt_stack(resolver, frames.items, stack->depth, stack->ending));
    }
    for (size_t i = 0; i < profile->stored_rules.count; i++)
        resolver_adopt_rule(resolver, profile->stored_rules.items[i]);
    free(frames.items);
    free(locations);
    free(modules);
    input->resolver = resolver;
}

static void load_stacks(struct database_input *input)
{
    struct profile *profile = &input->profile;
    profile->store->type->load_stacks(profile);
    input->homes = must_alloc(profile->functions.count, sizeof *input->homes);
    input->stack_ids = must_alloc(profile->stacks.count, sizeof *input->stack_ids);
    profile->store->type->load_homes(profile, input->homes);
}

bool database_input_add(struct database_input *input, const struct recording *recording,
                        struct store_writer *writer, struct resolver *resolver,
                        struct reel_error *error)
{
    if (!input->homes)
        load_stacks(input);
    if (!store_check(input->profile.store, error))
        return false;
    if (input->resolver != resolver)
        adopt_stacks(input, resolver);
    replay_recording(&input->profile, recording, input->stack_ids, writer);
    return store_writer_check(writer, error) && store_check(input->profile.store, error);
}

struct recording_names names_lacking_in(const struct recording *recording,
                                        const struct recording_names *names)
{
    struct recording_names lacking = {.host = recording->host ? NULL : names->host};
    for (size_t i = 0; i < names->tags.count; i++)
        if (!tags_have_key(&recording->tags, names->tags.items[i]))
            array_push(&lacking.tags, names->tags.items[i]);
    return lacking;
}
