/* The quick walk follows only the PC and the stack and frame pointers, by packed rules.
 *
 * Each step waits for two loads in turn: the return address, then its rule. But a walk is decided
 * by where it starts and by the words that it reads, so if the words that the previous walk read
 * are unchanged, so is the result. Those loads do not depend on each other, and overlap. */
#include "recorder/unwind/rules.h"
#include "recorder/unwind/walker.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

struct stamped_rule {
    uint64_t rule, stamp;
};

/* With one branch, which is as predictable in a loaded library as elsewhere. */
static inline bool is_neither(uint64_t stamp, uint64_t first, uint64_t second)
{
    uint64_t a = stamp ^ first, b = stamp ^ second, least = a < b ? a : b;
    __asm__("" : "+r"(least)); /* or the compiler makes two again */
    return least != 0;
}

static __attribute__((noinline, cold)) struct stamped_rule find_rule(struct sr_walker *walker,
                                                                     uint64_t pc)
{
    uint64_t recording = walker->modules.stamp, rule = sr_rule_find(pc, recording);
    if (rule)
        return (struct stamped_rule){rule, recording};
    const struct sr_module *module = sr_modules_find(&walker->modules, pc - 1);
    if (!module || !module->stamp)
        return (struct stamped_rule){SR_RULE_NEEDS_ROW, recording};

    rule = sr_rule_find(pc, module->stamp);
    if (!rule) {
        rule = sr_walker_find_row(walker, module, pc, false) ? sr_rule_pack(&walker->row)
                                                             : SR_RULE_NEEDS_ROW;
        sr_rule_store(pc, rule, module->stamp, recording);
    }
    return (struct stamped_rule){rule, module->stamp};
}

static bool still_holds(struct sr_walker *walker, const struct sr_memo_condition *condition)
{
    const struct sr_memo_frame *frame = &walker->memo.frames[condition->frame];
    if (!condition->is_stamp)
        return sr_load(frame->fp_address) == condition->value;
    const struct sr_module *module = sr_modules_find(&walker->modules, frame->pc - 1);
    return module && module->stamp == condition->value;
}

/* Of `count` frames whose return addresses are unchanged, how many would take the same step? Only
 * the conditions of those are kept. */
static uint32_t check_conditions(struct sr_walker *walker, uint32_t count)
{
    struct sr_memo *memo = &walker->memo;
    uint32_t kept = 0;
    while (kept < memo->condition_count && memo->conditions[kept].frame < count) {
        if (unlikely(!still_holds(walker, &memo->conditions[kept]))) {
            count = memo->conditions[kept].frame;
            break;
        }
        kept++;
    }
    while (kept > 0 && memo->conditions[kept - 1].frame >= count)
        kept--;
    memo->condition_count = kept;
    return count;
}

static void note_condition(struct sr_memo *memo, const struct sr_memo_frame *frame, bool is_stamp,
                           uint64_t value)
{
    memo->conditions[memo->condition_count++] =
        (struct sr_memo_condition){(uint32_t)(frame - memo->frames), is_stamp, value};
}

/* The return address that is now where the previous walk found that of a frame after its first. */
static inline uint64_t reload_pc(const struct sr_walker *walker, size_t frame)
{
    const struct sr_memo *memo = &walker->memo;
    return sr_walker_load_pc(walker, memo->frames[frame].sp -
                                         (SR_CALL_PUSHES ?: memo->pc_distances[frame]));
}

/* Copies out the frames that this walk shares with the previous one, and returns their number. */
static uint32_t replay(struct sr_walker *walker, uint64_t pc, uint64_t sp, uint64_t *out,
                       uint32_t room)
{
    struct sr_memo *memo = &walker->memo;
    uint32_t count = memo->count < room ? memo->count : room;
    /* A signal handler may jump out of this walk, and leave the memo half written. */
    memo->count = 0;
    atomic_signal_fence(memory_order_seq_cst);
    if (count == 0 || memo->frames[0].pc != pc || memo->frames[0].sp != sp ||
        memo->stamp != walker->modules.stamp)
        return 0;
    out[0] = pc;
    size_t same = 1;
#pragma GCC unroll 4
    for (; same < count; same++) {
        uint64_t found = reload_pc(walker, same);
        if (found != memo->frames[same].pc)
            break;
        out[same] = found;
    }
    return check_conditions(walker, (uint32_t)same);
}

/* A frame and the memory around it. */
struct chase {
    uint64_t pc, sp, fp_address;
    uint64_t readable_end;
    uint64_t *out;
    uint64_t last_rule;
};

