#include "common/interner.h"

#include "common/memory.h"

uint32_t intern(struct interner *interner, const void *data, size_t size, bool *is_new)
{
    if (is_new)
        *is_new = false;
    uint64_t hash = size ? reel_hash_bytes(data, size, 0) : 0;
    struct reel_probe probe = reel_table_probe(&interner->index, hash);
    for (uintptr_t item; (item = reel_table_next(&interner->index, &probe));) {
        const struct interned *entry = &interner->entries.items[item - 1];
        if (entry->size == size && (size == 0 || memcmp(entry->data, data, size) == 0))
            return (uint32_t)item - 1;
    }
    if (is_new)
        *is_new = true;
    struct interned entry = {must_copy(data, size), size};
    array_push(&interner->entries, entry);
    table_add(&interner->index, hash, interner->entries.count);
    return (uint32_t)interner->entries.count - 1;
}

const char *intern_string(struct interner *interner, const char *text)
{
    uint32_t id = intern_text(interner, text, NULL);
    return interner->entries.items[id].data;
}

const char *intern_and_free(struct interner *interner, char *text)
{
    const char *interned = intern_string(interner, text);
    free(text);
    return interned;
}

void interner_deinit(struct interner *interner)
{
    for (size_t i = 0; i < interner->entries.count; i++)
        free(interner->entries.items[i].data);
    free(interner->entries.items);
    reel_table_deinit(&interner->index);
    *interner = (struct interner){0};
}
