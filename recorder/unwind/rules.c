#include "recorder/unwind/rules.h"

enum {
    RECORDING_SHIFT = 56
};

_Alignas(64) struct sr_rule_entry sr_rule_cache[1 << SR_RULE_CACHE_BITS];

/* How far below the CFA a register is saved; 0 unless that is in the frame and fits a rule. */
static uint64_t distance_of(const struct sr_row *row, unsigned number)
{
    int64_t distance = -(int64_t)row->saved[number].value;
    bool fits = row->saved[number].where == SR_AT_OFFSET && distance > 0 && distance % 8 == 0 &&
                distance <= row->cfa_offset && distance <= UINT16_MAX;
    return fits ? (uint64_t)distance : 0;
}

uint64_t sr_rule_pack_frame(const struct sr_row *row, uint64_t pc_distance)
{
    uint64_t fp_distance = distance_of(row, SR_FP);
    bool from_fp = row->cfa.value == SR_FP;
    if (row->interrupts || row->cfa.where != SR_IN_REGISTER ||
        (!from_fp && row->cfa.value != SR_SP) || row->cfa_offset % 8 != 0 || row->cfa_offset < 0 ||
        (!fp_distance && row->saved[SR_FP].where != SR_UNCHANGED) ||
        row->saved[SR_SP].where != SR_UNCHANGED)
        return SR_RULE_NEEDS_ROW;

    uint64_t rule = (uint64_t)row->cfa_offset | fp_distance << 32 | (from_fp ? SR_RULE_FROM_FP : 0);
    if (SR_CALL_PUSHES)
        return pc_distance == SR_CALL_PUSHES ? rule : SR_RULE_NEEDS_ROW;
    return row->cfa_offset <= UINT16_MAX ? rule | pc_distance << 16 : SR_RULE_NEEDS_ROW;
}

uint64_t sr_rule_pack(const struct sr_row *row)
{
    if (sr_row_is_root(row))
        return SR_RULE_ROOT | (row->is_trampoline ? SR_RULE_TRAMPOLINE : 0);
    uint64_t pc_distance = distance_of(row, SR_PC);
    return pc_distance ? sr_rule_pack_frame(row, pc_distance) : SR_RULE_NEEDS_ROW;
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

/* Neither atomic needs an order: a poor choice only evicts a rule, which is worked out again. */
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
    sr_rule_put(choose_entry(pc, (uint8_t)recording_stamp), pc,
                rule | recording_stamp << RECORDING_SHIFT, stamp);
}
