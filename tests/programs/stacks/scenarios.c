/* Calls that compilers inline, clone, split or turn into jumps. test_stacks_matrix.py has the stack
 * that the source shows for each value. */
#include "scenarios.h"

#include <pthread.h>
#include <signal.h>
#include <stackreel.h>
#include <stdio.h>
#include <stdlib.h>

int kind;
volatile int opaque_one = 1, opaque_zero, sink;
void *volatile kept;

static inline void note(int value, unsigned skip)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): the C API may be called in a handler */
    stackreel_event(kind, value, skip);
}

static inline void note_twice_removed(int value, unsigned skip)
{
    note(value, skip);
}

static void inlining(void)
{
    stackreel_event(kind, 1, 0);
    note_twice_removed(2, 0);
    note_twice_removed(3, 1);
    note_twice_removed(4, 2);
    note_twice_removed(5, 1000);
}

static NOINLINE void namesake(int value, unsigned skip)
{
    note(value, skip);
    sink += 8;
}

static inline void inlined_jumper(int value, unsigned skip)
{
    namesake(value, skip);
}

static NOINLINE void second_jumper(int value, unsigned skip)
{
    sink += 9;
    inlined_jumper(value, skip);
}

static NOINLINE void first_jumper(int value, unsigned skip)
{
    sink += 10;
    second_jumper(value, skip);
}

/* As a binding for another language would call it, without the header's macro. */
static NOINLINE void jumps_into_recorder(int value)
{
    (stackreel_event)(kind, value, 0);
}

static void tail_calls(void)
{
    first_jumper(10, 0);
    first_jumper(11, 3);
    far_entry(12, 0);
    far_entry(13, 2);
    jumps_into_recorder(14);
    sink += 11;
}

static void descend(int depth, int value)
{
    if (depth == 0)
        note(value, 1);
    else
        descend(depth - 1, value);
    sink += depth;
}

/* A cheap test before a long body invites partial inlining. */
void guarded(int enabled, int value)
{
    if (__builtin_expect(!enabled, 1))
        return;
    for (int i = 0; i < opaque_zero; i++) {
        printf("%d %d\n", i, sink);
        printf("%d %d %d\n", i, value, sink);
        printf("%d %d %d %d\n", i, value, enabled, sink);
        printf("%d %d %d %d %d\n", i, value, enabled, kind, sink);
    }
    note(value, 1);
    sink += 12;
}

static NOINLINE __attribute__((cold)) void complain(int value)
{
    note(value, 1);
    sink += 13;
}

static NOINLINE void mostly_hot(int fails, int value)
{
    if (fails) {
        complain(value);
        sink += 14;
    }
    sink += 15;
}

struct request {
    int value, unused[8];
};

static NOINLINE void specialized(const struct request *request, int constant, int unused)
{
    (void)unused;
    note(request->value + constant, 1);
    sink += 16;
}

static void clones(void)
{
    descend(3 * opaque_one, 20);
    guarded(opaque_zero, 0);
    guarded(opaque_one, 21);
    mostly_hot(opaque_zero, 0);
    mostly_hot(opaque_one, 22);
    specialized(&(struct request){.value = 20 * opaque_one}, 3, sink);
    sink += 17;
}

static void unlocking(void)
{
    for (int contended = 0; contended < 3 * opaque_one; contended++)
        far_unlock(contended, 30);
    sink += 18;
}

static NOINLINE void pointed_to(int value)
{
    sink += 19;
    far_entry(value, 2);
    STACKREEL_NO_TAIL_CALL();
}

static void on_signal(int number)
{
    (void)number;
    note(41, 1);
    STACKREEL_NO_TAIL_CALL();
}

static int compare(const void *left, const void *right)
{
    note(42, 1);
    return *(const int *)left - *(const int *)right;
}

static void *in_thread(void *unused)
{
    note(43, 1);
    return unused;
}

static void callbacks(void)
{
    far_call_back(pointed_to, 40);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof *pair, compare);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    sink += 20;
}

/* Compilers like to keep one copy of a call that begins, or ends, both branches. */
static inline void on_hit(void)
{
    stackreel_event(kind, 6, 0);
    sink += 23;
    stackreel_event(kind, 7, 0);
}

static inline void on_miss(void)
{
    stackreel_event(kind, 6, 0);
    sink ^= 24;
    stackreel_event(kind, 7, 0);
}

static NOINLINE void look_up(int found)
{
    if (found)
        on_hit();
    else
        on_miss();
    sink += 25;
}

/* The recorder's own functions have this prefix too. */
static NOINLINE void sr_record(void)
{
    stackreel_event(kind, 50, 0);
    sink += 21;
}

static void allocating(void)
{
    kept = far_allocate(70001);
    kept = calloc(1, 70002);
    sink += 22;
}

/* With an argument, it records itself into that file. */
int main(int argc, char **argv)
{
    if (argc > 1 && stackreel_start(argv[1], "-e none") != 0)
        return 1;
    kind = stackreel_kind("step", "count");
    inlining();
    tail_calls();
    clones();
    unlocking();
    callbacks();
    sr_record();
    look_up(opaque_one);
    allocating();
    return argc > 1 && stackreel_stop() != 0;
}
