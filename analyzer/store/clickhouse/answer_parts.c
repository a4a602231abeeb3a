/* Turns the columns of answers into a profile's numbers and texts. */
#include <errno.h>
#include <math.h>

#include "analyzer/profile/recordings.h"
#include "analyzer/store/clickhouse/clickhouse.h"
#include "analyzer/store/reading.h"

bool expect_whole(struct clickhouse *database, bool holds)
{
    struct store *store = &database->client.store;
    if (!holds)
        store_fail(store, EIO,
                   "%s: its rows do not fit together: some have been deleted or changed",
                   store->name);
    return holds;
}

uint32_t id_map_add(struct id_map *map, uint64_t id, bool *is_new)
{
    uintptr_t item = reel_table_find(&map->numbers, reel_hash_word(id));
    if (is_new)
        *is_new = !item;
    if (!item) {
        array_push(&map->ids, id);
        table_add(&map->numbers, reel_hash_word(id), item = map->ids.count);
    }
    return (uint32_t)item - 1;
}

uint32_t id_map_number(struct clickhouse *database, const struct id_map *map, int64_t id)
{
    uintptr_t item = reel_table_find(&map->numbers, reel_hash_word((uint64_t)id));
    return expect_whole(database, item) ? (uint32_t)item - 1 : 0;
}

void id_map_deinit(struct id_map *map)
{
    free(map->ids.items);
    reel_table_deinit(&map->numbers);
    *map = (struct id_map){0};
}

struct recording *recording_with_id(const struct profile *profile, int64_t server_id)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct recording *recording =
        profile_recording(profile, id_map_number(database, &database->recordings, server_id) + 1);
    return expect_whole(database, recording) && !profile->store->failed ? recording : NULL;
}

const char *keep_text(struct clickhouse *database, struct rows *row, size_t column)
{
    return intern_string(&database->texts, rows_text(row, column));
}

int64_t rows_value(const struct rows *row, size_t column)
{
    int64_t sum = rows_int(row, column);
    double estimate = rows_real(row, column + 1);
    return fabs(estimate - (double)sum) < 0x1p63 ? sum : estimate < 0 ? -INT64_MAX : INT64_MAX;
}

unsigned enum_named(struct clickhouse *database, const char *name, const char *const *names,
                    unsigned count)
{
    unsigned index = index_of_name(name, names, count);
    return expect_whole(database, index < count) ? index : 0;
}
