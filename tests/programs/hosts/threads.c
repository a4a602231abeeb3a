/* Hosts with many threads, busy or short. */
#include <sys/resource.h>

#include "tests/programs/truth/truth.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int64_t guarded_count;

NAMED void *live_in_hooks(void *unused)
{
    for (int i = 0; i < 30000; i++) {
        void *block = keep(malloc(100));
        pthread_mutex_lock(&mutex);
        guarded_count++;
        free(block);
        pthread_mutex_unlock(&mutex);
    }
    fact("live_in_hooks", INT64_C(30000) * 100);
    return unused;
}

static void ticks_in_hooks(void)
{
    run_threads(4, live_in_hooks);
    observe("count", guarded_count);
    witness();
}

static void *equal_share(void *index)
{
    char name[16];
    snprintf(name, sizeof name, "busy%zu", (size_t)index);
    CHECK(pthread_setname_np(pthread_self(), name) == 0);
    fact(name, spin(80 * MS));
    return NULL;
}

static void sixteen_busy(void)
{
    run_threads(16, equal_share);
    witness();
}

static int64_t count_lines(const char *path)
{
    int64_t lines = 0;
    FILE *file = fopen(path, "r");
    for (int byte; file && (byte = getc(file)) != EOF;)
        lines += byte == '\n';
    if (file)
        fclose(file);
    return lines;
}

static void report_timers(void)
{
    int64_t own = 0, others = 0;
    char line[100], own_line[100];
    snprintf(own_line, sizeof own_line, "notify: signal/tid.%d\n", gettid());
    FILE *file = keep(fopen("/proc/self/timers", "r"));
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (strcmp(line, own_line) == 0)
            own++;
        else
            others += strncmp(line, "notify:", strlen("notify:")) == 0;
    fclose(file);
    fact("own_timers", own);
    fact("other_timers", others);
}

static void report_footprint(void)
{
    long resident = 0, shared = 0;
    FILE *file = keep(fopen("/proc/self/statm", "r"));
    CHECK(fscanf(file, "%*d %ld %ld", &resident, &shared) == 2);
    fclose(file);
    fact("private_kib", (resident - shared) * getpagesize() / 1024);
    fact("mappings", count_lines("/proc/self/maps"));
    report_timers();
}

NAMED void *short_life(void *index)
{
    free(keep(malloc(100 * KIB)));
    spin(50 * US);
    if ((size_t)index % 2)
        pthread_exit(NULL);
    return NULL;
}

static void thousands_short(void)
{
    for (int i = 1; i <= 1000; i++) {
        run_threads(4, short_life);
        if (i == 100 || i == 1000)
            report_footprint();
    }
    fact("short_life", (int64_t)(100 * KIB * 4000));
    witness();
    report_cpu_account();
}

static pthread_barrier_t all_started;

static void *stay_until_counted(void *unused)
{
    free(keep(malloc(MIB)));
    spin(300 * US);
    pthread_barrier_wait(&all_started);
    pthread_barrier_wait(&all_started);
    return unused;
}

/* A server near its limit of descriptors must get as many as it does alone. */
static void needs_every_descriptor(void)
{
    pthread_t threads[200];
    struct rlimit limit = {128, 128};
    int opened = 0;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    pthread_barrier_init(&all_started, NULL, COUNT(threads) + 1);
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(stay_until_counted, NULL);
    pthread_barrier_wait(&all_started);
    while (dup(0) >= 0)
        opened++;
    observe("opened", opened);
    pthread_barrier_wait(&all_started);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
    witness();
}

static void *work_after_main(void *main_thread)
{
    join_thread((pthread_t)main_thread);
    nap(300 * MS);
    witness();
    return NULL;
}

/* The process looks like a zombie from outside, and lives on. */
static void main_thread_exits(void)
{
    start_thread(work_after_main, (void *)pthread_self());
    pthread_exit(NULL);
}

static void work_in_destructor(void *unused)
{
    (void)unused;
    witness();
}

static void *set_key(void *unused)
{
    pthread_key_t key;
    CHECK(pthread_key_create(&key, work_in_destructor) == 0);
    CHECK(pthread_setspecific(key, &mutex) == 0);
    return unused;
}

static void works_while_ending(void)
{
    run_threads(1, set_key);
    atexit(witness);
}

static void *spin_for_200_ms(void *unused)
{
    spin(200000000);
    return unused;
}

/* The thread has its stack already, so only the recorder needs new memory for it. */
static void starts_without_memory(void)
{
    static _Alignas(64) char stack[1 << 18];
    free(keep(malloc(4096)));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, stack, sizeof stack) == 0);
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max}) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, spin_for_200_ms, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

MAIN(SCENARIO(ticks_in_hooks), SCENARIO(sixteen_busy), SCENARIO(thousands_short),
     SCENARIO(needs_every_descriptor), SCENARIO(main_thread_exits), SCENARIO(works_while_ending),
     SCENARIO(starts_without_memory))
