#include "tests/model/search.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "tests/model/threads.h"
#include "tests/model/undo.h"

enum {
    MOST_DEPTH = 250,
    MOST_MOVES = 64,
    MOST_STEPS_PASSED = 8, /* by a promised store */
};

enum move_type {
    MOVE_STEP,
    MOVE_PROMISE,
    MOVE_SIGNAL,
    MOVE_KILL,
};

struct move {
    enum move_type type;
    unsigned thread, place;
    struct step step;
};

/* One for each state on the way to the present one. */
static struct level {
    size_t undo_mark;
    unsigned move_count, taken;
    struct move moves[MOST_MOVES];
} levels[MOST_DEPTH];

static const struct scenario *scenario;
static struct level *present = levels;
static uint64_t finished_count;

bool model_is_deep(void)
{
    return strcmp(getenv("MODEL_DEEP") ?: "", "1") == 0;
}

static void offer(enum move_type type, unsigned thread, unsigned place)
{
    require_room(present->move_count, MOST_MOVES, "moves");
    present->moves[present->move_count++] =
        (struct move){type, thread, place, *thread_next_step(thread)};
}

/* Runs the thread ahead, alone, for the stores that it may make before a load of another variable.
 * As on Arm, none passes an acquire, and a release passes nothing. */
static void offer_promises(unsigned thread)
{
    const struct step *step = thread_next_step(thread);
    const struct access *access = &step->access;
    const void *loaded = access->address, *stored[MOST_STEPS_PASSED] = {0};
    size_t mark = undo_mark();
    for (unsigned passed = 0; passed < MOST_STEPS_PASSED; passed++) {
        if (step->type == STEP_PLAIN_STORE) {
            thread_take_step(thread, 0);
            continue;
        }
        if (step->type != STEP_ATOMIC)
            break;
        unsigned place = memory_newest(access);
        if (memory_would_store(access, place)) {
            bool is_first = access->address != loaded && !access->releases;
            for (unsigned i = 0; i < passed; i++)
                is_first &= stored[i] != access->address;
            if (is_first)
                offer(MOVE_PROMISE, thread, place);
            stored[passed] = access->address;
        }
        if (access->acquires)
            break;
        thread_take_step(thread, place);
    }
    undo_to(mark);
}

static void offer_moves_of(unsigned thread)
{
    const struct step *step = thread_next_step(thread);
    if (step->type == STEP_NONE)
        return;
    if (step->type == STEP_ATOMIC) {
        for (unsigned place = 0; place <= memory_newest(&step->access); place++)
            if (memory_allows(thread, &step->access, place))
                offer(MOVE_STEP, thread, place);
        if (step->access.operation != OP_STORE && !memory_has_promise(thread))
            offer_promises(thread);
    } else if (step->type != STEP_JOIN || thread_next_step(step->awaited)->type == STEP_NONE) {
        offer(MOVE_STEP, thread, 0);
    }
    if (thread_may_be_signalled(thread))
        offer(MOVE_SIGNAL, thread, 0);
    if (scenario->threads[thread].may_be_killed)
        offer(MOVE_KILL, thread, 0);
}

static void offer_moves(void)
{
    /* No other thread can tell when a plain store is made without racing with it. */
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++) {
        if (thread_next_step(thread)->type == STEP_PLAIN_STORE) {
            offer_moves_of(thread);
            return;
        }
    }
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++)
        offer_moves_of(thread);
}

static void print_failure(void)
{
    static const char *const moves[] = {"takes", "promises", "gets a signal before",
                                        "is killed before"};
    printf("failure: %s\n", threads_failure());
    for (const struct level *level = levels; level < present; level++) {
        const struct move *move = &level->moves[level->taken];
        printf("move: thread %u %s the step at %p, with place %u of %p\n", move->thread,
               moves[move->type], move->step.code, move->place, move->step.access.address);
    }
}

struct outcome search_outcome(void)
{
    bool has_promise = false, has_broken_promise = false, has_ended = true;
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++) {
        bool is_running = thread_next_step(thread)->type != STEP_NONE;
        has_promise |= memory_has_promise(thread);
        has_broken_promise |= memory_has_promise(thread) && !is_running;
        has_ended &= !is_running;
    }
    present->move_count = 0;
    if (!has_broken_promise)
        offer_moves();
    if (has_ended && !has_promise) {
        finished_count++;
        scenario->finish();
    }
    present->undo_mark = undo_mark();
    bool has_failed = threads_failure() && !has_promise;
    if (has_failed)
        print_failure();
    return (struct outcome){memory_digest(), (uint8_t)present->move_count, has_failed};
}

void search_move(unsigned depth, unsigned number)
{
    require_room(depth + 1, MOST_DEPTH, "steps");
    undo_to(levels[depth].undo_mark);
    levels[depth].taken = number;
    present = &levels[depth + 1];
    const struct move *move = &levels[depth].moves[number];
    if (move->type == MOVE_STEP)
        thread_take_step(move->thread, move->place);
    else if (move->type == MOVE_PROMISE)
        memory_promise(move->thread, &move->step.access);
    else if (move->type == MOVE_SIGNAL)
        thread_signal(move->thread);
    else
        thread_kill(move->thread);
}

static void print_count(void)
{
    printf("finished: %" PRIu64 "\n", finished_count);
}

void search_start(void)
{
    const struct scenario *lists[] = {litmus_scenarios, slot_scenarios, rule_cache_scenarios,
                                      live_set_scenarios};
    for (size_t i = 0; i < REEL_COUNT_OF(lists); i++)
        for (const struct scenario *each = lists[i]; each->name; each++)
            if (strcmp(each->name, getenv("MODEL_SCENARIO") ?: "") == 0)
                scenario = each;
    if (!scenario) {
        fputs("MODEL_SCENARIO names no scenario\n", stderr);
        abort();
    }
    atexit(print_count);
    if (scenario->set_up)
        scenario->set_up();
    threads_start(scenario);
}
