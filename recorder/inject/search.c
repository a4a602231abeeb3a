#include "recorder/inject/search.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

#include "common/clock.h"
#include "recorder/common/proc_file.h"
#include "recorder/inject/filters.h"
#include "recorder/inject/load.h"
#include "recorder/inject/safe_point.h"
#include "recorder/inject/stopping.h"
#include "recorder/inject/traffic_class.h"

#define PAUSE_MS 5
#define PROGRAM_LIFE_NS (500 * MILLISECOND) /* after which its mappings are read again */
#define LAST_RESORT_NS (500 * MILLISECOND)
#define MOST_FRAMES 4096

struct state {
    const struct search *search;
    struct load load;
    struct program program;
    int64_t began_ns, read_ns;
    struct remote_walk walk;
    pid_list threads;
    REEL_ARRAY(struct thread_view) unsafe_sleeps; /* not to be interrupted again */
    char obstacle[256];                           /* the last, to follow "a thread was" */
    const char *trap_denial;
    bool was_read, has_ended, exposed_other_threads;
    unsigned cut_calls;
    struct reel_error *error;

    pid_t tid; /* the attempt that is being made */
    struct thread_view view;
};

static void note_obstacle(struct state *state, const char *obstacle)
{
    snprintf(state->obstacle, sizeof state->obstacle, "%.200s", obstacle);
}

static void use_stopped_thread(struct state *state, struct tracee *tracee)
{
    struct reel_error error = {0};
    const char *obstacle = safe_point_obstacle(&state->program, tracee, &state->walk);
    if (obstacle) {
        note_obstacle(state, obstacle);
        if (state->view.call.pc && sr_stopped_call(&tracee->registers).number >= 0)
            (void)reel_array_push(&state->unsafe_sleeps, state->view);
    } else if (program_holds_loader_lock(&state->program)) {
        note_obstacle(state, "holding the loader's lock");
    } else if (filters_check(tracee, &state->load.filter_count, &error) &&
               load_library(&state->load, &state->program, tracee, &error)) {
        state->has_ended = true;
    } else if (error.code == EAGAIN) {
        note_obstacle(state, error.message);
    } else {
        *state->error = error;
        state->has_ended = true;
    }
}

/* A signal for the process is addressed to its main thread, and SIGCHLD to the child's parent. */
static bool is_addressed_by_signals(pid_t pid, pid_t tid)
{
    char name[48], children[16];
    snprintf(name, sizeof name, "task/%d/children", tid);
    return tid == pid || proc_text(pid, name, children, sizeof children);
}

/* On a thread of its own, as only a tracer's end lets go of a thread that has not stopped. */
static void *attempt(void *argument)
{
    struct state *state = argument;
    struct tracee tracee;
    if (!tracee_seize(&tracee, state->tid)) {
        if (errno != ESRCH)
            note_obstacle(state, "traced by another program, or ptrace is forbidden here");
        return NULL;
    }
    const char *obstacle = NULL;
    bool has_stopped = stopping_stop(&state->program, &tracee, &state->view, &obstacle);
    if (has_stopped)
        use_stopped_thread(state, &tracee);
    else if (stopping_may_have_cut(&tracee))
        state->cut_calls++;
    else if (obstacle)
        note_obstacle(state, obstacle);
    tracee_release(&tracee);
    state->exposed_other_threads |= has_stopped && state->threads.count > 1 &&
                                    is_addressed_by_signals(state->search->pid, state->tid);
    return NULL;
}

static bool is_known_unsafe(const struct state *state, struct thread_view view)
{
    for (size_t i = 0; i < state->unsafe_sleeps.count; i++)
        if (state->unsafe_sleeps.items[i].call.sp == view.call.sp &&
            state->unsafe_sleeps.items[i].call.pc == view.call.pc)
            return true;
    return false;
}

/* Waits that long for it not to be. */
static bool is_wanted(const struct state *state, int pause_ms)
{
    return !state->has_ended &&
           poll(&(struct pollfd){state->search->answer_pipe, 0, 0}, 1, pause_ms) == 0 &&
           monotonic_ns() - state->began_ns < state->search->patience_ns;
}

/* If it is linked in, only their name tells jemalloc's own threads from the program's. */
static bool is_allocator_thread(pid_t tid)
{
    char name[32];
    return proc_text(tid, "comm", name, sizeof name) && strcmp(name, "jemalloc_bg_thd") == 0;
}

static void try_threads(struct state *state, enum approach approach)
{
    for (size_t i = 0; i < state->threads.count && is_wanted(state, 0); i++) {
        state->tid = state->threads.items[i];
        state->view = stopping_view(state->tid);
        if (state->view.approach != approach || is_known_unsafe(state, state->view) ||
            is_allocator_thread(state->tid))
            continue;
        pthread_t thread;
        if (program_holds_loader_lock(&state->program))
            note_obstacle(state, "holding the loader's lock");
        else if (approach == APPROACH_LAST_RESORT &&
                 copy_would_reclassify(state->tid, (int)state->view.call.arguments[0]))
            note_obstacle(state,
                          "waiting on a socket, whose traffic class a look would change; run "
                          "`record` in its net_cls and net_prio cgroups");
        else if (pthread_create(&thread, NULL, attempt, state) == 0)
            pthread_join(thread, NULL);
    }
}

