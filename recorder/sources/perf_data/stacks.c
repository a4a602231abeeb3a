#include "recorder/sources/perf_data/stacks.h"

#include "common/memory.h"

enum {
    MOST_FRAMES = 1 << 13 /* a record holds no more words */
};

void recorded_stacks_init(struct recorded_stacks *stacks, struct journal *journal,
                          const struct perf_import *job, const struct perf_header *header)
{
    stacks->journal = journal;
    stacks->binaries = (struct recorded_binaries){.journal = journal, .job = job, .header = header};
    stacks->kernel = (struct recorded_kernel){.journal = journal, .job = job, .header = header};
    stacks->unwinder = header->machine == EM_AARCH64 ? &aarch64_unwinder : &x86_64_unwinder;
    stacks->program = (struct program_frames){
        .frames = must_alloc(MOST_FRAMES, sizeof *stacks->program.frames),
        .stack_pointers = must_alloc(MOST_FRAMES, sizeof *stacks->program.stack_pointers),
        .capacity = MOST_FRAMES};
}

void recorded_stacks_deinit(struct recorded_stacks *stacks)
{
    recorded_binaries_deinit(&stacks->binaries);
    recorded_kernel_deinit(&stacks->kernel);
    free(stacks->program.frames);
    free(stacks->program.stack_pointers);
}

/* False, with the ending set, where the stack cannot go on. Code without frame pointers leaves any
 * number in their register, and the kernel follows that too. */
static bool append(struct recorded_stacks *stacks, struct address_space *space, uint64_t pc,
                   bool exact)
{
    recorded_binaries_place(&stacks->binaries, space, pc - !exact);
    const struct region *region = space_find(space, pc - !exact);
    struct program_frames *program = &stacks->program;
    if ((!region && program->depth) || program->depth == program->capacity) {
        program->ending = region ? REEL_ENDING_DEPTH : REEL_ENDING_UNWIND;
        return false;
    }
    program->frames[program->depth++] =
        (struct reel_frame){.pc = pc, .module = region ? region->module : NULL, .exact = exact};
    return true;
}

static void follow_chain(struct recorded_stacks *stacks, struct address_space *space,
                         const struct recorded_sample *sample)
{
    const struct recorded_unwinder *unwinder = stacks->unwinder;
    struct cursor chain = sample->user_chain;
    size_t limit = sample->attributes->sample_max_stack,
           kernel_depth = cursor_left(&sample->kernel_chain) / 8;
    bool is_full = kernel_depth + cursor_left(&chain) / 8 >= (limit ?: PERF_MAX_STACK_DEPTH);
    stacks->program.depth = 0;
    stacks->program.ending = is_full ? REEL_ENDING_DEPTH : REEL_ENDING_UNKNOWN;
    if (!cursor_left(&chain))
        return;
    uint64_t leaf = cursor_fixed(&chain, 8);
    bool goes_on = append(stacks, space, leaf, true);
    uint64_t unsaved = unwinder->unsaved_return(space, sample, leaf);
    if (unsaved && unsaved != unwinder->strip_signature(space, cursor_fixed_at(chain, 0, 8)))
        goes_on = append(stacks, space, unsaved, false);
    while (goes_on && cursor_left(&chain))
        goes_on =
            append(stacks, space, unwinder->strip_signature(space, cursor_fixed(&chain, 8)), false);
}

/* Each entry has the address of a call itself. Of a sample in the kernel, only the target of the
 * last call tells where the program was. */
static void follow_calls(struct recorded_stacks *stacks, struct address_space *space,
                         const struct recorded_sample *sample)
{
    struct cursor calls = sample->calls;
    stacks->program.depth = 0;
    stacks->program.ending = REEL_ENDING_UNKNOWN;
    bool is_in_program = sample->mode == PERF_RECORD_MISC_USER;
    bool goes_on =
        append(stacks, space, is_in_program ? sample->pc : cursor_fixed_at(calls, 8, 8), true);
    while (goes_on && cursor_left(&calls))
        goes_on =
            append(stacks, space, cursor_fixed_at(cursor_take(&calls, BRANCH_SIZE), 0, 8), true);
}

