/* Reads the stacks and labels that the chosen recordings have, and no others. They are numbered in
 * the order of their ids, so alike each time. */
#include "analyzer/profile/managed.h"
#include "analyzer/store/clickhouse/clickhouse.h"

static void send_ids(struct clickhouse *database, const char *table, const struct id_map *map)
{
    row_buffer *rows = client_table(&database->client, table, "id UInt64");
    for (size_t i = 0; i < map->ids.count; i++)
        row_put_fixed(rows, map->ids.items[i], 8);
}

static void list_stacks(struct clickhouse *database)
{
    if (database->stacks.ids.count)
        return;
    id_map_add(&database->stacks, UINT64_MAX, NULL); /* no stack has the number 0, or this id */
    struct rows *row =
        rows_query(&database->client, "i",
                   "stack_id from %s where " IS_CHOSEN " group by stack_id order by stack_id",
                   all_shards(database, "total"));
    while (rows_next(row))
        id_map_add(&database->stacks, (uint64_t)rows_int(row, 0), NULL);
    send_ids(database, "chosen_stack", &database->stacks);
}

/* The server need not sort the stacks: numbers of locations follow once all have come. */
static void load_frames(struct profile *profile, struct clickhouse *database,
                        struct id_map *locations)
{
    size_t count = database->stacks.ids.count;
    for (size_t i = 0; i < count; i++)
        array_push(&profile->stacks, (struct profile_stack){0});
    int64_t *ranks = must_alloc(count, sizeof *ranks); /* of the row that each has; 0 for none */
    REEL_ARRAY(struct stack_frame) frames = {0};
    struct rows *row = rows_query(&database->client, "isw[i[b",
                                  "stack_id, ending, inlined_count, locations, inlined from %s"
                                  " where stack_id in (select id from chosen_stack)",
                                  all_shards(database, "stack"));
    while (rows_next(row)) {
        uint32_t number = id_map_number(database, &database->stacks, rows_int(row, 0));
        if (ranks[number] > rows_int(row, 2))
            continue;
        ranks[number] = rows_int(row, 2) + 1;
        for (frames.count = 0; rows_next_item(row, 3, 4);) {
            uint32_t location = id_map_add(locations, (uint64_t)rows_int(row, 3), NULL);
            array_push(&frames, (struct stack_frame){location & INT32_MAX, rows_int(row, 4) != 0});
        }
        profile->stacks.items[number] = (struct profile_stack){
            (uint32_t)frames.count, rows_enum(database, row, 1, ending_names),
            profile_keep(profile, must_copy(frames.items, frames.count * sizeof *frames.items))};
    }
    for (size_t i = 1; i < count; i++)
        expect_whole(database, ranks[i]);
    free(frames.items);
    free(ranks);
}

/* The build that first had a location may be in none of the chosen recordings. */
static const struct profile_module *find_module(const struct profile *profile, uint64_t id,
                                                const char *name)
{
    const struct profile_module *modules = profile->summary.modules.items;
    uintptr_t item =
        reel_table_find(&clickhouse_of(profile->store)->modules.numbers, reel_hash_word(id));
    for (size_t i = 0; !item && *name && i < profile->summary.modules.count; i++)
        if (strcmp(modules[i].name, name) == 0)
            item = i + 1;
    return item ? &modules[item - 1] : NULL;
}

static void renumber_locations(struct profile *profile, const uint32_t *numbers)
{
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct stack_frame *frames = (struct stack_frame *)profile->stacks.items[i].frames;
        for (uint32_t position = 0; position < profile->stacks.items[i].depth; position++)
            frames[position].location = (numbers[frames[position].location] - 1) & INT32_MAX;
    }
}

