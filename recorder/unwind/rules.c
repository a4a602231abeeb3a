#include "recorder/unwind/rules.h"

enum {
    RECORDING_SHIFT = 56
};

_Alignas(64) struct sr_rule_entry sr_rule_cache[1 << SR_RULE_CACHE_BITS];

uint64_t sr_rule_pack(const struct sr_row *row)
{
    if (sr_row_is_root(row))
        return SR_RULE_ROOT | (row->is_trampoline ? SR_RULE_TRAMPOLINE : 0);

    struct sr_location pc = row->saved[SR_PC], fp = row->saved[SR_FP];
    bool from_fp = row->cfa.value == SR_FP;
    if (row->interrupts || row->cfa.where != SR_IN_REGISTER ||
        (!from_fp && row->cfa.value != SR_SP) || row->cfa_offset < 8 || row->cfa_offset % 8 != 0 ||
        pc.where != SR_AT_OFFSET || pc.value != -8 || row->saved[SR_SP].where != SR_UNCHANGED)
        return SR_RULE_NEEDS_ROW;

    uint64_t rule = (uint64_t)row->cfa_offset | (from_fp ? SR_RULE_FROM_FP : 0);
    if (fp.where == SR_UNCHANGED)
        return rule;
    if (fp.where != SR_AT_OFFSET || fp.value >= 0 || fp.value < -UINT16_MAX || fp.value % 8 != 0 ||
        -fp.value > row->cfa_offset)
        return SR_RULE_NEEDS_ROW;
    return rule | (uint64_t)-fp.value << 32;
}

uint64_t sr_rule_find(uint64_t pc, uint64_t stamp)
{
    for (size_t way = 0; way < SR_RULE_WAYS; way++) {
        uint64_t found, rule = sr_rule_at(pc, way, &found);
        if (found == stamp)
            return rule;
    }
    return 0;
}

static struct sr_rule_entry *choose_entry(uint64_t pc, uint8_t recording)
{
    static _Atomic unsigned evictions;
    for (size_t way = 0; way < SR_RULE_WAYS; way++) {
        struct sr_rule_entry *entry = sr_rule_entry(pc, way);
        uint64_t rule = atomic_load_explicit(&entry->rule, memory_order_relaxed);
        if (!rule || rule >> RECORDING_SHIFT != recording)
            return entry;
    }
    return sr_rule_entry(pc, evictions++ % SR_RULE_WAYS);
}

void sr_rule_store(uint64_t pc, uint64_t rule, uint64_t stamp, uint64_t recording_stamp)
{
    struct sr_rule_entry *entry = choose_entry(pc, (uint8_t)recording_stamp);
    rule |= recording_stamp << RECORDING_SHIFT;
    atomic_store_explicit(&entry->rule, rule, memory_order_relaxed);
    /* Whoever finds the rule relies on its module having been announced. */
    atomic_store_explicit(&entry->seal, sr_rule_seal(pc, rule, stamp), memory_order_release);
}
