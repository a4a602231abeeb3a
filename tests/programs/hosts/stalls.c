/* Programs that stop their collector, so that it loses samples and invites them to take ticks. */
#include <sys/param.h>
#include <ucontext.h>

#include "tests/programs/hosts/observe.h"

NAMED void after_a_while(void)
{
    fact("after_a_while", spin(100 * MS));
}

static void stalls_the_collector(void)
{
    stall_collector();
    spin(100 * MS);
    nap(300 * MS);
    spin(TICK_NS);
    CHECK(kill(getppid(), SIGSTOP) == 0);
    for (int i = 0; i < 4; i++)
        after_a_while();
    CHECK(kill(getppid(), SIGCONT) == 0);
}

static volatile bool fiber_may_end;
static volatile pid_t worker;

static void work_on_a_full_stack(void)
{
    while (!fiber_may_end)
        continue;
}

static void stall_until_invited(void)
{
    while (!worker)
        nap(MS);
    CHECK(!has_timer(worker));
    stall_collector();
    for (int i = 0; i < 100 && !has_timer(worker); i++)
        nap(10 * MS);
    fact("was_invited", has_timer(worker));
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
    worker = gettid();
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
    size_t size = MAX(64 * KIB, (size_t)sysconf(_SC_THREAD_STACK_MIN));
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, size) == 0);
    for (int i = 0; i < atoi(arguments[2]); i++)
        CHECK(pthread_create(&other, &small, sleep_for_good, NULL) == 0);
    nap(50 * MS);
    stay_on_this_processor();
    pthread_t thread = start_thread(run_fiber, NULL);
    stall_until_invited();
    join_thread(thread);
    witness();
}

static void work_until_invited(int number)
{
    (void)number;
    worker = gettid();
    stall_collector();
    for (int i = 0; i < 100 && !has_timer(worker); i++)
        spin(10 * MS);
    fact("was_invited", has_timer(worker));
}

/* The first tick comes in the handler that ends the wait. */
static void stalls_in_a_handler(void)
{
    sigset_t none = set_of(NO_SIGNALS);
    set_handler(SIGUSR1, work_until_invited, 0);
    set_blocked(bit_of(SIGUSR1));
    CHECK(raise(SIGUSR1) == 0);
    alarm(20);
    CHECK(sigsuspend(&none) == -1 && errno == EINTR);
}

MAIN(SCENARIO(stalls_in_a_handler), SCENARIO(stalls_the_collector), SCENARIO(stalls_in_a_fiber))
