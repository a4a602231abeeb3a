/* Rows packed into one word, and the cache of them that all threads share.
 *
 * A rule belongs to a return address, and covers the usual frame: its CFA is the stack or frame
 * pointer plus a constant, the return address is saved in the frame, and the frame pointer is
 * either unchanged or saved there too.
 *
 * An entry is two words, read and written without a lock: the rule, and a seal that is the XOR of
 * the address, a hash of the rule and the module's stamp. An entry that is torn by a race or a
 * fork, or is another address's, unseals to no stamp in use. */
#ifndef STACKREEL_RECORDER_UNWIND_RULES_H
#define STACKREEL_RECORDER_UNWIND_RULES_H

#include <stdatomic.h>

#include "common/arch/unwinding.h"

/* Bits 0-31: the CFA's offset. 32-47: how far below the CFA the frame pointer is saved, or 0.
 * 48-55: these flags. 56-63: the low byte of the recording's stamp.
 * With a link register, each function saves its return address where it likes. The CFA's offset
 * then has only bits 0-15, and 16-31 say how far below the CFA that place is. */
#define SR_RULE_FROM_FP (UINT64_C(1) << 48)
#define SR_RULE_ROOT (UINT64_C(1) << 49)
#define SR_RULE_TRAMPOLINE (UINT64_C(1) << 50)
#define SR_RULE_NEEDS_ROW (UINT64_C(1) << 51)

enum {
    SR_RULE_CACHE_BITS = 15,
    SR_RULE_WAYS = 5
};

struct sr_rule_entry {
    _Atomic uint64_t rule, seal;
};

extern struct sr_rule_entry sr_rule_cache[1 << SR_RULE_CACHE_BITS]
    __attribute__((visibility("hidden")));

static inline uint64_t sr_rule_cfa_offset(uint64_t rule)
{
    return SR_CALL_PUSHES ? (uint32_t)rule : (uint16_t)rule;
}

static inline uint64_t sr_rule_pc_distance(uint64_t rule)
{
    return SR_CALL_PUSHES ?: (uint16_t)(rule >> 16);
}

static inline uint64_t sr_rule_fp_distance(uint64_t rule)
{
    return (uint16_t)(rule >> 32);
}

/* Way 0 is where an address's rule is unless another took the place first. Each step of a walk
 * waits for it, so it takes one instruction, and keeps neighbours in the code together. The others
 * are hashed, for code that is spaced evenly. */
static inline struct sr_rule_entry *sr_rule_entry(uint64_t pc, size_t way)
{
    if (way == 0)
        return (struct sr_rule_entry *)((uint32_t *)sr_rule_cache +
                                        (pc & ((1 << SR_RULE_CACHE_BITS) - 1) << 2));
    return &sr_rule_cache[((uint32_t)pc * 0x9e3779b1u >> (32 - SR_RULE_CACHE_BITS)) ^ (way - 1)];
}

static inline uint64_t sr_rule_seal(uint64_t pc, uint64_t rule, uint64_t stamp)
{
    return pc ^ __builtin_bswap64(rule * 0xbf58476d1ce4e5b9u) ^ stamp;
}

/* The rule is the one for `pc` only if `stamp` proves to be its module's. */
static inline uint64_t sr_rule_in(const struct sr_rule_entry *entry, uint64_t pc, uint64_t *stamp)
{
    /* The two loads may come in either order, and from different puts: the seal shows that. Acquire
     * pairs with the put, so the finder's message is timed and committed after the module's. */
    uint64_t rule = atomic_load_explicit(&entry->rule, memory_order_relaxed);
    uint64_t seal = atomic_load_explicit(&entry->seal, memory_order_acquire);
    *stamp = sr_rule_seal(pc, rule, seal);
    return rule;
}

static inline uint64_t sr_rule_at(uint64_t pc, size_t way, uint64_t *stamp)
{
    return sr_rule_in(sr_rule_entry(pc, way), pc, stamp);
}

static inline void sr_rule_put(struct sr_rule_entry *entry, uint64_t pc, uint64_t rule,
                               uint64_t stamp)
{
    /* Relaxed: nobody trusts the rule without its seal. */
    atomic_store_explicit(&entry->rule, rule, memory_order_relaxed);
    /* Release: whoever finds the rule relies on its module having been announced. */
    atomic_store_explicit(&entry->seal, sr_rule_seal(pc, rule, stamp), memory_order_release);
}

uint64_t sr_rule_pack(const struct sr_row *row);

/* The same for a row that is no root, wherever it has the return address. */
uint64_t sr_rule_pack_frame(const struct sr_row *row, uint64_t pc_distance);

/* 0 if it is not cached. */
uint64_t sr_rule_find(uint64_t pc, uint64_t stamp);
void sr_rule_store(uint64_t pc, uint64_t rule, uint64_t stamp, uint64_t recording_stamp);

#endif
