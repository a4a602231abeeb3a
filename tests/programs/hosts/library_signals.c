/* What the C library does with the two signals that it keeps for itself. */
#include <semaphore.h>
#include <stdatomic.h>

#include "tests/programs/hosts/observe.h"

#define ROUNDS 30

static sem_t ready;
static atomic_int cleaned_up;
static atomic_bool may_end;

static void clean_up(void *unused)
{
    (void)unused;
    cleaned_up++;
}

static void compute_for_ever(void)
{
    CHECK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL) == 0);
    for (;;)
        __asm__ __volatile__("");
}

static void sleep_for_ever(void)
{
    nap(3600 * SECOND);
}

static void read_for_ever(void)
{
    static int ends[2];
    char byte;
    CHECK(ends[1] || pipe(ends) == 0);
    CHECK(read(ends[0], &byte, 1) == 1);
}

static void sleep_with_all_blocked(void)
{
    set_blocked(ALL_SIGNALS);
    sleep_for_ever();
}

static void put_it_off(void)
{
    CHECK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL) == 0);
    while (!may_end)
        nap(100 * US);
    CHECK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL) == 0);
    pthread_testcancel();
}

static void (*activity)(void);

static void *await_cancellation(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    CHECK(sem_post(&ready) == 0);
    work_briefly(400 * US);
    activity();
    pthread_cleanup_pop(0);
    return unused;
}

/* The C library sets its handler at the first cancellation, when sampling is under way. */
static void cancellation(void)
{
    static const struct scenario activities[] = {
        SCENARIO(compute_for_ever), SCENARIO(sleep_for_ever), SCENARIO(read_for_ever),
        SCENARIO(sleep_with_all_blocked), SCENARIO(put_it_off)};
    CHECK(sem_init(&ready, 0, 0) == 0);
    spin(TICK_NS);
    for (size_t i = 0; i < COUNT(activities); i++) {
        int cancelled = 0;
        cleaned_up = 0;
        activity = activities[i].run;
        for (int round = 0; round < ROUNDS; round++) {
            may_end = false;
            pthread_t thread = start_thread(await_cancellation, NULL);
            CHECK(sem_wait(&ready) == 0);
            nap(30 * US * round);
            CHECK(pthread_cancel(thread) == 0);
            may_end = true;
            cancelled += join_thread(thread) == PTHREAD_CANCELED;
        }
        say("%s: %d cancelled, %d cleaned up", activities[i].name, cancelled, cleaned_up);
    }
    witness();
    report_cpu_account();
}

static void on_expiry(union sigval value)
{
    spin(2 * MS);
    say("expiry %d, with %llx blocked", value.sival_int, blocked_signals());
    CHECK(sem_post(&ready) == 0);
}

/* A thread of the C library waits for these timers' signal, and trusts what comes with it. */
static void timer_threads(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_expiry};
    struct itimerspec soon = {.it_value = {0, 100 * US}};
    CHECK(sem_init(&ready, 0, 0) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        timer_t timer;
        event.sigev_value.sival_int = round;
        CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
        CHECK(timer_settime(timer, 0, &soon, NULL) == 0);
        spin(2 * MS);
        CHECK(sem_wait(&ready) == 0 && timer_delete(timer) == 0);
    }
    witness();
    report_cpu_account();
}

static void *work_and_sleep(void *unused)
{
    while (!may_end) {
        work_briefly(400 * US);
        usleep(100);
    }
    return unused;
}

/* Each change is made by a signal to every thread, which the caller waits for. */
static void changes_ids(void)
{
    pthread_t threads[] = {start_thread(work_and_sleep, NULL), start_thread(work_and_sleep, NULL)};
    int changes = 0;
    for (int round = 0; round < 3 * ROUNDS; round++) {
        work_briefly(400 * US);
        changes += setgid(getgid()) == 0;
    }
    may_end = true;
    join_thread(threads[0]);
    join_thread(threads[1]);
    say("%d changes", changes);
    witness();
    report_cpu_account();
}

MAIN(SCENARIO(cancellation), SCENARIO(timer_threads), SCENARIO(changes_ids))
