#include "recorder/sources/perf_data/unwinder.h"

#include "recorder/sources/remote/walk.h"

static struct sr_registers registers_of(const struct recorded_sample *sample)
{
    static const uint8_t numbers[SR_REGISTER_COUNT] = {SAMPLED_ORDER};
    struct sr_registers registers = {0};
    struct cursor values = sample->registers;
    for (uint64_t left = sample->attributes->sample_regs_user; left && cursor_left(&values);
         left &= left - 1) {
        uint64_t bit = left & -left, value = cursor_fixed(&values, 8);
        if (!(bit & SAMPLED_REGISTERS))
            continue;
        unsigned number = numbers[__builtin_popcountll(SAMPLED_REGISTERS & (bit - 1))];
        registers.value[number] = value;
        registers.known |= SR_REGISTER_BIT(number);
    }
    return registers;
}

static void unwind(const struct remote_sample *sample, struct program_frames *found)
{
    struct remote_walk walk; /* it is large, and remote_unwind sets all else that it reads */
    walk.frames = found->frames;
    walk.stack_pointers = found->stack_pointers;
    walk.capacity = found->capacity;
    remote_unwind(&walk, sample);
    found->depth = walk.depth;
    found->ending = walk.ending;
    found->outran_copy = walk.outran_copy;
    found->met_unread_file = walk.met_unread_file;
}

static bool unwind_copy(const struct address_space *space, const struct recorded_sample *sample,
                        struct program_frames *found)
{
    struct remote_sample copy = {.space = space,
                                 .registers = registers_of(sample),
                                 .stack = sample->stack,
                                 .chain = cursor_from(sample->user_chain, 8),
                                 .stack_is_cut = sample->stack_is_cut};
    if (!sr_register_is_known(&copy.registers, SR_PC) ||
        !sr_register_is_known(&copy.registers, SR_SP))
        return false;
    unwind(&copy, found);
    return true;
}

/* With no stack at all, a step succeeds only if it needs none. */
static uint64_t unsaved_return(const struct address_space *space,
                               const struct recorded_sample *sample, uint64_t pc)
{
    struct remote_sample bare = {.space = space,
                                 .registers = registers_of(sample),
                                 .stack = cursor_over("", 0),
                                 .chain = cursor_over("", 0)};
    if (!SR_HAS_LINK_REGISTER || !bare.registers.known)
        return 0;
    bare.registers.value[SR_PC] = pc;
    bare.registers.value[SR_SP] = SMALLEST_PAGE; /* where nothing is mapped */
    bare.registers.known |= SR_REGISTER_BIT(SR_PC) | SR_REGISTER_BIT(SR_SP);
    struct reel_frame frames[2];
    uint64_t stack_pointers[2];
    struct program_frames found = {frames, stack_pointers, .capacity = 2};
    unwind(&bare, &found);
    return found.depth == 2 ? frames[1].pc : 0;
}

static uint64_t strip_signature(const struct address_space *space, uint64_t address)
{
    return address & ~remote_signature_mask(space);
}

const struct recorded_unwinder RECORDED_UNWINDER = {unwind_copy, unsaved_return, strip_signature};
