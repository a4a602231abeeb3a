/* Records itself, with the options in its second argument. A process ends with its last thread, and
 * the collector's thread must not count. */
#include <stackreel.h>

#include "tests/programs/hosts/observe.h"

static pthread_t main_thread;

static void say_goodbye(void)
{
    say("exit handlers ran");
}

static void start_recording(void)
{
    main_thread = pthread_self();
    CHECK(atexit(say_goodbye) == 0);
    CHECK(stackreel_start("run.reel", arguments[2]) == 0);
}

static void *outlive_main(void *unused)
{
    join_thread(main_thread);
    witness();
    return unused;
}

static void main_is_last(void)
{
    start_recording();
    witness();
    pthread_exit(NULL);
}

static void worker_is_last(void)
{
    start_recording();
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

static void *record_after_main(void *unused)
{
    join_thread(main_thread);
    start_recording();
    witness();
    return unused;
}

static void starts_after_main(void)
{
    main_thread = pthread_self();
    start_thread(record_after_main, NULL);
    pthread_exit(NULL);
}

static void outlives_a_full_disk(void)
{
    start_recording();
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, 1}) == 0);
    for (int i = 0; i < 10; i++)
        witness();
    say("stopped with errno %d", -stackreel_stop());
}

MAIN(SCENARIO(outlives_a_full_disk), SCENARIO(main_is_last), SCENARIO(worker_is_last),
     SCENARIO(starts_after_main))
