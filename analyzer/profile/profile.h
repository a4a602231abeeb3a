/* What is read from a store into memory. Events stay in the store. */
#ifndef STACKREEL_ANALYZER_PROFILE_PROFILE_H
#define STACKREEL_ANALYZER_PROFILE_PROFILE_H

#include "analyzer/analyzer.h"
#include "analyzer/kinds.h"
#include "analyzer/profile/tally.h"
#include "analyzer/stacks/stack.h"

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

/* How far an answer can be trusted. Its arrays belong to the profile. */
struct quality {
    struct extent extent;           /* in a selection, the time that it covers */
    int64_t complete_from_ns;       /* the latest among the recordings */
    struct strings gaps;            /* a sentence for each wrapped, unfinished or damaged log */
    REEL_ARRAY(struct loss) losses; /* summed over the recordings, and sorted by reason */
};

/* Totals by stack for a part of a profile. The kind's shape says what the filter's windows select.
 * A duration counts as an event only in the window where it began. A level leaves out processes
 * that ended before its last window. */
struct selection {
    const struct kind *kind;
    struct filter filter;
    bool by_labels; /* also sum by label set and, for heap kinds, by block size */

    struct tally tally; /* this and the next are the answer; the tally needs tally_deinit */
    struct quality quality;
};

/* Arrays are indexed by the ids of the store. An id that is not in use has an empty entry. */
struct profile {
    const char *path;
    struct store *store;
    enum purpose purpose;
    bool was_analyzed;    /* just now, and not opened as a database */
    bool ignored_symbols; /* options were given that cannot change a database */
    struct summary summary;
    struct quality quality;

    REEL_ARRAY(const char *) functions; /* each name once; these four need the stacks loaded */
    REEL_ARRAY(struct profile_location) locations;
    REEL_ARRAY(struct profile_stack) stacks;
    REEL_ARRAY(struct label_set) label_sets; /* 0 is the empty set */
    REEL_ARRAY(void *) allocations;
};

static inline uint32_t profile_function_at(const struct profile *profile,
                                           const struct profile_stack *stack, uint32_t position)
{
    return profile->locations.items[stack->frames[position].location].function;
}

/* Returns `memory`, which is freed with the profile. */
void *profile_keep(struct profile *profile, void *memory);

/* Fills in the gaps of the profile's quality from its summary. */
void profile_assess(struct profile *profile);

/* The profile's own copy of a built-in kind, or NULL. */
const struct kind *profile_builtin(const struct profile *profile, enum builtin builtin);

/* Checks the filter, and fills in the answer. */
bool profile_select(const struct profile *profile, struct selection *selection,
                    struct reel_error *error);

/* The same for a filter that is known to be valid. A failure is left in the store. */
void profile_sum(const struct profile *profile, struct selection *selection);

/* From malloc, and indexed as `functions`. One that is in no stack of the tally has no name. */
struct function_cost *sum_functions(const struct profile *profile, const struct tally *tally);

/* Leaves the store open. */
void profile_deinit(struct profile *profile);

#endif
