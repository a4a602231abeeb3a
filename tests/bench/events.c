/* Takes stacks of 32 frames without frame pointers, and prints what that cost.
 *
 *     events stackreel|libunwind|nothing PATHS THREADS EVENTS_PER_THREAD
 *
 * With one path, the loop is in the leaf. With more, each event walks down a path picked at random,
 * and `nothing` measures that walk alone. An event's value is the number of its path. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <stackreel.h>

enum {
    DEPTH = 32,
    STEPS = DEPTH - 4, /* all but the leaf, `work`, and the C library's two */
    STEP_KINDS = 16,
    MAX_PATHS = 65536,
    MAX_THREADS = 2,
};

static enum {
    NOTHING,
    STACKREEL,
    LIBUNWIND
} method;
static uint8_t paths[MAX_PATHS][STEPS + 1];
static long path_count, event_count;
static int kind;
static pthread_barrier_t start;

struct worker {
    _Alignas(128) pthread_t thread;
    long path, repeats;
    long frames; /* that libunwind found */
    long cpu_ns;
};

typedef void step_function(struct worker *worker, const uint8_t *rest);
static step_function *const steps[STEP_KINDS + 1];

static __attribute__((noinline)) void leaf(struct worker *worker, const uint8_t *rest)
{
    (void)rest;
    void *pcs[2 * DEPTH];
    for (long i = worker->repeats; i--;) {
        if (method == STACKREEL)
            stackreel_event(kind, worker->path, 0);
        else if (method == LIBUNWIND)
            worker->frames += unw_backtrace(pcs, 2 * DEPTH);
    }
}

/* Each step has a frame of another size, from 16 bytes to about 1 KiB. */
#define STEP(number)                                                                               \
    static __attribute__((noinline)) void step##number(struct worker *worker, const uint8_t *rest) \
    {                                                                                              \
        char locals[8 + 4 * (number) * (number)];                                                  \
        steps[*rest](worker, rest + 1);                                                            \
        __asm__ __volatile__("" : : "r"(locals));                                                  \
    }
/* clang-format off */
STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
STEP(8) STEP(9) STEP(10) STEP(11) STEP(12) STEP(13) STEP(14) STEP(15)

static step_function *const steps[STEP_KINDS + 1] = {
    step0, step1, step2, step3, step4, step5, step6, step7,
    step8, step9, step10, step11, step12, step13, step14, step15, leaf};
/* clang-format on */

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

static long thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    uint64_t random = 1;
    worker->repeats = path_count == 1 ? event_count : 1;
    pthread_barrier_wait(&start);
    long began = thread_cpu_ns();
    for (long done = 0; done < event_count; done += worker->repeats) {
        worker->path = (long)(next_random(&random) * (uint64_t)path_count >> 31);
        const uint8_t *path = paths[worker->path];
        steps[*path](worker, path + 1);
    }
    worker->cpu_ns = thread_cpu_ns() - began;
    return NULL;
}

static void make_paths(void)
{
    uint64_t random = 2;
    for (long path = 0; path < path_count; path++) {
        printf("path ");
        for (int i = 0; i < STEPS; i++) {
            paths[path][i] = (uint8_t)(next_random(&random) % STEP_KINDS);
            printf("step%d;", paths[path][i]);
        }
        paths[path][STEPS] = STEP_KINDS;
        printf("leaf\n");
    }
}

/* Each thread has a processor of its own, so that threads which contend really meet. */
static int start_worker(struct worker *worker, long index)
{
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            CPU_SET(cpu, &chosen);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof chosen, &chosen);
    int failure = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    return failure;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    method = !strcmp(argv[1], "stackreel")   ? STACKREEL
             : !strcmp(argv[1], "libunwind") ? LIBUNWIND
                                             : NOTHING;
    path_count = strtol(argv[2], NULL, 10);
    long thread_count = strtol(argv[3], NULL, 10);
    event_count = strtol(argv[4], NULL, 10);
    if (path_count < 1 || path_count > MAX_PATHS || thread_count < 1 || thread_count > MAX_THREADS)
        return 2;
    if (getenv("COLLECTOR_ASIDE")) /* it is the parent */
        setpriority(PRIO_PROCESS, (id_t)getppid(), 19);
    kind = stackreel_kind("path", "count");
    make_paths();

    static struct worker workers[MAX_THREADS];
    pthread_barrier_init(&start, NULL, (unsigned)thread_count);
    for (long i = 0; i < thread_count; i++) {
        if (start_worker(&workers[i], i) != 0) {
            fprintf(stderr, "cannot give %ld threads a processor each\n", thread_count);
            return 1;
        }
    }
    for (long i = 0; i < thread_count; i++) {
        pthread_join(workers[i].thread, NULL);
        printf("cpu_ns %ld\nframes %ld\n", workers[i].cpu_ns, workers[i].frames);
    }
    return 0;
}
