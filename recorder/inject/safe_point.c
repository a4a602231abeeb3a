#include "recorder/inject/safe_point.h"

#include <sys/rseq.h>

#include "recorder/inject/stopping.h"

/* __libc_start_main and its helper, or clone and start_thread. */
#define STARTING_FRAMES 2

static bool is_of(const struct reel_frame *frame, const struct region *region)
{
    return region && frame->module == region->module;
}

static const char *obstacle_in_frame(const struct program *program, const struct reel_frame *frame)
{
    if (is_of(frame, program->loader))
        return "in the loader";
    if (is_of(frame, program->libc) || is_of(frame, program->recorder))
        return "in the C library, or in a function that it had called";
    for (size_t i = 0; i < program->allocators.count; i++)
        if (frame->module == program->allocators.items[i])
            return "in the allocator";
    return NULL;
}

/* The C library may be on the stack in two places: where it started the thread, and where the
 * thread sleeps in one of the calls that stopping.c lists. Anywhere else it may hold a lock, or be
 * halfway through a change that a lone thread makes without one. */
static const char *obstacle_in_stack(const struct program *program, const struct remote_walk *walk,
                                     bool is_in_call)
{
    const struct reel_frame *frames = walk->frames;
    for (uint32_t i = 1; i < walk->depth; i++)
        if (frames[i].exact)
            return "in a signal handler";
    uint32_t first = 0, end = walk->depth;
    while (is_in_call && first < end &&
           (is_of(&frames[first], program->libc) ||
            (first && is_of(&frames[first], program->recorder))))
        first++;
    if (walk->ending == REEL_ENDING_ROOT && end > first + 1) {
        end -= !is_of(&frames[end - 1], program->libc); /* _start */
        for (int i = 0; i < STARTING_FRAMES && end > first + 1; i++)
            end -= is_of(&frames[end - 1], program->libc);
    }
    for (uint32_t i = first; i < end; i++) {
        const char *obstacle = obstacle_in_frame(program, &frames[i]);
        if (obstacle)
            return obstacle;
    }
    if (walk->ending != REEL_ENDING_ROOT)
        return "in code whose callers cannot be found";
    return first == end ? "one of the C library's own" : NULL;
}

static bool passes_linked_allocator(const struct program *program, const struct remote_walk *walk)
{
    for (uint32_t i = 0; i < walk->depth; i++)
        for (size_t j = 0; j < program->with_linked_allocators.count; j++)
            if (walk->frames[i].module == program->with_linked_allocators.items[j])
                return true;
    return false;
}

/* The kernel aborts such a sequence only if it sees the thread go on in it. */
static bool is_in_restartable_sequence(const struct tracee *tracee)
{
    struct __ptrace_rseq_configuration area = {0};
    uint64_t sequence = 0;
    if (tracee_request(tracee, PTRACE_GET_RSEQ_CONFIGURATION, sizeof area, (uintptr_t)&area) > 0 &&
        area.rseq_abi_pointer)
        proc_read_memory(tracee->tid, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
                         &sequence, sizeof sequence);
    return sequence;
}

const char *safe_point_obstacle(const struct program *program, const struct tracee *tracee,
                                struct remote_walk *walk)
{
    struct sr_stopped_call call = tracee_call(tracee);
    bool is_in_call = call.number >= 0;
    if (is_in_call && stopping_approach(tracee->tid, call.number, call.arguments) == APPROACH_NONE)
        return "in a call that must not be interrupted";
    struct sr_registers registers = sr_stopped_registers(&tracee->registers);
    bool may_be_allocating =
        !is_in_call && !allocator_entries_have(&program->allocator_entries, registers.value[SR_PC]);
    if (may_be_allocating && program->has_allocator_in_executable)
        return RUNNING_WITH_ALLOCATOR;
    if (!is_in_call && is_in_restartable_sequence(tracee))
        return "in a restartable sequence";
    const char *obstacle = sr_detour_obstacle(tracee->tid);
    if (obstacle)
        return obstacle;
    remote_unwind(walk, &(struct remote_sample){.tid = tracee->tid,
                                                .space = &program->space,
                                                .registers = registers,
                                                .is_live = true});
    if (may_be_allocating && passes_linked_allocator(program, walk))
        return "running in a library that has its own allocator";
    return obstacle_in_stack(program, walk, is_in_call);
}
