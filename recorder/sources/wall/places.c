#include "recorder/sources/wall/places.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "recorder/sources/wall/call_names.h"

enum {
    IDENTIFYING_BYTES = 1024, /* at the start of a file: its headers and its build id */
};

void live_code_deinit(struct live_code *code)
{
    space_deinit(&code->space);
    *code = (struct live_code){0};
}

struct reel_kind *places_kind(struct places *places, enum reel_state state, const char *reason)
{
    struct reel_kind kind = *places->running;
    kind.state = state;
    kind.reason = reason;
    return journal_define_kind(places->open_files.journal, &kind);
}

static struct reel_kind *kind_of_call(struct places *places, long number)
{
    if (number >= CACHED_CALLS)
        return places_kind(places, REEL_STATE_BLOCKED, "");
    if (!places->by_call[number]) {
        char unnamed[32];
        snprintf(unnamed, sizeof unnamed, "syscall_%ld", number);
        places->by_call[number] =
            places_kind(places, REEL_STATE_BLOCKED, call_name(number) ?: unnamed);
    }
    return places->by_call[number];
}

/* The kernel's own threads in a process have no registers of the program's. */
static const char *reason_without_registers(pid_t tid)
{
    char text[64];
    if (!proc_text(tid, "comm", text, sizeof text) || strncmp(text, "iou-", 4) != 0)
        return "";
    proc_text(tid, "wchan", text, sizeof text);
    bool is_idle = strncmp(text, "io_wq", 5) == 0 || strncmp(text, "io_sq_thread", 12) == 0;
    return is_idle ? "io_uring_idle" : "io_uring_work";
}

/* NULL if the thread has ended. */
static const char *reason_outside_call(pid_t tid, const struct proc_call *call)
{
    char state = proc_state(tid);
    if (state == 'Z' || state == 'X')
        return NULL;
    if (state == 'T' || state == 't')
        return "stopped";
    return call->pc ? "page_fault" : reason_without_registers(tid);
}

static bool may_be_unloaded(const struct reel_module *module)
{
    const char *name = strrchr(module->path, '/');
    return !module->flags && name && strncmp(name, "/libc.so", 8) != 0;
}

static bool is_still_mapped(pid_t tid, const struct region *region)
{
    uint8_t in_file[IDENTIFYING_BYTES], in_memory[IDENTIFYING_BYTES];
    return !mapped_file_read(region->file, region->file->start, in_file, sizeof in_file) ||
           (proc_read_memory(tid, region->module->start, in_memory, sizeof in_memory) &&
            memcmp(in_file, in_memory, sizeof in_file) == 0);
}

/* Another library may have taken the addresses of one that was unloaded. */
static bool has_stale_frame(const struct remote_walk *walk, const struct live_code *code, pid_t tid)
{
    for (uint32_t i = 0; i < walk->depth; i++) {
        const struct reel_module *module = walk->frames[i].module;
        if (!module || (i && module == walk->frames[i - 1].module) || !may_be_unloaded(module))
            continue;
        const struct region *region =
            space_find(&code->space, walk->frames[i].pc - !walk->frames[i].exact);
        if (region && region->file && !is_still_mapped(tid, region))
            return true;
    }
    return false;
}

static void walk_stack(struct places *places, const struct live_code *code, pid_t tid,
                       const struct proc_call *call)
{
    struct remote_sample sample = {.tid = tid, .space = &code->space, .is_live = true};
    sample.registers.value[SR_SP] = call->sp;
    sample.registers.value[SR_PC] = call->pc;
    sample.registers.value[SR_FIRST_ARGUMENT] = call->arguments[0]; /* vfork returns by it */
    sample.registers.known = SR_REGISTER_BIT(SR_SP) | SR_REGISTER_BIT(SR_PC) |
                             (call->number >= 0 ? SR_REGISTER_BIT(SR_FIRST_ARGUMENT) : 0);
    remote_unwind(&places->walk, &sample);
}

