/* Memory and threads that grow in known ways. */
#include <spawn.h>
#include <stackreel.h>

#include "tests/programs/truth/truth.h"

static void *touched(void *block, size_t size)
{
    return keep(memset(keep(block), 1, size));
}

static void report_memory(void)
{
    long pages, resident;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld %ld", &pages, &resident) == 2 && fclose(file) == 0);
    fact("resident", resident * sysconf(_SC_PAGESIZE));
}

static void by_malloc(void)
{
    for (int i = 0; i < 40; i++)
        touched(malloc(MIB), MIB);
    report_memory();
}

static void by_mmap(void)
{
    for (int i = 0; i < 40; i++) {
        void *block = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(block != MAP_FAILED);
        touched(block, MIB);
    }
    for (int i = 0; i < 3; i++)
        touched(malloc(MIB), MIB);
}

/* It is another's child, and ends long before its first second does. */
static void in_a_young_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        nap(300 * MS);
        by_mmap();
        nap(450 * MS);
        _exit(0);
    }
    CHECK(child > 0 && waitpid(child, NULL, 0) == child);
}

/* Neither a file's pages nor the recorder's are the program's growth. */
static void reads_a_file_and_records(void)
{
    int file = open("large", O_RDONLY), kind = stackreel_kind("work", "count");
    const volatile char *bytes = mmap(NULL, 200 * MIB, PROT_READ, MAP_PRIVATE, file, 0);
    CHECK(bytes != MAP_FAILED && kill(getppid(), SIGSTOP) == 0);
    for (size_t at = 0; at < 200 * MIB; at += 4 * KIB)
        CHECK(bytes[at] == 1);
    for (int i = 0; i < 1500000; i++)
        stackreel_event(kind, INT64_C(1) << 40, 0);
    CHECK(munmap((void *)bytes, 200 * MIB) == 0);
    CHECK(kill(getppid(), SIGCONT) == 0);
}

/* The last block keeps the allocator from giving the others back. */
static void freed_but_kept(void)
{
    static void *blocks[1000];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = touched(malloc(40 * KIB), 40 * KIB);
    for (size_t i = 0; i + 1 < COUNT(blocks); i++)
        free(blocks[i]);
}

static void *sleep_a_while(void *unused)
{
    nap(2300 * MS);
    return unused;
}

static void spawns(void)
{
    pid_t child;
    char *words[] = {arguments[2], "by_mmap", NULL};
    CHECK(posix_spawn(&child, words[0], NULL, NULL, words, environ) == 0);
    CHECK(waitpid(child, NULL, 0) == child);
}

/* /proc shows no memory once the first thread has ended. */
static void outlives_main(void)
{
    start_thread(sleep_a_while, NULL);
    pthread_exit(NULL);
}

static void with_threads(void)
{
    spin(100 * MS);
    run_threads(3, sleep_a_while);
    fact("cpu", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

/* Events are dropped in the first phase, and none in the second. */
static void drops_then_works(void)
{
    int kind = stackreel_kind("work", "count");
    stackreel_mark("burst");
    CHECK(kill(getppid(), SIGSTOP) == 0);
    for (int i = 0; i < 5000000; i++)
        stackreel_event(kind, 1, 0);
    CHECK(kill(getppid(), SIGCONT) == 0);
    CHECK(write(STDOUT_FILENO, "\n", 1) == 1 && getchar() == '\n');
    nap(50 * MS);
    stackreel_mark("calm");
    for (int i = 0; i < 1000; i++)
        stackreel_event(kind, 1, 0);
}

MAIN(SCENARIO(spawns), SCENARIO(outlives_main), SCENARIO(by_malloc), SCENARIO(by_mmap),
     SCENARIO(freed_but_kept), SCENARIO(with_threads), SCENARIO(drops_then_works),
     SCENARIO(in_a_young_child), SCENARIO(reads_a_file_and_records))
