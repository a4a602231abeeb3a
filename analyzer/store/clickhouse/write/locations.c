/* Whether two locations are in one function cannot be told from either alone. So the resolver's
 * rule is applied again, to the server's locations of the same names and then the new ones. */
#include "analyzer/store/clickhouse/write/locations.h"

#include "analyzer/stacks/locations.h"

static uint64_t text_id(const char *text)
{
    return content_id(text, strlen(text) + 1);
}

uint64_t module_content_id(const struct module *module)
{
    return text_id(module->origin == ORIGIN_NATIVE && *module->build_id ? module->build_id
                                                                        : module->path);
}

static uint64_t id_of_words(const uint64_t *words, size_t count)
{
    return content_id(words, count * sizeof *words);
}

uint64_t location_content_id(struct location_ids *locations, uint32_t resolver_id)
{
    while (locations->ids.count <= resolver_id)
        array_push(&locations->ids, 0);
    uint64_t *id = &locations->ids.items[resolver_id];
    if (!*id) {
        const struct location *location = resolver_location(locations->resolver, resolver_id);
        uint64_t words[] = {text_id(location->function), text_id(location->file), location->line,
                            text_id(location->module ? location->module->name : ""),
                            text_id(origin_names[location->origin])};
        *id = id_of_words(words, REEL_COUNT_OF(words));
        array_push(&locations->unsent, resolver_id);
    }
    return *id;
}

void location_ids_deinit(struct location_ids *locations)
{
    free(locations->ids.items);
    free(locations->unsent.items);
}

struct shipment {
    struct sender *sender;
    const struct resolver *resolver;
    struct reel_table present; /* by location id */
    struct interner texts;
    struct reel_table modules; /* by id */
    struct locations grouped;
    REEL_ARRAY(uint64_t) function_ids; /* by those of `grouped` */
};

static void find_present(void *argument, const char *ids)
{
    struct shipment *shipment = argument;
    struct rows *row = rows_query(&shipment->sender->client, "i",
                                  "location_id from location%s where location_id in (%s)",
                                  shipment->sender->all, ids);
    while (rows_next(row))
        table_add(&shipment->present, reel_hash_word((uint64_t)rows_int(row, 0)), 1);
}

/* What the rule looks at. */
struct function_marks {
    const char *name, *home, *module;
    uint64_t module_id;
    enum origin origin;
    bool is_unique;
};

/* Returns the id of the function that fits, or else takes `new_id` for a new one. */
static uint64_t place_function(struct shipment *shipment, struct function_marks marks,
                               uint64_t new_id)
{
    uint64_t hash = reel_hash_word(marks.module_id);
    struct module *module = (struct module *)reel_table_find(&shipment->modules, hash);
    if (marks.module_id && !module) {
        must(module = reel_table_add_new(&shipment->modules, hash, sizeof *module));
        module->name = intern_string(&shipment->texts, marks.module);
        module->id = (uint32_t)shipment->modules.count;
        module->origin = marks.origin;
    }
    struct source_frame frame = {
        .function = intern_string(&shipment->texts, marks.name),
        .home = *marks.home ? intern_string(&shipment->texts, marks.home) : NULL,
        .module = module,
        .line = (uint32_t)shipment->grouped.list.count, /* so that it is a new location */
        .is_unique = marks.is_unique,
    };
    uint32_t function = locations_frame(&shipment->grouped, &frame).location->function_id;
    if (function == shipment->function_ids.count)
        array_push(&shipment->function_ids, new_id);
    return shipment->function_ids.items[function];
}

static void find_namesakes(void *argument, const char *name_ids)
{
    struct shipment *shipment = argument;
    struct rows *row = rows_query(
        &shipment->sender->client, "isssisb",
        "function_id, function, home, any(module), any(module_id), origin, is_unique"
        " from location%s where name_id in (%s) group by function_id, function, home, origin,"
        " is_unique order by function_id, home desc, is_unique",
        shipment->sender->all, name_ids);
    while (rows_next(row)) {
        enum origin origin = ORIGIN_NATIVE;
        for (enum origin other = 0; origin_names[other]; other++)
            origin = strcmp(origin_names[other], rows_text(row, 5)) == 0 ? other : origin;
        place_function(shipment,
                       (struct function_marks){rows_text(row, 1), rows_text(row, 2),
                                               rows_text(row, 3), (uint64_t)rows_int(row, 4),
                                               origin, rows_int(row, 6)},
                       (uint64_t)rows_int(row, 0));
    }
}

static void put_location(row_buffer *rows, struct shipment *shipment,
                         const struct location *location, uint64_t id)
{
    const struct module *module = location->module;
    struct function_home home = resolver_function_home(shipment->resolver, location);
    struct function_marks marks = {
        location->function,         home.file ?: "",
        module ? module->name : "", module ? module_content_id(module) : 0,
        location->origin,           home.is_unique};
    /* Hosts that send a function at the same time agree on this without seeing each other's. */
    uint64_t words[] = {text_id(marks.name), text_id(origin_names[marks.origin]),
                        text_id(marks.is_unique ? "" : marks.home)};
    row_put_fixed(rows, id, 8);
    row_put_fixed(rows, place_function(shipment, marks, id_of_words(words, REEL_COUNT_OF(words))),
                  8);
    row_put_text(rows, marks.name);
    row_put_fixed(rows, text_id(marks.name), 8);
    row_put_text(rows, location->file);
    row_put_fixed(rows, location->line, 4);
    row_put_text(rows, marks.module);
    row_put_fixed(rows, marks.module_id, 8);
    row_put_text(rows, origin_names[marks.origin]);
    row_put_text(rows, marks.home);
    row_put_fixed(rows, marks.is_unique, 1);
}

static void try_to_send(const struct location_ids *locations, struct sender *sender)
{
    struct shipment shipment = {sender, .resolver = locations->resolver};
    const uint32_t *unsent = locations->unsent.items;
    uint64_t *ids = must_alloc(locations->unsent.count + 1, sizeof *ids);
    for (size_t i = 0; i < locations->unsent.count; i++)
        ids[i] = locations->ids.items[unsent[i]];
    for_id_lists(ids, locations->unsent.count, find_present, &shipment);

    REEL_ARRAY(const struct location *) missing = {0};
    for (size_t i = 0; i < locations->unsent.count; i++)
        if (!reel_table_find(&shipment.present, reel_hash_word(ids[i])))
            array_push(&missing, resolver_location(locations->resolver, unsent[i]));
    for (size_t i = 0; i < missing.count; i++)
        ids[i] = text_id(missing.items[i]->function);
    for_id_lists(ids, missing.count, find_namesakes, &shipment);

    row_buffer rows = {0};
    for (size_t i = 0; i < missing.count; i++)
        put_location(&rows, &shipment, missing.items[i],
                     locations->ids.items[missing.items[i]->id]);
    sender_insert(sender, "location", "RowBinary", &rows);
    free(rows.items);
    free(missing.items);
    free(ids);
    reel_table_deinit(&shipment.present);
    reel_table_deinit_items(&shipment.modules);
    interner_deinit(&shipment.texts);
    locations_deinit(&shipment.grouped);
    free(shipment.function_ids.items);
}

static int by_number(const void *left, const void *right)
{
    return REEL_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void send_locations(struct location_ids *locations, struct sender *sender)
{
    reel_array_sort(&locations->unsent, by_number); /* the rule depends on the order */
    do
        try_to_send(locations, sender);
    while (sender_retries(sender));
    locations->unsent.count = 0;
}