/* A walk that runs into a file that was yet to be opened is done again. */
static bool unwind_copy(struct recorded_stacks *stacks, struct address_space *space,
                        const struct recorded_sample *sample)
{
    struct program_frames *program = &stacks->program;
    for (bool is_stale = true; is_stale;) {
        if (!stacks->unwinder->unwind_copy(space, sample, program))
            return false;
        is_stale = false;
        for (uint32_t i = 0; i < program->depth && !is_stale; i++)
            is_stale = recorded_binaries_place(&stacks->binaries, space,
                                               program->frames[i].pc - !program->frames[i].exact);
    }
    if (program->ending == REEL_ENDING_UNWIND && program->met_unread_file)
        journal_loss(stacks->journal, "perf_file_unreadable", 1);
    else if (program->ending == REEL_ENDING_UNWIND && program->outran_copy &&
             cursor_left(&sample->stack))
        journal_loss(stacks->journal, "perf_stack_too_large", 1);
    return true;
}

static void find_program_frames(struct recorded_stacks *stacks, struct address_space *space,
                                const struct recorded_sample *sample)
{
    uint64_t type = sample->attributes->sample_type;
    if ((type & PERF_SAMPLE_STACK_USER) && unwind_copy(stacks, space, sample))
        return;
    if (cursor_left(&sample->calls)) {
        follow_calls(stacks, space, sample);
    } else {
        follow_chain(stacks, space, sample);
        if (!stacks->program.depth && sample->mode == PERF_RECORD_MISC_USER &&
            (type & PERF_SAMPLE_IP))
            append(stacks, space, sample->pc, true);
        if (cursor_left(&sample->stack) || sample->mode == PERF_RECORD_MISC_GUEST_KERNEL ||
            sample->mode == PERF_RECORD_MISC_GUEST_USER)
            journal_loss(stacks->journal, "perf_not_unwound", 1);
        else if (!(type & PERF_SAMPLE_CALLCHAIN))
            journal_loss(stacks->journal, "perf_without_stacks", 1);
    }
}

/* Within the first exec, the user registers are still those of perf's own child. */
static void drop_unmapped_caller(struct program_frames *program, const struct address_space *space)
{
    if (program->depth && !space_find(space, program->frames[0].pc)) {
        program->depth = 0;
        program->ending = REEL_ENDING_UNWIND;
    }
}

static struct reel_stack *define(struct recorded_stacks *stacks, const struct address_space *space,
                                 struct kernel_stack below)
{
    const struct program_frames *program = &stacks->program;
    bool is_in_doubt = below.depth && stacks->kernel.is_unchecked;
    for (uint32_t i = 0; stacks->binaries.unchecked.count && i < program->depth; i++)
        is_in_doubt |= recorded_binaries_doubt(
            &stacks->binaries,
            space_find(space, program->frames[i].pc - !program->frames[i].exact));
    if (is_in_doubt)
        journal_loss(stacks->journal, "import_file_unchecked", 1);
    return kernel_stack_define(stacks->journal, below, program->frames, program->depth,
                               program->ending);
}

struct reel_stack *recorded_stacks_define(struct recorded_stacks *stacks,
                                          struct address_space *space,
                                          const struct recorded_sample *sample)
{
    find_program_frames(stacks, space, sample);
    if (sample->mode != PERF_RECORD_MISC_USER)
        drop_unmapped_caller(&stacks->program, space);
    struct cursor kernel = sample->kernel_chain;
    if (!cursor_left(&kernel) && sample->mode == PERF_RECORD_MISC_KERNEL && sample->pc)
        kernel = cursor_over(&sample->pc, sizeof sample->pc);
    struct kernel_stack below = recorded_kernel_stack(&stacks->kernel, kernel);
    if (sample->cookie) /* its doubts are counted when it is whole */
        return kernel_stack_define(stacks->journal, below, stacks->program.frames,
                                   stacks->program.depth, REEL_ENDING_UNWIND);
    return define(stacks, space, below);
}

struct reel_stack *recorded_stacks_join(struct recorded_stacks *stacks, struct address_space *space,
                                        const struct reel_stack *begun,
                                        const struct perf_event_attr *attributes,
                                        struct cursor chain)
{
    struct reel_frame *frames = must_alloc(begun->depth + 1, sizeof *frames);
    uint32_t depth = 0;
    for (; depth < begun->depth && begun->frames[depth]->module &&
           (begun->frames[depth]->module->flags & REEL_MODULE_KERNEL);
         depth++)
        frames[depth] = *begun->frames[depth];
    follow_chain(stacks, space,
                 &(struct recorded_sample){.attributes = attributes, .user_chain = chain});
    struct reel_stack *stack = define(stacks, space, (struct kernel_stack){frames, depth});
    free(frames);
    return stack;
}
