/* For programs that know their own truth. A program is a table of scenarios, chosen by its first
 * argument. It prints what it measured as "fact NAME NUMBER"; all its other output, and its exit
 * status, must be the same whether it is recorded or not. */
#ifndef STACKREEL_TESTS_TRUTH_H
#define STACKREEL_TESTS_TRUTH_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/truth/processor.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A function that a test looks for by name. */
#define NAMED static __attribute__((noinline, unused))

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

static inline __attribute__((noreturn)) void check_failed(const char *file, int line,
                                                          const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s (errno %d)\n", file, line, condition, errno);
    _exit(99);
}

/* One write a line and no allocation, so that any thread or child may call it. */
static inline void print_number(const char *prefix, const char *name, int64_t number)
{
    char line[128];
    int length = snprintf(line, sizeof line, "%s %s %lld\n", prefix, name, (long long)number);
    CHECK(write(STDOUT_FILENO, line, (size_t)length) == length);
}

static inline void fact(const char *name, int64_t number)
{
    print_number("fact", name, number);
}

/* A result that recording must not change. */
static inline void observe(const char *name, int64_t number)
{
    print_number("saw", name, number);
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t thread_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec timespec_of(int64_t ns)
{
    struct timespec time = {ns / SECOND, ns % SECOND};
    return time;
}

static inline struct timespec deadline_in(clockid_t clock, int64_t ns)
{
    return timespec_of(clock_ns(clock) + ns);
}

/* Burns at least `ns` of CPU time, nearly all in user mode, and returns how much it was. It seldom
 * reads the CPU clock: that lets the scheduler switch threads between ticks, which timers miss. */
static inline int64_t spin(int64_t ns)
{
    int64_t start = thread_cpu_ns(), spent = 0;
    do {
        int64_t earliest_end = now_ns() + ns - spent;
        do {
            for (int i = 0; i < 20000; i++)
                __asm__ __volatile__("");
        } while (now_ns() < earliest_end);
        spent = thread_cpu_ns() - start;
    } while (spent < ns);
    return spent;
}

/* Sleeps once, with no retry, and returns how long it took. */
static inline int64_t nap(int64_t ns)
{
    struct timespec length = timespec_of(ns);
    int64_t start = now_ns();
    CHECK(nanosleep(&length, NULL) == 0);
    return now_ns() - start;
}

/* Hides a block from the optimizer, which would remove an allocation that nothing uses. */
static inline void *keep(void *block)
{
    static void *volatile escaped __attribute__((unused));
    CHECK(block != NULL);
    escaped = block;
    return block;
}

/* The same for an array that is there to take room. */
static inline void occupy(const void *array)
{
    __asm__ __volatile__("" : : "r"(array) : "memory");
}

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 33;
}

/* Memory that is not the heap's, and that a forked child shares. */
static inline void *map_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

/* Runs up to 256 threads to their end. Each gets its index. */
static inline void run_threads(size_t count, void *(*run)(void *))
{
    pthread_t threads[256];
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(run, (void *)i);
    for (size_t i = 0; i < count; i++)
        join_thread(threads[i]);
}

static inline pid_t start_child(void (*run)(void))
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        run();
        _exit(0);
    }
    return child;
}

static inline int wait_status(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static inline bool is_asleep(pid_t tid)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    int file = open(text, O_RDONLY);
    ssize_t length = read(file, text, sizeof text - 1);
    CHECK(length > 0 && close(file) == 0);
    text[length] = '\0';
    return strstr(text, ") S ") != NULL;
}

static inline void set_handler(int number, void (*handler)(int), int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

/* The kernel's account of this process and the children that it has waited for. */
static inline void report_cpu_account(void)
{
    struct rusage children;
    CHECK(getrusage(RUSAGE_CHILDREN, &children) == 0);
    fact("cpu", clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
                    (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * SECOND +
                    (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * US);
}

/* Known work, which shows that a recording still sees this thread. */
NAMED void witness(void)
{
    int64_t start_ns = thread_cpu_ns();
    /* A hypervisor's pause can count on the thread's clock. It then uses up only one slice. */
    for (int slice = 0; slice < 20; slice++)
        spin(5 * MS);
    free(keep(malloc(32 * MIB))); /* costly where a sanitizer poisons it */
    fact("witness_cpu", thread_cpu_ns() - start_ns);
    fact("witness_alloc", 32 * MIB);
    fact("witness_block", nap(5 * MS));
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* The program, the scenario's name, then the scenario's own arguments. */
static char **arguments;

static inline int run_scenario(char **argv, const struct scenario *scenarios, size_t count)
{
    arguments = argv;
    for (size_t i = 0; argv[1] && i < count; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    fprintf(stderr, "%s: no such scenario\n", argv[0]);
    return 2;
}

/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

#define MAIN(...)                                                                                  \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct scenario scenarios[] = {__VA_ARGS__};                                  \
        (void)argc;                                                                                \
        return run_scenario(argv, scenarios, COUNT(scenarios));                                    \
    }

#endif
