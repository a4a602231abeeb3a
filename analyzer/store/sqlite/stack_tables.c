/* Writes the tables that describe stacks. */
#include <string.h>

#include "analyzer/store/sqlite/database.h"
#include "common/memory.h"

enum {
    LONGEST_STORED_TEXT = 2048
};

struct stack_writer {
    struct sql *sql;
    const struct resolver *resolver;
    struct profile *profile;
    uint32_t *location_ids; /* by the resolver's ids: ours plus 1, or 0 while unused */
    uint32_t *function_ids;
};

static void write_modules(struct sql *sql, const struct resolver *resolver)
{
    for (size_t i = 0; i < resolver_module_count(resolver); i++) {
        const struct module *module = resolver_module(resolver, i);
        sql_run(sql, "insert into module values (?, ?, ?, ?, ?, ?, ?)", sql_int(module->id),
                sql_text(basename(module->path)), sql_text(module->path),
                sql_text(module->build_id), sql_text(debug_info_name(module->debug_info)),
                sql_int(module->is_main), sql_text(module->problem));
    }
}

static void write_library_rules(struct sql *sql, const struct resolver *resolver)
{
    stored_rules rules = resolver_library_rules(resolver);
    for (size_t i = 0; i < rules.count; i++)
        sql_run(sql, "insert into library_rule values (null, ?, ?)", sql_text(rules.items[i].place),
                sql_text(rules.items[i].text));
    free(rules.items);
}

static uint32_t function_id(struct stack_writer *writer, const struct location *location)
{
    uint32_t *id = &writer->function_ids[location->function_id];
    if (!*id) {
        sql_run(writer->sql, "insert into function values (?, ?)",
                sql_int(writer->profile->functions.count), sql_text(location->function));
        struct function_home home = resolver_function_home(writer->resolver, location);
        if (home.file || home.is_unique)
            sql_run(writer->sql, "insert into function_home values (?, ?, ?)",
                    sql_int(writer->profile->functions.count), sql_text(home.file ?: ""),
                    sql_int(home.is_unique));
        array_push(&writer->profile->functions, location->function);
        *id = (uint32_t)writer->profile->functions.count;
    }
    return *id - 1;
}

static uint32_t location_id(struct stack_writer *writer, uint32_t resolver_id)
{
    uint32_t *id = &writer->location_ids[resolver_id];
    if (!*id) {
        const struct location *location = resolver_location(writer->resolver, resolver_id);
        uint32_t function = function_id(writer, location);
        sql_run(writer->sql, "insert into location values (?, ?, ?, ?, ?, ?)",
                sql_int(writer->profile->locations.count), sql_int(function),
                sql_text(location->file), sql_int(location->line),
                location->module ? sql_int(location->module->id) : sql_null,
                sql_text(origin_names[location->origin]));
        array_push(&writer->profile->locations, (struct profile_location){.function = function});
        *id = (uint32_t)writer->profile->locations.count;
    }
    return *id - 1;
}

static void write_text(struct sql *sql, const struct profile *profile, uint32_t id)
{
    const struct profile_stack *stack = &profile->stacks.items[id];
    char text[LONGEST_STORED_TEXT], *end = text;
    *end = '\0';
    for (uint32_t position = stack->depth; position-- > 0;) {
        uint32_t function = profile_function_at(profile, stack, position);
        end = memccpy(end, profile->functions.items[function], '\0',
                      (size_t)(text + sizeof text - end));
        if (!end)
            return;
        if (position > 0)
            end[-1] = ';';
    }
    sql_run(sql, "insert into stack_text values (?, ?)", sql_int(id), sql_text(text));
}

static void write_stack_rows(struct sql *sql, const struct profile *profile, uint32_t id)
{
    const struct profile_stack *stack = &profile->stacks.items[id];
    sql_run(sql, "insert into stack values (?, ?, ?, ?, ?)", sql_int(id), sql_int(stack->depth),
            sql_text(ending_names[stack->ending]),
            stack->depth ? sql_int(profile_function_at(profile, stack, 0)) : sql_null,
            sql_blob(stack->frames, stack->depth * sizeof *stack->frames));
    write_text(sql, profile, id);
}

static void write_stack(struct stack_writer *writer, const struct logical_stack *logical)
{
    struct stack_frame *frames = must_copy(logical->frames, logical->depth * sizeof *frames);
    profile_keep(writer->profile, frames);
    for (uint32_t i = 0; i < logical->depth; i++)
        frames[i].location = location_id(writer, frames[i].location) & INT32_MAX;
    struct profile_stack stack = {logical->depth, logical->ending, frames};
    array_push(&writer->profile->stacks, stack);
    write_stack_rows(writer->sql, writer->profile, store_stack_id(logical));
}

void write_stack_tables(struct sql *sql, const struct resolver *resolver, struct profile *stacks)
{
    /* Every function has a location, so there are no more functions than locations. */
    size_t location_count = resolver_location_count(resolver);
    struct stack_writer writer = {sql, resolver, stacks,
                                  must_alloc(location_count, sizeof *writer.location_ids),
                                  must_alloc(location_count, sizeof *writer.function_ids)};
    write_modules(sql, resolver);
    write_library_rules(sql, resolver);
    array_push(&writer.profile->stacks, (struct profile_stack){0});
    for (size_t i = 0; i < resolver_stack_count(resolver); i++)
        write_stack(&writer, resolver_stack(resolver, i));
    free(writer.location_ids);
    free(writer.function_ids);
}

void copy_stack_tables(struct sql *sql, const struct profile *profile)
{
    for (size_t id = 0; id < profile->functions.count; id++)
        sql_run(sql, "insert into function values (?, ?)", sql_int(id),
                sql_text(profile->functions.items[id]));
    for (size_t id = 0; id < profile->locations.count; id++) {
        const struct profile_location *location = &profile->locations.items[id];
        const struct profile_module *module = location->module;
        sql_run(sql, "insert into location values (?, ?, ?, ?, ?, ?)", sql_int(id),
                sql_int(location->function), sql_text(location->file), sql_int(location->line),
                module ? sql_int(module - profile->summary.modules.items) : sql_null,
                sql_text(origin_names[module ? module->origin : ORIGIN_NATIVE]));
    }
    struct profile stored = *profile; /* without the managed stacks, which follow */
    stored.stacks.count = (size_t)profile->summary.stack_count + 1;
    for (uint32_t id = 1; id < stored.stacks.count; id++)
        write_stack_rows(sql, &stored, id);
    write_call_tree(sql, &stored);
}
