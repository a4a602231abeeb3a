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

typedef REEL_ARRAY(struct activity) activity_list;

/* Totals by stack for a part of a profile. The kind's shape says what the filter's windows select.
 * A duration counts as an event only in the window where it began. A level leaves out processes
 * that ended before its last window. Durations are cut where a wrapped log begins. */
struct selection {
    const struct kind *kind;
    struct filter filter;
    bool by_labels; /* also sum by label set, activity and block size */
    bool is_brief;  /* a store may leave out `count` and `squares` */

    struct tally tally; /* this and the next are the answer; the tally needs tally_deinit */
    struct extent extent;
    /* Only in a follower's, whose older stacks are cut to their leaves: what their other frames
     * had. The key's `stack` is a location. It needs tally_deinit too. */
    struct tally callers;
};

/* Arrays are indexed by the ids of the store. An id that is not in use has an empty entry. */
struct profile {
    const char *path; /* for messages; if the summary is partial, it also says which part */
    struct store *store;
    enum purpose purpose;
    bool was_analyzed;    /* just now, and not opened as a database */
    bool ignored_symbols; /* options were given that cannot change a database */
    bool is_damaged;      /* so the summary may lack anything; only FOR_QUERY */
    REEL_ARRAY(const char *) rule_warnings;
    stored_rules stored_rules;
    struct rules *library_rules; /* see own_code.h */
    enum charge charge;
    struct recording_choice choice;
    const char *whole_path; /* NULL unless the summary is partial */
    struct summary summary;
    activity_list activities; /* 0 is none */

    REEL_ARRAY(const char *) functions; /* their names; these five need the stacks loaded */
    const char **function_labels;       /* the same, with the file after a name that several have */
    REEL_ARRAY(struct profile_location) locations;
    REEL_ARRAY(struct profile_stack) stacks;
    REEL_ARRAY(struct label_set) label_sets; /* 0 is the empty set */
    const uint32_t *managed_ids; /* for each stored stack; NULL if there is no managed frame */
    REEL_ARRAY(void *) allocations;
};

static inline uint32_t profile_function_at(const struct profile *profile,
                                           const struct profile_stack *stack, uint32_t position)
{
    return profile->locations.items[stack->frames[position].location].function;
}

/* Returns `memory`, which is freed with the profile. */
void *profile_keep(struct profile *profile, void *memory);

/* For resolver_check_rules; the context is the profile. */
void profile_keep_rule_warning(void *context, char *warning);

/* Whether a function is known only by its address. The second leaves out those of the vDSO, for
 * which no symbols can be had. */
bool function_is_address(const char *name);
bool function_lacks_name(const char *name);

/* NULL if the recording has none of this kind. */
const struct coverage *coverage_find(const struct recording *recording, const char *kind);

/* The profile's own copy of a built-in kind, or NULL. */
const struct kind *profile_builtin(const struct profile *profile, enum builtin builtin);

/* As kind_source, but the profile's own copy, with the name that it has there. */
const struct kind *profile_source_of(const struct profile *profile, const struct kind *kind);

/* Checks the filter, and fills in the answer. */
bool profile_select(const struct profile *profile, struct selection *selection,
                    struct reel_error *error);

/* The same for a filter that is known to be valid. A failure is left in the store. */
void profile_sum(const struct profile *profile, struct selection *selection);

/* From malloc, and indexed as `functions`. One that is in no stack of the tally has no name. */
struct function_cost *sum_functions(const struct profile *profile, const struct tally *tally);

/* An empty profile with the store and the summary of another, to load stacks into and change them.
 * The second function frees it. */
struct profile profile_borrow(const struct profile *profile);
void profile_give_back(struct profile *borrower);

void recording_deinit(struct recording *recording);

/* Leaves the store open. */
void profile_deinit(struct profile *profile);

#endif
