/* Work that sampling from outside would get wrong, were it not for the library's help. */
#include <stackreel.h>

#include "tests/programs/hosts/observe.h"

NAMED void on_arrival(void)
{
    fact("on_arrival", spin(100 * MS));
}

NAMED void after_a_while(void)
{
    fact("after_a_while", spin(100 * MS));
}

/* The nap gives a collector that is short of processors the time to see the first samples. */
static void work_twice(void)
{
    on_arrival();
    nap(300 * MS);
    after_a_while();
}

NAMED void descend(int levels, size_t frame_size)
{
    char frame[frame_size];
    occupy(frame);
    if (levels > 1)
        descend(levels - 1, frame_size);
    else
        work_twice();
    occupy(frame);
}

NAMED void *start_descent(void *unused)
{
    descend(atoi(arguments[2]), (size_t)atol(arguments[3]));
    return unused;
}

static void deep(void)
{
    start_descent(NULL);
    run_threads(1, start_descent);
    report_cpu_account();
}

/* The kernel's copy stops at the first page that has never been touched. */
static void untouched_page(void)
{
    run_threads(1, start_descent);
    report_cpu_account();
}

static void work_in_handler(int number)
{
    descend(number == SIGUSR1, 16);
}

static void on_a_signal_stack(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = map_shared(MIB), .ss_size = MIB}, NULL) == 0);
    set_handler(SIGUSR1, work_in_handler, SA_ONSTACK);
    CHECK(raise(SIGUSR1) == 0);
    report_cpu_account();
}

NAMED void *work_on_large_frame(void *unused)
{
    char frame[100 * KIB];
    memset(frame, 1, sizeof frame);
    occupy(frame);
    spin(8 * MS);
    return unused;
}

NAMED void *late_thread(void *unused)
{
    return work_on_large_frame(unused);
}

/* Each ends before the collector has seen a sample of it. */
static void brief_large_threads(void)
{
    run_threads(1, work_on_large_frame);
    nap(300 * MS);
    for (int i = 0; i < 20; i++)
        run_threads(1, late_thread);
}

/* On a busy machine threads begin just after a tick, so only the longer ones are sure of one. */
NAMED void *serve_briefly(void *round)
{
    stackreel_label("route", "brief");
    spin((uintptr_t)round % 4 == 3 ? TICK_NS + MS : 500 * US);
    return NULL;
}

static void brief_labelled_threads(void)
{
    for (uintptr_t round = 0; round < 200; round++)
        join_thread(start_thread(serve_briefly, (void *)round));
    report_cpu_account();
}

NAMED void quick(void)
{
    fact("quick", spin(4 * MS));
}

NAMED void slow(void)
{
    fact("slow", spin(25 * MS));
}

NAMED void after_the_churn(void)
{
    fact("after_the_churn", spin(100 * MS));
}

static void label_churn(void)
{
    char value[16];
    for (int i = 0; i < 2000000; i++) {
        snprintf(value, sizeof value, "%d", i);
        stackreel_label("request", value);
    }
    stackreel_label("request", "last");
    after_the_churn();
    report_cpu_account();
}

static void then_exec(void)
{
    witness();
    execl(arguments[2], arguments[2], "witness", NULL);
}

MAIN(SCENARIO(deep), SCENARIO(untouched_page), SCENARIO(on_a_signal_stack),
     SCENARIO(brief_large_threads), SCENARIO(brief_labelled_threads), SCENARIO(quick),
     SCENARIO(slow), SCENARIO(label_churn), SCENARIO(then_exec), SCENARIO(witness))
