#include "analyzer/export/pprof_tables.h"

#include "common/memory.h"
#include "common/text/escape.h"

/* Merged stacks have no addresses. Each mapping still gets a range of its own, since readers expect
 * one. */
#define MAPPING_SIZE (UINT64_C(1) << 32)

struct mapping_key {
    int64_t filename, build_id;
};

struct function_key {
    int64_t name, filename;
};

struct line_key {
    uint32_t function_id, line, mapping_id;
};

int64_t pprof_string(struct pprof_tables *tables, const char *text)
{
    char *repaired = escape_invalid_utf8(text); /* strict readers refuse the file otherwise */
    uint32_t index = intern_text(&tables->strings, repaired ? repaired : text, NULL);
    free(repaired);
    return index;
}

static uint32_t mapping_id(struct pprof_tables *tables, const struct profile_module *module)
{
    struct mapping_key key;
    key.filename = pprof_string(tables, module ? module->path : "[generated]");
    key.build_id = pprof_string(tables, module ? module->build_id : "");
    return intern(&tables->mappings, &key, sizeof key, NULL) + 1;
}

static struct pprof_source *source_for(struct pprof_tables *tables, const struct profile *profile)
{
    for (size_t i = 0; i < tables->sources.count; i++)
        if (tables->sources.items[i].profile == profile)
            return &tables->sources.items[i];
    struct pprof_source source = {profile, must_alloc(profile->locations.count, sizeof(uint32_t)),
                                  must_alloc(profile->locations.count, sizeof(uint32_t))};
    array_push(&tables->sources, source);
    return &tables->sources.items[tables->sources.count - 1];
}

/* The first mapping must be the executable: take that of the first stack, from the root. */
static void map_executable(struct pprof_tables *tables, const struct profile *profile,
                           const struct profile_stack *stack)
{
    for (uint32_t position = stack->depth; position-- > 0;) {
        const struct profile_module *module =
            profile->locations.items[stack->frames[position].location].module;
        if (module && module->is_main)
            mapping_id(tables, module);
    }
    for (size_t i = 0; i < profile->summary.modules.count && !tables->mappings.entries.count; i++)
        if (profile->summary.modules.items[i].is_main)
            mapping_id(tables, &profile->summary.modules.items[i]);
}

static uint32_t line_id(struct pprof_tables *tables, struct pprof_source *source, uint32_t index)
{
    if (!source->lines[index]) {
        const struct profile_location *location = &source->profile->locations.items[index];
        struct function_key function;
        function.name = pprof_string(tables, source->profile->functions.items[location->function]);
        function.filename = pprof_string(tables, location->file);
        struct line_key line = {intern(&tables->functions, &function, sizeof function, NULL) + 1,
                                location->line, mapping_id(tables, location->module)};
        source->lines[index] = intern(&tables->lines, &line, sizeof line, NULL) + 1;
    }
    return source->lines[index];
}

static uint32_t location_id(struct pprof_tables *tables, struct pprof_source *source,
                            const struct stack_frame *frames, size_t count)
{
    uint32_t *known = count == 1 ? &source->lone_locations[frames->location] : &(uint32_t){0};
    if (!*known) {
        array_reserve(&tables->chain, count);
        for (size_t i = 0; i < count; i++)
            tables->chain.items[i] = line_id(tables, source, frames[i].location);
        *known =
            intern(&tables->locations, tables->chain.items, count * sizeof(uint32_t), NULL) + 1;
    }
    return *known;
}

size_t pprof_locations(struct pprof_tables *tables, const struct profile *profile,
                       const struct profile_stack *stack, uint64_t *ids)
{
    if (tables->mappings.entries.count == 0)
        map_executable(tables, profile, stack);
    struct pprof_source *source = source_for(tables, profile);
    size_t count = 0;
    for (uint32_t first = 0, last = 0; last < stack->depth; last++) {
        if (stack->frames[last].inlined && last + 1 < stack->depth)
            continue;
        ids[count++] = location_id(tables, source, stack->frames + first, last + 1 - first);
        first = last + 1;
    }
    return count;
}

