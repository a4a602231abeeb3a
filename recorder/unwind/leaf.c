/* A tick's first step. The program's work has pushed the unwind tables out of the processor's
 * cache, so finding one row there costs more than all the other steps together.
 *
 * A tick may land anywhere, so these rules have a cache of their own, where they push out no return
 * address's. An entry is sealed with a block of code. The rule's top bits hold the first and the
 * last offset in that block for which it holds. */
#include <sys/param.h>

#include "common/table.h"
#include "recorder/unwind/moved_code.h"
#include "recorder/unwind/rules.h"
#include "recorder/unwind/walker.h"

enum {
    BLOCK_SIZE = 64,
    FIRST_SHIFT = 52,
    LAST_SHIFT = 58,
    SETS = 2048,
    WAYS = 4,
};

static _Alignas(64) struct sr_rule_entry cache[SETS][WAYS];

static struct sr_rule_entry *set_of(uint64_t pc)
{
    return cache[reel_hash_word(pc / BLOCK_SIZE) % SETS];
}

/* 0 if it is not cached. */
static uint64_t find_cached(uint64_t pc, uint64_t stamp)
{
    uint64_t offset = pc % BLOCK_SIZE;
    for (int way = 0; way < WAYS; way++) {
        uint64_t found, rule = sr_rule_in(&set_of(pc)[way], pc - offset, &found);
        if (found == stamp && offset >= (rule >> FIRST_SHIFT) % BLOCK_SIZE &&
            offset <= rule >> LAST_SHIFT)
            return rule;
    }
    return 0;
}

static void store(uint64_t pc, struct sr_range holds, uint64_t rule, uint64_t stamp)
{
    static _Atomic unsigned evictions;
    uint64_t block = pc - pc % BLOCK_SIZE;
    rule |= (MAX(holds.start, block) - block) << FIRST_SHIFT |
            (MIN(holds.end - block, BLOCK_SIZE) - 1) << LAST_SHIFT;
    struct sr_rule_entry *set = set_of(pc);
    unsigned way = 0; /* any will do, so choosing it needs no order */
    while (way < WAYS && set[way].rule)
        way++;
    sr_rule_put(&set[way < WAYS ? way : evictions++ % WAYS], block, rule, stamp);
}

/* In these rules alone, a return address at no distance is still in the link register. */
static uint64_t pack(const struct sr_row *row)
{
#if SR_HAS_LINK_REGISTER
    if (row->saved[SR_PC].where == SR_IN_REGISTER && row->saved[SR_PC].value == SR_LR)
        return sr_rule_pack_frame(row, 0);
#endif
    return sr_rule_pack(row);
}

static uint64_t return_address(const struct sr_walker *walker, uint64_t rule, uint64_t cfa)
{
#if SR_HAS_LINK_REGISTER
    if (!sr_rule_pc_distance(rule))
        return sr_strip_signature(&walker->memory, walker->position.registers.value[SR_LR]);
#endif
    return sr_walker_load_pc(walker, cfa - sr_rule_pc_distance(rule));
}

static uint64_t find_rule(struct sr_walker *walker, uint64_t pc)
{
    uint64_t rule = find_cached(pc, walker->modules.stamp);
    if (rule)
        return rule;
    const struct sr_module *module = sr_modules_find(&walker->modules, pc);
    if (!module || !module->stamp)
        return SR_RULE_NEEDS_ROW;
    if ((rule = find_cached(pc, module->stamp)))
        return rule;
    bool is_from_table = sr_walker_find_row(walker, module, pc, true) && !walker->row.is_trampoline;
    rule = is_from_table ? pack(&walker->row) : SR_RULE_NEEDS_ROW;
    store(pc,
          is_from_table ? (struct sr_range){walker->scratch.row_start, walker->scratch.row_end}
                        : (struct sr_range){pc, pc + 1},
          rule, module->stamp);
    return rule;
}

/* They are mostly those of the previous walk, and the next steps would wait for each in turn. */
static void prefetch_callers(const struct sr_memo *memo)
{
    for (const struct sr_memo_frame *frame = memo->frames; frame < memo->frames + memo->count;
         frame++) {
        __builtin_prefetch((const uint64_t *)frame->sp - 1);
        __builtin_prefetch(sr_rule_entry(frame->pc, 0));
    }
}

void sr_step_leaf_quickly(struct sr_walker *walker, struct sr_trace *trace)
{
    uint64_t *registers = walker->position.registers.value;
    uint64_t pc = sr_moved_code_origin(registers[SR_PC]), sp = registers[SR_SP];
    __builtin_prefetch(set_of(pc));
    prefetch_callers(&walker->memo);
    uint64_t rule = pc <= SR_FRAME_ADDRESS ? find_rule(walker, pc) : SR_RULE_NEEDS_ROW;
    uint64_t base = rule & SR_RULE_FROM_FP ? registers[SR_FP] : sp;
    uint64_t cfa = base + sr_rule_cfa_offset(rule);
    if (rule & (SR_RULE_ROOT | SR_RULE_NEEDS_ROW) || !trace->capacity || base < sp ||
        base % 8 != 0 || cfa < base || !sr_range_has(walker->readable.own, sp) ||
        cfa > walker->readable.own.end)
        return;

    if (trace->stack_pointers)
        trace->stack_pointers[trace->depth] = sp;
    trace->frames[trace->depth++] = pc | SR_FRAME_EXACT;
    registers[SR_PC] = return_address(walker, rule, cfa);
    registers[SR_SP] = cfa;
    if (sr_rule_fp_distance(rule))
        registers[SR_FP] = sr_load(cfa - sr_rule_fp_distance(rule));
    walker->position.registers.known = SR_WALK_REGISTERS;
    walker->position.exact = false;
}
