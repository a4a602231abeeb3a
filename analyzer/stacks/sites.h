/* The native origin's caches: the frames at each distinct address, and those that tail calls took
 * from between each distinct call and callee. */
#ifndef STACKREEL_ANALYZER_STACKS_SITES_H
#define STACKREEL_ANALYZER_STACKS_SITES_H

#include "analyzer/stacks/origins/origin.h"
#include "analyzer/symbols/tail_calls.h"

/* What tail calls removed between a call and the function found running. */
struct tail_link {
    const struct site *call;
    const void *callee; /* a site's owner, or at the leaf a matcher */
    uint64_t others;    /* a hash of the binaries that were searched besides theirs, or 0 */
    enum tail_result result;
    struct code_address last_jump; /* as tail_calls_restore gives it */
    uint32_t count;
    struct frame frames[];
};

/* One address of code, and its frames, innermost first. */
struct site {
    struct code_address code;  /* its binary is NULL for generated code */
    uint64_t raw_address;      /* differs from the code's in a linker's stub for an erratum */
    const void *owner;         /* the same for all sites in one function; NULL if that is unknown */
    struct code_address entry; /* the call or jump that a folded function is named by, or zero */
    const struct tail_link *last_link;
    uint8_t losses;
    bool is_in_api;   /* within a function of the C API, whose callees are all the recorder's */
    bool is_borrowed; /* the code is folded, and may be described as another function's */
    bool call_checked, has_known_target;
    uint32_t count;
    struct frame frames[];
};

struct sites; /* the origin's state */
void *sites_create(struct expansion *expansion);
void sites_destroy(void *state);

/* Room for the sites of one stack, until the next call. */
struct site **sites_list(struct sites *sites, size_t count);

/* `code.address` is an ELF virtual address, or without a binary the PC itself. */
struct site *sites_get(struct sites *sites, struct code_address code);

/* A site in folded code, as it is named when `call` has called it. */
struct site *sites_get_called(struct sites *sites, const struct expansion *expansion,
                              struct site *site, struct site *call);

/* `callee` is NULL at the leaf, where the rules give the entry points. NULL if nothing is known. */
const struct tail_link *sites_link(struct sites *sites, const struct expansion *expansion,
                                   struct site *call, const struct site *callee);

#endif