/* protobuf-c takes a repeated message as an array of pointers. These point at fresh messages. */
static void *make_messages(struct pprof_tables *tables, const ProtobufCMessageDescriptor *type,
                           size_t count)
{
    void **pointers = must_alloc(count, sizeof *pointers + type->sizeof_message);
    array_push(&tables->allocations, pointers);
    for (size_t i = 0; i < count; i++) {
        pointers[i] = (char *)(pointers + count) + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

static void attach_mappings(struct pprof_tables *tables, PprofProfile *message)
{
    message->n_mapping = tables->mappings.entries.count;
    message->mapping =
        make_messages(tables, &perftools__profiles__mapping__descriptor, message->n_mapping);
    for (size_t i = 0; i < message->n_mapping; i++) {
        const struct mapping_key *key = tables->mappings.entries.items[i].data;
        Perftools__Profiles__Mapping *mapping = message->mapping[i];
        mapping->id = i + 1;
        mapping->memory_start = mapping->id * MAPPING_SIZE;
        mapping->memory_limit = mapping->memory_start + MAPPING_SIZE;
        mapping->filename = key->filename;
        mapping->build_id = key->build_id;
        mapping->has_functions = mapping->has_filenames = true;
        mapping->has_line_numbers = mapping->has_inline_frames = true;
    }
}

/* system_name stays empty, which keeps pprof from shortening the name. */
static void attach_functions(struct pprof_tables *tables, PprofProfile *message)
{
    message->n_function = tables->functions.entries.count;
    message->function =
        make_messages(tables, &perftools__profiles__function__descriptor, message->n_function);
    for (size_t i = 0; i < message->n_function; i++) {
        const struct function_key *key = tables->functions.entries.items[i].data;
        message->function[i]->id = i + 1;
        message->function[i]->name = key->name;
        message->function[i]->filename = key->filename;
    }
}

static void attach_locations(struct pprof_tables *tables, PprofProfile *message)
{
    message->n_location = tables->locations.entries.count;
    message->location =
        make_messages(tables, &perftools__profiles__location__descriptor, message->n_location);
    for (size_t i = 0; i < message->n_location; i++) {
        const uint32_t *chain = tables->locations.entries.items[i].data;
        Perftools__Profiles__Location *location = message->location[i];
        location->id = i + 1;
        location->n_line = tables->locations.entries.items[i].size / sizeof *chain;
        location->line =
            make_messages(tables, &perftools__profiles__line__descriptor, location->n_line);
        for (size_t j = 0; j < location->n_line; j++) {
            const struct line_key *key = tables->lines.entries.items[chain[j] - 1].data;
            location->line[j]->function_id = key->function_id;
            location->line[j]->line = key->line;
            location->mapping_id = key->mapping_id;
        }
    }
}

void pprof_tables_attach(struct pprof_tables *tables, PprofProfile *message)
{
    attach_mappings(tables, message);
    attach_functions(tables, message);
    attach_locations(tables, message);
    message->n_string_table = tables->strings.entries.count;
    message->string_table = must_alloc(message->n_string_table, sizeof(char *));
    array_push(&tables->allocations, message->string_table);
    for (size_t i = 0; i < message->n_string_table; i++)
        message->string_table[i] = tables->strings.entries.items[i].data;
}

void pprof_tables_deinit(struct pprof_tables *tables)
{
    for (size_t i = 0; i < tables->sources.count; i++) {
        free(tables->sources.items[i].lines);
        free(tables->sources.items[i].lone_locations);
    }
    for (size_t i = 0; i < tables->allocations.count; i++)
        free(tables->allocations.items[i]);
    free(tables->sources.items);
    free(tables->chain.items);
    free(tables->allocations.items);
    interner_deinit(&tables->strings);
    interner_deinit(&tables->mappings);
    interner_deinit(&tables->functions);
    interner_deinit(&tables->lines);
    interner_deinit(&tables->locations);
}
