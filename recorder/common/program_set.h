/* A set of programs, which are known by the first word of their command lines. It may seem to hold
 * others too. */
#ifndef STACKREEL_RECORDER_COMMON_PROGRAM_SET_H
#define STACKREEL_RECORDER_COMMON_PROGRAM_SET_H

#include <stdatomic.h>

#include "common/table.h"

enum {
    PROGRAM_SET_WORDS = 16
};

struct program_set {
    _Atomic uint64_t words[PROGRAM_SET_WORDS];
};

static inline uint32_t program_set_key(const char *command)
{
    uint64_t hash = 0;
    for (; *command && *command != ' '; command++)
        hash = reel_hash_word(hash + (uint8_t)*command);
    return (uint32_t)(hash % (UINT64_C(64) * PROGRAM_SET_WORDS));
}

static inline void program_set_add(struct program_set *set, uint32_t key)
{
    set->words[key / 64] |= UINT64_C(1) << key % 64;
}

static inline void program_set_add_all(struct program_set *set)
{
    for (int i = 0; i < PROGRAM_SET_WORDS; i++)
        set->words[i] = UINT64_MAX;
}

static inline bool program_set_has(const struct program_set *set, uint32_t key)
{
    return set->words[key / 64] >> key % 64 & 1;
}

#endif
