// A fault becomes an exception, thrown from a small signal stack. Needs -fnon-call-exceptions.
#include <atomic>

#include "tests/programs/truth/truth.h"

static std::atomic<bool> has_recovered;
static int *volatile nowhere;

NAMED void throw_fault(int number)
{
    free(keep(malloc(32 * MIB)));
    throw number;
}

static void *recover_then_sleep(void *unused)
{
    stack_t stack = {map_shared(32 * KIB), 0, 32 * KIB};
    CHECK(sigaltstack(&stack, nullptr) == 0);
    spin(10 * MS);
    try {
        *nowhere = 1;
    } catch (int number) {
        observe("caught", number);
    }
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
