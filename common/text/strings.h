/* Small helpers for strings and paths. */
#ifndef STACKREEL_COMMON_TEXT_STRINGS_H
#define STACKREEL_COMMON_TEXT_STRINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool has_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
const char *last_component(const char *path);

/* `path` up to its last slash, or "."; from malloc. */
char *folder_of(const char *path);

/* Lower-case hexadecimal; from malloc. */
char *hex_text(const uint8_t *bytes, size_t size);

#endif
