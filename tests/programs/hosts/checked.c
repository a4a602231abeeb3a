/* To be run under a sanitizer or valgrind: correct code, and planted faults that they must find. */
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "tests/programs/hosts/observe.h"

#define THREADS 3
#define ROUNDS 20

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;

/* Each is guarded by one kind of lock, so it looks raced if the tool misses that kind's calls. */
static size_t turn, under_rwlock, under_semaphore, between_barriers;

static void take_turn(size_t index, int round)
{
    struct timespec deadline = deadline_in(CLOCK_REALTIME, 3600 * SECOND);
    CHECK((round % 2 ? pthread_mutex_lock(&mutex) : pthread_mutex_timedlock(&mutex, &deadline)) ==
          0);
    while (turn % THREADS != index) {
        if (round % 2)
            pthread_cond_wait(&turn_changed, &mutex);
        else
            pthread_cond_timedwait(&turn_changed, &mutex, &deadline);
    }
    turn++;
    spin(MS);
    pthread_cond_broadcast(&turn_changed);
    pthread_mutex_unlock(&mutex);
}

static void *share_correctly(void *index)
{
    for (int round = 0; round < ROUNDS; round++) {
        take_turn((size_t)index, round);

        pthread_rwlock_wrlock(&rwlock);
        under_rwlock++;
        nap(50 * US);
        pthread_rwlock_unlock(&rwlock);

        CHECK(sem_wait(&semaphore) == 0);
        under_semaphore++;
        free(keep(malloc(64 * KIB)));
        CHECK(sem_post(&semaphore) == 0);

        pthread_barrier_wait(&barrier);
        if ((size_t)round % THREADS == (size_t)index)
            between_barriers++;
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static volatile sig_atomic_t caught;

static void note_signal(int number)
{
    (void)number;
    caught++;
}

static void work_in_child(void)
{
    spin(2 * TICK_NS);
    free(keep(malloc(MIB)));
}

static void use_correctly(void)
{
    CHECK(sem_init(&semaphore, 0, 1) == 0 && pthread_barrier_init(&barrier, NULL, THREADS) == 0);
    run_threads(THREADS, share_correctly);
    say("counted %zu %zu %zu %zu", turn, under_rwlock, under_semaphore, between_barriers);

    set_handler(SIGPROF, note_signal, 0);
    set_handler(SIGTRAP, note_signal, 0);
    spin(10 * TICK_NS);
    CHECK(raise(SIGPROF) == 0 && raise(SIGTRAP) == 0);
    say("caught %d", caught);
    run_apart("child", work_in_child);
}

static void correct(void)
{
    use_correctly();
    report_cpu_account();
}

static volatile int raced;
static atomic_int step;

/* The order is fixed, but by nothing that synchronizes. Both threads make events on the way, so a
 * recorder whose own writes looked like synchronization would hide the race. */
NAMED void *write_unguarded(void *index)
{
    while (atomic_load_explicit(&step, memory_order_relaxed) != (intptr_t)index)
        nap(MS);
    spin(TICK_NS);
    raced = 1;
    nap(MS);
    atomic_fetch_add_explicit(&step, 1, memory_order_relaxed);
    while (atomic_load_explicit(&step, memory_order_relaxed) < 2)
        nap(MS);
    return NULL;
}

NAMED void write_past_the_end(void)
{
    volatile size_t size = 24;
    volatile char *block = keep(malloc(size));
    block[size] = 1;
    free((char *)block);
}

/* Only the tool's own wrapper of the call can see this. */
NAMED void poll_past_the_end(void)
{
    volatile nfds_t count = 2;
    struct pollfd *files = keep(malloc(sizeof *files));
    *files = (struct pollfd){-1, 0, 0};
    poll(files, count, 1);
    free(files);
}

/* Several, because a stale copy of an address may hide one. */
NAMED void *lose_blocks(void *unused)
{
    for (int i = 0; i < 8; i++)
        keep(malloc(1000000));
    free(keep(malloc(1)));
    return unused;
}

static void race(void)
{
    run_threads(2, write_unguarded);
    say("raced");
}

static void overflow(void)
{
    work_in_child();
    say("overflowing");
    write_past_the_end();
}

static void overflow_in_a_call(void)
{
    work_in_child();
    say("overflowing");
    poll_past_the_end();
}

static void leak(void)
{
    work_in_child();
    run_threads(1, lose_blocks);
    say("leaked");
}

/* For a tool that is slow to start, and goes on after a fault. */
static void correct_then_faulty(void)
{
    use_correctly();
    write_past_the_end();
    run_threads(1, lose_blocks);
    report_cpu_account();
}

static void stalls_then_naps(void)
{
    stall_collector();
    for (int i = 0; i < 200; i++) {
        spin(MS);
        nap(5 * MS);
    }
}

MAIN(SCENARIO(correct), SCENARIO(stalls_then_naps), SCENARIO(race), SCENARIO(overflow),
     SCENARIO(overflow_in_a_call), SCENARIO(leak), SCENARIO(correct_then_faulty))
