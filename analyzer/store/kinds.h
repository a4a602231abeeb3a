/* What the built-in kinds have in common, by name. */
#ifndef STACKREEL_ANALYZER_STORE_KINDS_H
#define STACKREEL_ANALYZER_STORE_KINDS_H

#include <stdbool.h>
#include <string.h>

/* An SQL ordering for a column of names: the built-in kinds first, in their usual order. */
#define KIND_ORDER(column)                                                                         \
    "coalesce(nullif(instr(' cpu alloc inuse peak mutex block ', ' ' || " column " || ' '), 0),"   \
    " 99), " column

static inline bool kind_is_heap(const char *name)
{
    return strcmp(name, "alloc") == 0 || strcmp(name, "inuse") == 0 || strcmp(name, "peak") == 0;
}

static inline bool kind_is_wait(const char *name)
{
    return strcmp(name, "mutex") == 0 || strcmp(name, "block") == 0;
}

#endif
