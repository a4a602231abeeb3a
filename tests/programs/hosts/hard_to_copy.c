/* Work that sampling from outside would get wrong, were it not for the library's help. */
#include <sched.h>
#include <stackreel.h>
#include <ucontext.h>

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

NAMED void *serve_briefly(void *round)
{
    stackreel_label("route", "brief");
    spin((uintptr_t)round % 2 ? 3 * MS : 500 * US);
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

static void stalls_the_collector(void)
{
    stall_collector();
    on_arrival();
    nap(300 * MS);
    spin(TICK_NS);
    CHECK(kill(getppid(), SIGSTOP) == 0);
    for (int i = 0; i < 4; i++)
        after_a_while();
    CHECK(kill(getppid(), SIGCONT) == 0);
}

static volatile bool fiber_may_end;
static volatile pid_t fiber_thread;

static void work_on_a_full_stack(void)
{
    while (!fiber_may_end)
        continue;
}

static bool fiber_has_timer(void)
{
    char text[4096] = "", wanted[32];
    int file = open("/proc/self/timers", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) >= 0 && close(file) == 0);
    snprintf(wanted, sizeof wanted, "tid.%d\n", fiber_thread);
    return strstr(text, wanted);
}

static void stall_until_invited(void)
{
    while (!fiber_thread)
        nap(MS);
    CHECK(!fiber_has_timer());
    stall_collector();
    for (int i = 0; i < 100 && !fiber_has_timer(); i++)
        nap(10 * MS);
    fact("was_invited", fiber_has_timer());
    fiber_may_end = true;
}

/* Its stack has no room for a signal's frame. */
static void *run_fiber(void *unused)
{
    static ucontext_t caller, fiber;
    size_t guard_size = 16 * KIB;
    char *guard = map_shared(guard_size + 4 * KIB);
    CHECK(mprotect(guard, guard_size, PROT_NONE) == 0 && getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = guard + guard_size, .ss_size = 512};
    fiber.uc_link = &caller;
    makecontext(&fiber, work_on_a_full_stack, 0);
    fiber_thread = gettid();
    CHECK(swapcontext(&caller, &fiber) == 0);
    return unused;
}

static void *sleep_for_good(void *unused)
{
    while (pause())
        continue;
    return unused;
}

/* The argument is a number of other threads, which use up the recorder's memory first. */
static void stalls_in_a_fiber(void)
{
    pthread_attr_t small;
    pthread_t other;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 64 * KIB) == 0);
    for (int i = 0; i < atoi(arguments[2]); i++)
        CHECK(pthread_create(&other, &small, sleep_for_good, NULL) == 0);
    nap(50 * MS);
    stay_on_this_processor();
    pthread_t thread = start_thread(run_fiber, NULL);
    stall_until_invited();
    join_thread(thread);
    witness();
}

static void *work_very_briefly(void *unused)
{
    spin(300 * US);
    return unused;
}

static void *run_witness(void *unused)
{
    witness();
    return unused;
}

/* The last thread would begin with ticks, as the others were too short to be sampled. */
static void witness_after_short_threads(void)
{
    for (int i = 0; i < 80; i++)
        run_threads(1, work_very_briefly);
    run_threads(1, run_witness);
}

static int work_as_first_process(void *unused)
{
    witness_after_short_threads();
    return unused != NULL;
}

/* No fork handler runs. */
static void clones_a_namespace(void)
{
    char *stack = map_shared(MIB);
    pid_t child = clone(work_as_first_process, stack + MIB, CLONE_NEWPID | SIGCHLD, NULL);
    CHECK(child > 0 && wait_status(child) == 0);
}

MAIN(SCENARIO(stalls_the_collector), SCENARIO(clones_a_namespace), SCENARIO(deep),
     SCENARIO(untouched_page), SCENARIO(on_a_signal_stack), SCENARIO(brief_large_threads),
     SCENARIO(brief_labelled_threads), SCENARIO(quick), SCENARIO(slow), SCENARIO(label_churn),
     SCENARIO(then_exec), SCENARIO(stalls_in_a_fiber), SCENARIO(witness_after_short_threads),
     SCENARIO(witness))
