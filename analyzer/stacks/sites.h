/* The expansion of each distinct address, and of each distinct call, made once. */
#ifndef STACKREEL_ANALYZER_STACKS_SITES_H
#define STACKREEL_ANALYZER_STACKS_SITES_H

#include "analyzer/stacks/locations.h"
#include "analyzer/stacks/rule_matcher.h"
#include "analyzer/symbols/binaries.h"
#include "analyzer/symbols/tail_calls.h"

/* What was lost between a call and the function found running. */
struct link {
    const struct site *call;
    const void *callee; /* a site's owner, or at the leaf a matcher */
    uint64_t others;    /* a hash of the binaries that were searched besides theirs, or 0 */
    enum tail_result result;
    uint32_t count;
    struct frame frames[];
};

struct site {
    struct code_address code; /* its binary is NULL for generated code */
    const void *owner;        /* the same for all sites in one function; NULL if that is unknown */
    const struct link *last_link;
    uint8_t losses;
    bool is_in_api; /* within a function of the C API, whose callees are all the recorder's */
    bool call_checked, has_known_target;
    uint32_t count;
    struct frame frames[];
};

/* Zero it and set `binaries.paths`. */
struct sites {
    struct binaries binaries;
    struct locations locations;
    struct reel_table by_address;
    struct reel_table links;
    source_frames scratch;
};

/* `code.address` is an ELF virtual address, or without a binary the PC itself. */
struct site *sites_get(struct sites *sites, struct code_address code);

/* `callee` is NULL at the leaf, where `matcher` knows the entry points. `others` are the distinct
 * binaries of the stack. NULL if nothing can be said. */
const struct link *sites_link(struct sites *sites, struct site *call, const struct site *callee,
                              struct rule_matcher *matcher, struct binary *const *others,
                              size_t other_count);

void sites_deinit(struct sites *sites);

#endif
