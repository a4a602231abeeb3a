/* Waits for known totals of time. */
#include <poll.h>
#include <stdatomic.h>

#include "tests/programs/truth/truth.h"

NAMED void *many_short(void *unused)
{
    int64_t total = 0;
    for (int i = 0; i < 4000; i++)
        total += nap(300 * US);
    fact("many_short", total);
    fact("short_waits", 4000);
    return unused;
}

NAMED void *few_long(void *unused)
{
    fact("few_long", nap(600 * MS) + nap(600 * MS));
    return unused;
}

static void short_and_long(void)
{
    pthread_t other = start_thread(few_long, NULL);
    run_threads(8, many_short);
    join_thread(other);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

NAMED void *take_turns(void *unused)
{
    int64_t total = 0;
    for (int i = 0; i < 1500; i++) {
        int64_t start = now_ns();
        pthread_mutex_lock(&mutex);
        total += now_ns() - start;
        nap(100 * US);
        pthread_mutex_unlock(&mutex);
        nap(20 * US);
    }
    fact("take_turns", total);
    return unused;
}

static void contention(void)
{
    run_threads(8, take_turns);
}

static _Atomic pid_t stuck_tid;
static _Atomic int64_t stuck_since;

NAMED void *stuck_on_lock(void *unused)
{
    stuck_since = now_ns();
    stuck_tid = gettid();
    pthread_mutex_lock(&mutex);
    return unused;
}

NAMED void *stuck_in_poll(void *unused)
{
    stuck_since = now_ns();
    stuck_tid = gettid();
    poll(NULL, 0, -1);
    return unused;
}

static int64_t get_stuck(void *(*run)(void *))
{
    stuck_tid = 0;
    start_thread(run, NULL);
    while (!stuck_tid || !is_asleep(stuck_tid))
        nap(MS);
    return stuck_since;
}

/* Ends as its argument says, while two threads wait. */
static void never_woken(void)
{
    pthread_mutex_lock(&mutex);
    int64_t lock_start = get_stuck(stuck_on_lock), poll_start = get_stuck(stuck_in_poll);
    nap(SECOND);
    fact("stuck_on_lock", now_ns() - lock_start);
    fact("stuck_in_poll", now_ns() - poll_start);
    if (strcmp(arguments[2], "kill") == 0)
        raise(SIGKILL);
    if (strcmp(arguments[2], "exec") == 0)
        execlp("sleep", "sleep", "0.7", NULL);
}

NAMED void whole_second(void)
{
    int64_t start = now_ns();
    CHECK(sleep(1) == 0);
    fact("whole_second", now_ns() - start);
}

/* With _FORTIFY_SOURCE, an array of known size and a count that is not make this __poll_chk. */
NAMED void fortified(void)
{
    struct pollfd none[2] = {{.fd = -1}, {.fd = -1}};
    struct timespec length = timespec_of(300 * MS);
    volatile nfds_t count = 1;
    int64_t start = now_ns();
    CHECK(poll(none, count, 300) == 0 && ppoll(none, count, &length, NULL) == 0);
    fact("fortified", now_ns() - start);
}

static void other_spellings(void)
{
    whole_second();
    fortified();
}

MAIN(SCENARIO(short_and_long), SCENARIO(contention), SCENARIO(never_woken),
     SCENARIO(other_spellings))
