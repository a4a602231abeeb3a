/* Interned strings: equal text is one pointer, which lasts as long as the pool. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_STRING_POOL_H
#define STACKREEL_ANALYZER_SYMBOLS_STRING_POOL_H

#include "common/table.h"

/* A zeroed pool is empty. */
struct strings {
    struct reel_table table;
};

const char *strings_intern(struct strings *strings, const char *text);

/* As strings_intern, and frees `text`. */
const char *strings_take(struct strings *strings, char *text);
void strings_deinit(struct strings *strings);

bool has_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
const char *last_component(const char *path);

/* `path` up to its last slash, or "."; from malloc. */
char *folder_of(const char *path);

/* Lower-case hexadecimal; from malloc. */
char *hex_text(const uint8_t *bytes, size_t size);

#endif
