/* Which function a call, or a tail call, leads to. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_CALL_TARGET_H
#define STACKREEL_ANALYZER_SYMBOLS_CALL_TARGET_H

#include "analyzer/symbols/binary.h"
#include "analyzer/symbols/machine_code.h"

struct code_address {
    struct binary *binary;
    uint64_t address;
};

/* All zero for a call through a pointer. */
struct call_target {
    const char *symbol;
    struct binary *binary;         /* where it is defined, if that is known */
    uint64_t entry;                /* 0 if not known */
    struct function *function;     /* NULL if it has no DWARF */
    const struct routine *routine; /* may be NULL */
    bool is_exact;                 /* the caller gave its address, and not only its name */
};

static inline bool target_is_known(const struct call_target *target)
{
    return target->symbol || target->binary;
}

/* The first call site of `function` at or after `address`, or NULL. */
const struct call_site *call_site_from(struct function *function, uint64_t address);

/* `address` is a return address minus 1. */
struct call_target target_of_call(struct binary *binary, uint64_t address);
struct call_target target_of_site(struct binary *binary, const struct function *caller,
                                  const struct call_site *site);

/* The function that the source names in the call or tail call at `address`. Where functions were
 * folded, the code cannot tell. */
struct call_target target_in_source(struct binary *binary, uint64_t address);

/* Known only if the jump goes to the very start of a function, or as below. */
struct call_target target_of_jump(struct binary *binary, const struct jump *jump);

/* Known only if the jump goes to a PLT stub, through the GOT, or to a compiler's fragment. DWARF
 * may leave those out. */
struct call_target target_of_import(struct binary *binary, const struct jump *jump);

/* Looks among the exports of `binary` for a target that is known only by name. */
void target_find_export(struct call_target *target, struct binary *binary);

#endif