static bool has_run_since(const struct sighting *sighting)
{
    struct proc_schedule now;
    char text[80] = "";
    if (sighting->schedule_file >= 0 &&
        pread(sighting->schedule_file, text, sizeof text - 1, 0) > 0)
        proc_schedule_parse(text, &now);
    else if (!proc_schedule(sighting->tid, &now))
        return true;
    return now.switches != sighting->schedule.switches;
}

static uint64_t *dead_end_for(struct live_code *code, const struct remote_walk *walk)
{
    return &code->dead_ends[walk->position.registers.value[SR_PC] % REMEMBERED_DEAD_ENDS];
}

static void read_code(struct places *places, struct live_code *code, pid_t tid)
{
    space_deinit(&code->space);
    code->executable = (struct executable){0};
    mappings_add_all(&places->open_files, &code->space, &code->executable, tid);
}

/* A walk that stops short may have met new code, or a stack that changed as the thread woke. */
static void unwind(struct places *places, struct live_code *code, const struct proc_call *call,
                   const struct sighting *sighting)
{
    struct remote_walk *walk = &places->walk;
    pid_t tid = sighting->tid;
    bool is_fresh = !code->space.regions.count;
    if (is_fresh)
        read_code(places, code, tid);
    walk_stack(places, code, tid, call);
    bool is_short = walk->ending == REEL_ENDING_UNWIND;
    bool is_new_end =
        is_short && *dead_end_for(code, walk) != walk->position.registers.value[SR_PC];
    if (!is_fresh &&
        ((is_new_end && !has_run_since(sighting)) || has_stale_frame(walk, code, tid))) {
        read_code(places, code, tid);
        walk_stack(places, code, tid, call);
    }
    /* A stack that leads from these registers to the root is taken as whole. */
    if (walk->ending == REEL_ENDING_UNWIND && has_run_since(sighting)) {
        walk->depth = MIN(walk->depth, 1);
        walk->python = NULL;
    } else if (walk->ending == REEL_ENDING_UNWIND) {
        *dead_end_for(code, walk) = walk->position.registers.value[SR_PC];
    }
}

/* Returns whether the thread waits for the GIL. */
static bool add_python_frames(struct places *places, const struct proc_call *call,
                              const struct sighting *sighting)
{
    struct journal *journal = places->open_files.journal;
    if (!places->python || !remote_python_is_met(journal, &places->walk))
        return false;
    remote_python_read_sleeper(places->python, &places->walk, sighting->tid);
    struct python_moment moment = {.is_late = has_run_since(sighting),
                                   .awaited = call->number == SYS_futex ? call->arguments[0] : 0};
    return remote_python_merge(places->python, journal, &places->walk, moment);
}

/* A 32-bit process numbers its calls in another way. None of its files can be opened. */
static bool is_foreign(const struct live_code *code, const struct proc_call *call)
{
    return !code->executable.file && call->sp <= UINT32_MAX;
}

bool places_find(struct places *places, struct live_code *code, const struct proc_call *call,
                 struct sighting *sighting)
{
    struct remote_walk *walk = &places->walk;
    bool is_in_call = call->pc && call->number >= 0;
    const char *reason = is_in_call ? "" : reason_outside_call(sighting->tid, call);
    if (!reason)
        return false;
    struct kernel_stack below =
        kernel_frames_of_sleeper(places->kernel, sighting->pid, sighting->tid);
    if (below.depth && has_run_since(sighting)) {
        journal_loss(places->open_files.journal, "kernel_stacks_missing", 1);
        below.depth = 0;
    }
    walk->depth = 0;
    walk->ending = REEL_ENDING_UNWIND;
    walk->was_refused = false;
    walk->python = NULL;
    if (call->pc)
        unwind(places, code, call, sighting);
    bool waits_for_gil = add_python_frames(places, call, sighting);
    reason = waits_for_gil ? "gil" : reason;
    struct place *place = &sighting->place;
    place->kind = is_in_call && !waits_for_gil && !is_foreign(code, call)
                      ? kind_of_call(places, call->number)
                      : places_kind(places, REEL_STATE_BLOCKED, reason);
    place->stack = kernel_stack_define(places->open_files.journal, below, walk->frames, walk->depth,
                                       walk->ending);
    place->is_hidden = walk->was_refused || (!call->pc && !*reason);
    return true;
}
