/* What only a link-time optimizer can see from scenarios.c. */
#include "scenarios.h"

#include <pthread.h>
#include <stackreel.h>
#include <stdlib.h>

/* scenarios.c has another function of this name. */
static NOINLINE void namesake(int value, unsigned skip)
{
    stackreel_event(kind, value, skip);
    sink += 2;
}

static void far_middle(int value, unsigned skip)
{
    sink += 3;
    namesake(value, skip);
}

void far_entry(int value, unsigned skip)
{
    sink += 4;
    far_middle(value, skip);
}

static NOINLINE void wake_waiter(int value)
{
    stackreel_event(kind, value, 2);
    sink += 5;
}

static NOINLINE void hand_over(int value)
{
    stackreel_event(kind, value, 2);
    sink += 6;
}

void far_unlock(int contended, int value)
{
    if (contended == 1)
        wake_waiter(value);
    else if (contended == 2)
        hand_over(value);
    else
        sched_yield();
}

void *far_allocate(size_t size)
{
    sink += 7;
    return malloc(size);
}

void far_call_back(void (*callback)(int), int value)
{
    callback(value);
    STACKREEL_NO_TAIL_CALL();
}
