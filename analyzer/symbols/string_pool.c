#include "analyzer/symbols/string_pool.h"

#include <stdio.h>
#include <string.h>

#include "common/memory.h"

const char *strings_intern(struct strings *strings, const char *text)
{
    uint64_t hash = reel_hash_text(text, 0);
    struct reel_probe probe = reel_table_probe(&strings->table, hash);
    for (uintptr_t item; (item = reel_table_next(&strings->table, &probe));)
        if (strcmp((const char *)item, text) == 0)
            return (const char *)item;
    char *copy = must_copy_text(text);
    table_add(&strings->table, hash, copy);
    return copy;
}

const char *strings_take(struct strings *strings, char *text)
{
    const char *interned = strings_intern(strings, text);
    free(text);
    return interned;
}

void strings_deinit(struct strings *strings)
{
    reel_table_deinit_items(&strings->table);
}

bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool has_suffix(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? must_format("%.*s", (int)(slash - path), path) : must_copy_text(".");
}

char *hex_text(const uint8_t *bytes, size_t size)
{
    char *text = must_alloc(2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}