/* Steps until `out` reaches `out_end` or a frame needs more than its rule. */
static inline __attribute__((always_inline)) void chase_frames(struct sr_walker *walker,
                                                               struct chase *chase,
                                                               const uint64_t *out_end,
                                                               struct sr_memo_frame *noted)
{
    uint64_t pc = chase->pc, sp = chase->sp, fp_address = chase->fp_address, *out = chase->out;
    uint64_t recording = walker->modules.stamp, checked = recording;
    for (; out < out_end; out++) {
        uint64_t stamp, rule = sr_rule_at(pc, 0, &stamp);
        /* An empty entry's stamp is the PC itself, and a junk PC may equal a stamp in use. */
        if (unlikely(is_neither(stamp, recording, checked) || !rule)) {
            struct stamped_rule found = find_rule(walker, pc);
            rule = found.rule;
            stamp = found.stamp;
            if (is_neither(stamp, recording, checked)) {
                checked = stamp;
                if (noted)
                    note_condition(&walker->memo, noted, true, stamp);
            }
        }

        uint64_t cfa = sp + sr_rule_cfa_offset(rule);
        if (unlikely(rule & (SR_RULE_FROM_FP | SR_RULE_ROOT | SR_RULE_NEEDS_ROW))) {
            chase->last_rule = rule;
            if (!(rule & SR_RULE_FROM_FP))
                break;
            uint64_t fp = sr_load(fp_address);
            cfa = fp + sr_rule_cfa_offset(rule);
            if (fp < sp || fp % 8 != 0 || cfa < fp)
                break;
            if (noted)
                note_condition(&walker->memo, noted, false, fp);
        }
        if (unlikely(cfa > chase->readable_end)) {
            chase->readable_end = sr_readable_end(&walker->readable, sp, cfa);
            if (cfa > chase->readable_end)
                break;
        }

        if (noted)
            *noted++ = (struct sr_memo_frame){pc, sp, fp_address};
        if (noted && !SR_CALL_PUSHES)
            walker->memo.pc_distances[noted - walker->memo.frames] =
                (uint16_t)sr_rule_pc_distance(rule);
        *out = pc;
        fp_address = sr_rule_fp_distance(rule) ? cfa - sr_rule_fp_distance(rule) : fp_address;
        sp = cfa;
        pc = sr_walker_load_pc(walker, cfa - sr_rule_pc_distance(rule));
    }
    chase->pc = pc;
    chase->sp = sp;
    chase->fp_address = fp_address;
    chase->out = out;
}

/* Replays what it can of the previous walk, and goes on from there as far as the memo has room. */
static void chase_with_memo(struct sr_walker *walker, struct chase *chase, uint32_t room)
{
    struct sr_memo *memo = &walker->memo;
    uint64_t *first = chase->out;
    uint32_t same = replay(walker, chase->pc, chase->sp, first, room);
    if (same) {
        chase->sp = memo->frames[same].sp;
        chase->fp_address = memo->frames[same].fp_address;
        chase->pc = reload_pc(walker, same);
        chase->out += same;
    } else {
        memo->condition_count = 0;
        memo->stamp = walker->modules.stamp;
    }
    chase_frames(walker, chase, first + (room < SR_MEMO_FRAMES ? room : SR_MEMO_FRAMES),
                 &memo->frames[same]);
    uint32_t count = (uint32_t)(chase->out - first);
    memo->frames[count].sp = chase->sp;
    memo->frames[count].fp_address = chase->fp_address;
    atomic_signal_fence(memory_order_seq_cst);
    memo->count = count;
}

/* Keeps the stack pointers of the frames so far, which the memo has. With `goes_on`, takes the rest
 * one by one for theirs. */
static __attribute__((noinline)) void chase_with_stack_pointers(struct sr_walker *walker,
                                                                struct chase *chase,
                                                                struct sr_trace *trace,
                                                                bool goes_on)
{
    size_t depth = trace->depth;
    for (; trace->frames + depth < chase->out; depth++)
        trace->stack_pointers[depth] = walker->memo.frames[depth - trace->depth].sp;
    for (; depth < trace->capacity && trace->frames + depth == chase->out; depth++) {
        trace->stack_pointers[depth] = chase->sp;
        if (goes_on)
            chase_frames(walker, chase, chase->out + 1, NULL);
    }
}

bool sr_walk_quickly(struct sr_walker *walker, struct sr_trace *trace)
{
    struct sr_registers *registers = &walker->position.registers;
    struct sr_readable *readable = &walker->readable;
    uint64_t sp = registers->value[SR_SP], *first = trace->frames + trace->depth;
    if (sp % 8 != 0)
        return false;
    walker->memo.first_fp = registers->value[SR_FP];
    struct chase chase = {.pc = registers->value[SR_PC],
                          .sp = sp,
                          .fp_address = (uint64_t)&walker->memo.first_fp,
                          .readable_end = sr_range_has(readable->own, sp)
                                              ? readable->own.end
                                              : sr_readable_end(readable, sp, sp),
                          .out = first};

    /* Only on the thread's own stack are the previous walk's words sure to be readable. */
    bool uses_memo = sr_range_has(readable->own, sp);
    if (uses_memo)
        chase_with_memo(walker, &chase, trace->capacity - trace->depth);
    bool goes_on = !uses_memo || chase.out - first == SR_MEMO_FRAMES;
    if (unlikely(trace->stack_pointers)) {
        struct chase copy = chase; /* so that the usual walk keeps its own in registers */
        chase_with_stack_pointers(walker, &copy, trace, goes_on);
        chase = copy;
    } else if (goes_on)
        chase_frames(walker, &chase, trace->frames + trace->capacity, NULL);

    trace->depth = (uint32_t)(chase.out - trace->frames);
    if (chase.last_rule & SR_RULE_ROOT) {
        trace->frames[trace->depth++] =
            chase.pc | (chase.last_rule & SR_RULE_TRAMPOLINE ? SR_FRAME_EXACT : 0);
        return true;
    }
    if (chase.out != first) {
        registers->value[SR_PC] = chase.pc;
        registers->value[SR_SP] = chase.sp;
        registers->value[SR_FP] = sr_load(chase.fp_address);
        registers->known = SR_WALK_REGISTERS;
    }
    return false;
}