/* The kernel drops an ignored signal only if the thread that it is addressed to is not traced and
 * does not block it. Otherwise it may wake any other thread, and cut that one's call short. */
static void put_addressees_last(struct state *state)
{
    pid_t *tids = state->threads.items;
    for (size_t i = 0, others = 0; i < state->threads.count; i++) {
        pid_t tid = tids[i];
        if (is_addressed_by_signals(state->search->pid, tid))
            continue;
        tids[i] = tids[others];
        tids[others++] = tid;
    }
}

static bool has_paused_thread(const struct state *state)
{
    for (size_t i = 0; i < state->threads.count; i++)
        if (stopping_view(state->threads.items[i]).approach == APPROACH_PAUSED)
            return true;
    return false;
}

/* Returns a thread that is alive, or 0 with the reason why there is no use in trying. */
static pid_t check_process(struct state *state, bool is_first, struct reel_error *error)
{
    state->threads.count = 0;
    proc_threads(state->search->pid, &state->threads);
    for (size_t i = 0; i < state->threads.count; i++) {
        char status[8192];
        if (!proc_text(state->threads.items[i], "status", status, sizeof status) ||
            strstr(status, "\nState:\tZ"))
            continue;
        uint64_t tracer = proc_field(status, "\nTracerPid:", 10);
        if (strstr(status, "\nState:\tT"))
            reel_error_set(error, EPERM, "it is stopped; let it go on first, with SIGCONT");
        else if (tracer && is_first)
            reel_error_set(error, EAGAIN, "process %d is tracing it", (int)tracer);
        else if (strstr(status, SR_SHADOW_STACK_STATUS))
            reel_error_set(error, ENOEXEC, "it has a shadow stack, which forbids a detour");
        else
            return state->threads.items[i];
        return 0;
    }
    reel_error_set(error, ESRCH, "there is no such process");
    return 0;
}

static bool prepare_round(struct state *state, struct reel_error *error)
{
    pid_t tid = check_process(state, !state->was_read, error);
    if (!tid)
        return false;
    if (state->read_ns && monotonic_ns() - state->read_ns < PROGRAM_LIFE_NS)
        return true;
    state->read_ns = 0;
    state->unsafe_sleeps.count = 0;
    if (!program_read(&state->program, tid, state->load.library, error))
        return false;
    if (program_shares_file(tid, state->load.contact->memory_descriptor))
        return reel_fail(error, EALREADY, "it has joined already");
    if (state->trap_denial && !has_paused_thread(state))
        return reel_fail(error, EPERM,
                         "it is unchanged, since without a breakpoint from perf events a stop "
                         "could cut one of its calls short; %s; or start the program with "
                         "`stackreel record`, which needs none",
                         state->trap_denial);
    state->read_ns = monotonic_ns();
    if (!state->was_read) /* a large program takes a while */
        state->began_ns = state->read_ns;
    return state->was_read = true;
}

void search_and_load(const struct search *search, struct search_answer *answer)
{
    struct reel_error *error = &answer->error;
    struct state state = {
        .search = search,
        .load = {elf_file_open(search->library, ELF_READ, error), .contact = search->contact},
        .program = {.pid = search->pid, .files = {.journal = search->journal}},
        .began_ns = monotonic_ns(),
        .obstacle = "waiting for a lock, or in a call that must not be interrupted, such as a "
                    "write or a read with a timeout",
        .trap_denial = trap_denial(),
        .error = error};
    if (!state.load.library)
        return;
    if (!remote_walk_init(&state.walk, MOST_FRAMES)) {
        reel_error_set(error, ENOMEM, "out of memory");
        return;
    }
    if (search->patience_ns == SEARCH_ONLY_CHECKS) {
        pid_t tid = check_process(&state, true, error);
        if (tid && filters_check_modes(tid, error) && !prepare_round(&state, error) &&
            error->code == EAGAIN)
            *error = (struct reel_error){0};
        return;
    }
    do {
        *error = (struct reel_error){0};
        if (!prepare_round(&state, error)) {
            state.has_ended = error->code != EAGAIN;
            continue;
        }
        bool is_late = monotonic_ns() - state.began_ns > LAST_RESORT_NS;
        enum approach end = is_late ? APPROACH_NONE : APPROACH_LAST_RESORT;
        put_addressees_last(&state);
        for (enum approach way = 0; way < end; way++)
            if (!state.trap_denial || way == APPROACH_PAUSED)
                try_threads(&state, way);
    } while (is_wanted(&state, PAUSE_MS));
    if (!state.has_ended && !error->code)
        reel_error_set(error, ETIMEDOUT,
                       "no thread came to a safe point in %d s, and it is unchanged; at the last "
                       "look a thread was %s",
                       (int)(search->patience_ns / SECOND), state.obstacle);
    answer->cut_calls = state.cut_calls;
    answer->exposed_other_threads = state.exposed_other_threads;
    answer->misses_own_events = !error->code && program_has_old_static_library(&state.program);
}
