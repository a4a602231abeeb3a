/* Reads a database. What a profile returns lives until profile_close. To open a database or a log
 * from a command, see cli/source.h. */
#ifndef STACKREEL_ANALYZER_STORE_PROFILE_H
#define STACKREEL_ANALYZER_STORE_PROFILE_H

#include <sqlite3.h>

#include "analyzer/stacks/stack.h"
#include "common/array.h"
#include "common/error.h"

struct profile_kind {
    uint32_t id;
    const char *name;
    const char *unit;
    int64_t period;  /* in the kind's unit, the largest among the recordings; 0 if not sampled */
    int64_t samples; /* 0 if it was switched on and nothing happened */
};

struct profile_module {
    const char *name; /* as in the `module` columns */
    const char *path;
    const char *build_id; /* hexadecimal, or "" */
    bool is_main;
};

struct profile_location {
    uint32_t function; /* indexes `functions` */
    uint32_t line;
    const char *file;
    const struct profile_module *module; /* NULL for generated code */
};

struct profile_stack {
    uint32_t depth;
    enum reel_ending ending;
    const struct stack_frame *frames; /* leaf first; `location` indexes `locations` */
};

struct label_set {
    const struct reel_label *labels; /* by key */
    uint32_t count;
};

/* Arrays are indexed by the ids of the database. An id that is not in use has an empty entry. */
struct profile {
    const char *path;
    sqlite3 *database; /* for queries of your own */
    REEL_ARRAY(struct profile_kind)
    kinds; /* not by id; cpu, alloc, inuse, peak, mutex, block first */
    REEL_ARRAY(struct profile_module) modules;
    REEL_ARRAY(const char *) functions; /* each name once */
    REEL_ARRAY(struct profile_location) locations;
    REEL_ARRAY(struct profile_stack) stacks;
    REEL_ARRAY(struct label_set) label_sets; /* 0 is the empty set */
    REEL_ARRAY(void *) allocations;          /* private */
};

static inline uint32_t profile_function_at(const struct profile *profile,
                                           const struct profile_stack *stack, uint32_t position)
{
    return profile->locations.items[stack->frames[position].location].function;
}

/* As in the `ending` column. */
const char *ending_name(enum reel_ending ending);

/* Takes over `database`, also on failure. */
struct profile *profile_load(sqlite3 *database, const char *path, struct reel_error *error);
void profile_close(struct profile *profile);

/* With a NULL name, the first kind that has samples. An error suggests a name and lists all. */
const struct profile_kind *profile_kind(const struct profile *profile, const char *name,
                                        struct reel_error *error);

/* The same search in a database that is not loaded. Returns the name, from malloc. */
char *database_kind(sqlite3 *database, const char *path, const char *name,
                    struct reel_error *error);

#endif
