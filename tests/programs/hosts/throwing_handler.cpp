// A fault becomes an exception, thrown from a small signal stack. Needs -fnon-call-exceptions.
#include <atomic>

#include "tests/programs/truth/truth.h"

static std::atomic<bool> has_recovered;
static int *volatile nowhere;

static void allocate()
{
    free(keep(malloc(32 * MIB)));
}

static void do_nothing()
{
}

// Timers fire at the scheduler's tick, so one has just done so, and none is about to.
static void pass_two_ticks()
{
    for (int i = 0; i < 2; i++)
        for (int64_t before = clock_ns(CLOCK_MONOTONIC_COARSE);
             clock_ns(CLOCK_MONOTONIC_COARSE) == before;)
            continue;
    spin(200 * US);
}

static void (*volatile before_throwing)();

NAMED void throw_fault(int number)
{
    before_throwing();
    throw number;
}

// Returns how much of the signal stack was used.
static size_t fault_and_recover(const stack_t &stack, void (*in_handler)())
{
    const char canary = 0x5a, *bottom = static_cast<char *>(stack.ss_sp);
    memset(stack.ss_sp, canary, stack.ss_size);
    before_throwing = in_handler;
    pass_two_ticks();
    try {
        *nowhere = 1;
    } catch (int number) {
        observe("caught", number);
    }
    size_t unused = 0;
    while (bottom[unused] == canary)
        unused++;
    return stack.ss_size - unused;
}

static void *recover_then_sleep(void *unused)
{
    size_t size = SIGSTKSZ + 16 * KIB;
    stack_t stack = {map_shared(size), 0, size};
    CHECK(sigaltstack(&stack, nullptr) == 0);
    fault_and_recover(stack, allocate);
    size_t usual = fault_and_recover(stack, do_nothing);
    observe("deeper after work", fault_and_recover(stack, pass_two_ticks) > usual + KIB);
    witness();
    has_recovered = true;
    while (pause())
        continue;
    return unused;
}

static void cancelled_after_an_exception()
{
    set_handler(SIGSEGV, throw_fault, SA_ONSTACK | SA_NODEFER);
    pthread_t thread = start_thread(recover_then_sleep, nullptr);
    while (!has_recovered)
        nap(10 * MS);
    nap(10 * MS);
    CHECK(pthread_cancel(thread) == 0);
    observe("cancelled", join_thread(thread) == PTHREAD_CANCELED);
}

MAIN(SCENARIO(cancelled_after_an_exception))