static void load_locations(struct profile *profile, struct clickhouse *database,
                           const struct id_map *wanted)
{
    uint32_t *numbers = must_alloc(wanted->ids.count, sizeof *numbers); /* plus one */
    struct id_map functions = {0};
    send_ids(database, "chosen_location", wanted);
    struct rows *row =
        rows_query(&database->client, "iisswis",
                   "location_id, function_id, function, file, line, module_id, module"
                   " from %s where location_id in (select id from chosen_location)"
                   " order by location_id, function_id",
                   all_shards(database, "location"));
    while (rows_next(row)) {
        uint32_t at = id_map_number(database, wanted, rows_int(row, 0));
        if (profile->store->failed || numbers[at])
            continue;
        bool is_new;
        struct profile_location location = {
            id_map_add(&functions, (uint64_t)rows_int(row, 1), &is_new), (uint32_t)rows_int(row, 4),
            keep_text(database, row, 3),
            find_module(profile, (uint64_t)rows_int(row, 5), rows_text(row, 6))};
        if (is_new)
            array_push(&profile->functions, keep_text(database, row, 2));
        array_push(&profile->locations, location);
        numbers[at] = (uint32_t)profile->locations.count;
    }
    if (expect_whole(database, profile->locations.count == wanted->ids.count))
        renumber_locations(profile, numbers);
    id_map_deinit(&functions);
    free(numbers);
}

static void load_labels(struct profile *profile, struct clickhouse *database)
{
    REEL_ARRAY(struct reel_label) labels = {0};
    struct rows *row = rows_query(&database->client, "i[s[s",
                                  "label_set_id, any(labels.key), any(labels.value) from %s"
                                  " where " IS_CHOSEN " and label_set_id != 0"
                                  " group by label_set_id order by label_set_id",
                                  all_shards(database, "context"));
    while (rows_next(row)) {
        uint32_t number = id_map_add(&database->label_sets, (uint64_t)rows_int(row, 0), NULL);
        expect_whole(database, number == profile->label_sets.count);
        for (labels.count = 0; rows_next_item(row, 1, 2);)
            array_push(&labels, (struct reel_label){keep_text(database, row, 1),
                                                    keep_text(database, row, 2)});
        void *copy = must_copy(labels.items, labels.count * sizeof *labels.items);
        array_push(&profile->label_sets,
                   (struct label_set){profile_keep(profile, copy), (uint32_t)labels.count});
    }
    free(labels.items);
}

static int shortest_first(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return REEL_COMPARE(strlen(a), strlen(b)) ?: strcmp(a, b);
}

static void remember(const struct profile *profile, struct clickhouse *database)
{
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        bool lacks_name =
            stack->depth &&
            function_lacks_name(profile->functions.items[profile_function_at(profile, stack, 0)]);
        array_push(&database->stack_traits, (struct stack_traits){stack->ending, lacks_name});
    }
    struct strings *names = &database->names[NAMES_OF_FUNCTIONS];
    for (size_t i = 0; i < profile->functions.count; i++)
        array_push(names, profile->functions.items[i]);
    reel_array_sort(names, shortest_first);
}

void load_stacks_without_labels(struct profile *profile)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct id_map locations = {0};
    list_stacks(database);
    profile->summary.stack_count = (uint32_t)database->stacks.ids.count - 1;
    load_frames(profile, database, &locations);
    load_locations(profile, database, &locations);
    array_push(&profile->label_sets, (struct label_set){0});
    id_map_add(&database->label_sets, 0, NULL);
    id_map_deinit(&locations);
    if (profile->store->failed) {
        profile->stacks.count = 1; /* the others' locations are not there */
        return;
    }
    if (!database->stack_traits.count)
        remember(profile, database);
    profile_add_managed_stacks(profile);
}

void clickhouse_load_stacks(struct profile *profile)
{
    load_stacks_without_labels(profile);
    load_labels(profile, clickhouse_of(profile->store));
}

void need_stacks(const struct profile *profile)
{
    if (clickhouse_of(profile->store)->stack_traits.count || profile->store->failed)
        return;
    struct profile stacks = profile_borrow(profile);
    load_stacks_without_labels(&stacks);
    profile_give_back(&stacks);
}
