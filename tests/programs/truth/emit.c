/* Emits numbered events, so that a test can tell one that is lost, doubled or invented. */
#include <stackreel.h>

#include "tests/programs/truth/truth.h"

static int kind;

NAMED void *emit_share(void *index)
{
    const int64_t share = 500000, first = (intptr_t)index * share;
    for (int64_t i = 1; i <= share; i++)
        stackreel_event(kind, first + i, 0);
    return NULL;
}

static void burst(void)
{
    kind = stackreel_kind("number", "count");
    run_threads(4, emit_share);
}

/* The timer's interrupt ends the process at whatever instruction it has reached. */
static void kill_self_in(int64_t ns)
{
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = timespec_of(ns)};
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &death, &timer) == 0);
    CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}

static volatile int64_t *returned;
static int64_t victim, lifetime;

/* Every fourth victim may die in its very first event, while the recorder sets its thread up. */
NAMED void emit_until_killed(void)
{
    if (victim % 4 == 0)
        kill_self_in(lifetime);
    for (int64_t i = 1;; i++) {
        stackreel_event(kind, victim << 32 | i, 0);
        *returned = i;
        if (i == 1 && victim % 4 != 0)
            kill_self_in(lifetime);
    }
}

static void random_kills(void)
{
    uint64_t random = 1;
    kind = stackreel_kind("number", "count");
    returned = map_shared(sizeof *returned);
    for (victim = 0; victim < 1000; victim++) {
        *returned = 0;
        lifetime = 1 + (int64_t)(next_random(&random) % (100 * US));
        CHECK(wait_status(start_child(emit_until_killed)) == SIGKILL);
        fact("returned", *returned);
    }
}

/* Each event holds the time of its call, and is reported once the call has returned. */
static void heartbeat(void)
{
    kind = stackreel_kind("number", "count");
    for (;;) {
        int64_t time = now_ns();
        stackreel_event(kind, time, 0);
        fact("beat", time);
        nap(2 * MS);
    }
}

NAMED void descend(long levels, int64_t value)
{
    if (levels > 1)
        descend(levels - 1, value);
    else
        stackreel_event(kind, value, 0);
    STACKREEL_NO_TAIL_CALL();
}

static void depths(void)
{
    kind = stackreel_kind("number", "count");
    for (char **word = arguments + 2; *word; word++)
        descend(atol(*word), atol(*word));
}

NAMED void descend_and_work(long levels)
{
    if (levels > 1)
        descend_and_work(levels - 1);
    else
        witness();
    STACKREEL_NO_TAIL_CALL();
}

static void deep_work(void)
{
    descend_and_work(atol(arguments[2]));
}

MAIN(SCENARIO(burst), SCENARIO(random_kills), SCENARIO(heartbeat), SCENARIO(depths),
     SCENARIO(deep_work))
