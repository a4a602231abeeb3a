/* Programs that live near one of the kernel's limits. */
#include <limits.h>
#include <semaphore.h>

#include "tests/programs/hosts/observe.h"

static sem_t started, released;

static void *idle(void *unused)
{
    CHECK(sem_post(&started) == 0 && sem_wait(&released) == 0);
    return unused;
}

static void *work_then_idle(void *unused)
{
    spin(MS);
    return idle(unused);
}

static struct {
    pthread_t *threads;
    int count;
} crowd;

/* Starts as many of `wanted` threads as it can. */
static void start_crowd(int wanted, void *(*run)(void *))
{
    pthread_attr_t small;
    crowd.threads = keep(calloc((size_t)wanted, sizeof *crowd.threads));
    CHECK(sem_init(&started, 0, 0) == 0 && sem_init(&released, 0, 0) == 0);
    CHECK(pthread_attr_init(&small) == 0);
    CHECK(pthread_attr_setstacksize(&small, (size_t)PTHREAD_STACK_MIN + 48 * KIB) == 0);
    for (crowd.count = 0; crowd.count < wanted; crowd.count++)
        if (pthread_create(&crowd.threads[crowd.count], &small, run, NULL) != 0)
            break;
    for (int i = 0; i < crowd.count; i++)
        CHECK(sem_wait(&started) == 0);
    say("%d threads", crowd.count);
}

static void end_crowd(void)
{
    for (int i = 0; i < crowd.count; i++)
        CHECK(sem_post(&released) == 0);
    for (int i = 0; i < crowd.count; i++)
        join_thread(crowd.threads[i]);
    free(crowd.threads);
}

static int64_t count_mappings(void)
{
    static char text[64 * KIB];
    int64_t lines = 0;
    int file = open("/proc/self/maps", O_RDONLY);
    for (ssize_t length; (length = read(file, text, sizeof text)) > 0;)
        for (ssize_t i = 0; i < length; i++)
            lines += text[i] == '\n';
    CHECK(close(file) == 0);
    return lines;
}

static void many_threads(void)
{
    start_crowd(atoi(arguments[2]), idle);
    fact("mappings", count_mappings());
    witness();
    end_crowd();
}

static void set_limit(int resource, rlim_t value)
{
    struct rlimit limit = {value, value};
    CHECK(setrlimit(resource, &limit) == 0);
}

#define SIGNAL_LIMIT 40

static void use_every_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    timer_t timers[SIGNAL_LIMIT + 1];
    int count = 0;
    while (count <= SIGNAL_LIMIT && timer_create(CLOCK_MONOTONIC, &event, &timers[count]) == 0)
        count++;
    say("%d timers, then errno %d", count, errno);
    spin(5 * TICK_NS);
    while (count > 0)
        CHECK(timer_delete(timers[--count]) == 0);
}

static void fill_the_signal_queue(void)
{
    struct timespec at_once = {0, 0};
    sigset_t set = set_of(bit_of(SIGRTMIN));
    int sent = 0, taken = 0;
    while (sent <= SIGNAL_LIMIT && sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0)
        sent++;
    say("%d signals queued, then errno %d", sent, errno);

    /* The kernel sends a tick without its details when the queue is full. */
    spin(5 * TICK_NS);
    while (sigtimedwait(&set, NULL, &at_once) == SIGRTMIN)
        taken++;
    say("%d signals taken", taken);
}

/* The limit is on all of a user's processes together, so this needs a user of its own. */
static void pending_signals_up_to(void (*first)(void), void (*second)(void))
{
    set_limit(RLIMIT_SIGPENDING, SIGNAL_LIMIT);
    set_blocked(bit_of(SIGRTMIN));
    start_crowd(SIGNAL_LIMIT / 2, work_then_idle);
    first();
    second();
    end_crowd();
    report_cpu_account();
}

static void timers_first(void)
{
    pending_signals_up_to(use_every_timer, fill_the_signal_queue);
}

static void signals_first(void)
{
    pending_signals_up_to(fill_the_signal_queue, use_every_timer);
}

/* Maps all that it can, works in what is left, and gives it back. */
static void measure_room(const char *name)
{
    struct {
        void *start;
        size_t size;
    } pieces[64];
    size_t count = 0, total = 0;
    for (size_t size = 1024 * MIB; size >= 4 * KIB; size /= 2) {
        void *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start != MAP_FAILED) {
            pieces[count].start = start;
            pieces[count++].size = size;
            total += size;
        }
    }
    spin(3 * TICK_NS);
    nap(2 * MS);
    while (count-- > 0)
        CHECK(munmap(pieces[count].start, pieces[count].size) == 0);
    fact(name, (int64_t)total);
}

static void inherits_address_limit(void)
{
    measure_room("room");
    start_crowd(50, work_then_idle);
    measure_room("room_with_threads");
    end_crowd();
    report_cpu_account();
}

static void witness_among_threads(void)
{
    start_crowd(arguments[2] ? atoi(arguments[2]) : 30, work_then_idle);
    CHECK(wait_status(start_child(witness)) == 0);
    end_crowd();
}

static void sets_address_limit(void)
{
    set_limit(RLIMIT_AS, (rlim_t)atol(arguments[2]));
    inherits_address_limit();
}

/* Linux's default since 5.16. */
#define LOCKED_LIMIT (8 * MIB)

static void locks_everything(void)
{
    set_limit(RLIMIT_MEMLOCK, LOCKED_LIMIT);
    spin(TICK_NS);
    say("mlockall: errno %d", mlockall(MCL_CURRENT | MCL_FUTURE) == 0 ? 0 : errno);
    start_crowd(10, work_then_idle);
    void *volatile block = malloc(MIB);
    say("allocated %d", block != NULL);
    spin(10 * TICK_NS);
    free(block);
    end_crowd();
    report_cpu_account();
}

static void locks_up_to_the_limit(void)
{
    set_limit(RLIMIT_MEMLOCK, LOCKED_LIMIT);
    spin(TICK_NS);
    say("mlock: errno %d", mlock(map_shared(LOCKED_LIMIT), LOCKED_LIMIT) == 0 ? 0 : errno);
    witness();
}

MAIN(SCENARIO(many_threads), SCENARIO(timers_first), SCENARIO(signals_first),
     SCENARIO(inherits_address_limit), SCENARIO(sets_address_limit), SCENARIO(locks_everything),
     SCENARIO(locks_up_to_the_limit), SCENARIO(witness_among_threads))
