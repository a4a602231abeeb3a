/* The native origin's caches: the frames at each distinct address, and those that tail calls took
 * from between each distinct call and callee. */
#ifndef STACKREEL_ANALYZER_STACKS_SITES_H
#define STACKREEL_ANALYZER_STACKS_SITES_H

#include "analyzer/stacks/locations.h"
#include "analyzer/stacks/rule_matcher.h"
#include "analyzer/symbols/binaries.h"
#include "analyzer/symbols/tail_calls.h"

/* What tail calls removed between a call and the function found running. */
struct tail_link {
    const struct site *call;
    const void *callee; /* a site's owner, or at the leaf a matcher */
    uint64_t others;    /* a hash of the binaries that were searched besides theirs, or 0 */
    enum tail_result result;
    uint32_t count;
    struct frame frames[];
};

/* One address of code, and its frames, innermost first. */
struct site {
    struct code_address code; /* its binary is NULL for generated code */
    const void *owner;        /* the same for all sites in one function; NULL if that is unknown */
    const struct tail_link *last_link;
    uint8_t losses;
    bool is_in_api; /* within a function of the C API, whose callees are all the recorder's */
    bool call_checked, has_known_target;
    uint32_t count;
    struct frame frames[];
};

struct sites *sites_create(struct binaries *binaries, struct locations *locations);
void sites_destroy(struct sites *sites);

/* `code.address` is an ELF virtual address, or without a binary the PC itself. */
struct site *sites_get(struct sites *sites, struct code_address code);

/* `callee` is NULL at the leaf, where `matcher` knows the entry points. `others` are the distinct
 * binaries of the stack. NULL if nothing can be said. */
const struct tail_link *sites_link(struct sites *sites, struct site *call,
                                   const struct site *callee, struct rule_matcher *matcher,
                                   struct binary *const *others, size_t other_count);

#endif
