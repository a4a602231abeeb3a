/* Records itself with stackreel_start and stackreel_stop. */
#include <dirent.h>
#include <stackreel.h>
#include <stdatomic.h>

#include "tests/programs/truth/truth.h"

static int kind;
static atomic_bool finished;

static void refusals(void)
{
    CHECK(stackreel_stop() == -EINVAL);
    CHECK(stackreel_start("own.reel", "--hz") == -EINVAL);
    CHECK(stackreel_start("own.reel", "--hz fast") == -EINVAL);
    CHECK(stackreel_start("own.reel", "--colour") == -EINVAL);
    CHECK(stackreel_start(NULL, NULL) == -EINVAL);
    CHECK(access("own.reel", F_OK) != 0);
    CHECK(stackreel_start("no/such/folder/own.reel", NULL) == -ENOENT);
    CHECK(stackreel_start("own.reel", NULL) == 0);
    CHECK(stackreel_start("second.reel", NULL) == -EBUSY);
    witness();
    CHECK(stackreel_stop() == 0);
    CHECK(stackreel_stop() == -EINVAL);
}

static void under_record(void)
{
    CHECK(stackreel_start("own.reel", NULL) == -EBUSY);
    CHECK(stackreel_stop() == -EINVAL);
    witness();
}

static void three_logs(void)
{
    const char *options[] = {"-e cpu --hz 500", "-e heap --heap-interval 1", "-e none"};
    kind = stackreel_kind("round", "count");
    for (int i = 0; i < 3; i++) {
        char path[16];
        snprintf(path, sizeof path, "%d.reel", i);
        stackreel_event(kind, -1, 0);
        CHECK(stackreel_start(path, options[i]) == 0);
        if (i == 0)
            stackreel_label("only", "first");
        stackreel_event(kind, i, 0);
        witness();
        CHECK(stackreel_stop() == 0);
    }
}

static pthread_barrier_t gate;

static void *older_thread(void *unused)
{
    spin(100 * MS);
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    witness();
    return unused;
}

static void threads_exist(void)
{
    pthread_barrier_init(&gate, NULL, 2);
    pthread_t thread = start_thread(older_thread, NULL);
    pthread_barrier_wait(&gate);
    CHECK(stackreel_start("own.reel", arguments[2]) == 0);
    pthread_barrier_wait(&gate);
    join_thread(thread);
    CHECK(stackreel_stop() == 0);
}

static void never_stops(void)
{
    CHECK(stackreel_start("own.reel", NULL) == 0);
    witness();
}

static void exit_normally(void)
{
    exit(0);
}

static void child_exits(void)
{
    CHECK(stackreel_start("own.reel", NULL) == 0);
    CHECK(wait_status(start_child(exit_normally)) == 0);
    witness();
    CHECK(stackreel_stop() == 0);
}

/* The collector's thread must not take a signal that the program waits for. */
static void waits_for_signal(void)
{
    sigset_t wanted;
    int number;
    CHECK(stackreel_start("own.reel", NULL) == 0);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &wanted, NULL) == 0 && kill(getpid(), SIGTERM) == 0);
    witness();
    CHECK(sigwait(&wanted, &number) == 0 && number == SIGTERM);
    CHECK(stackreel_stop() == 0);
}

static void closes_descriptors(void)
{
    int own[16], ends[2];
    char byte;
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    CHECK(stackreel_start("own.reel", NULL) == 0);
    CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
    closefrom(3);
    for (size_t i = 0; i < COUNT(own); i++)
        own[i] = memfd_create("own", 0);
    witness();
    CHECK(stackreel_stop() == 0);
    for (size_t i = 0; i < COUNT(own); i++)
        CHECK(lseek(own[i], 0, SEEK_END) == 0);
}

static int64_t count_entries(const char *folder)
{
    int64_t count = 0;
    DIR *entries = keep(opendir(folder));
    while (readdir(entries))
        count++;
    closedir(entries);
    return count;
}

static int64_t mapped_kib(void)
{
    long pages = 0;
    FILE *file = keep(fopen("/proc/self/statm", "r"));
    CHECK(fscanf(file, "%ld", &pages) == 1);
    fclose(file);
    return pages * getpagesize() / 1024;
}

static void *keep_busy(void *unused)
{
    while (!finished) {
        free(keep(malloc(4 * KIB)));
        stackreel_event(kind, 1, 0);
        spin(20 * US);
        nap(20 * US);
    }
    return unused;
}

static void start_and_stop(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        CHECK(stackreel_start("own.reel", arguments[2]) == 0);
        spin(2 * MS);
        CHECK(stackreel_stop() == 0);
    }
}

static void in_a_loop(void)
{
    kind = stackreel_kind("probe", "count");
    pthread_t busy[] = {start_thread(keep_busy, NULL), start_thread(keep_busy, NULL)};
    start_and_stop(3);
    int64_t descriptors = count_entries("/proc/self/fd"), memory = mapped_kib();
    start_and_stop(12);
    fact("descriptors_gained", count_entries("/proc/self/fd") - descriptors);
    fact("kib_gained", mapped_kib() - memory);
    finished = true;
    join_thread(busy[0]);
    join_thread(busy[1]);
    spin(20 * MS);
    CHECK(stackreel_start("own.reel", arguments[2]) == 0);
    witness();
    CHECK(stackreel_stop() == 0);
}

MAIN(SCENARIO(refusals), SCENARIO(under_record), SCENARIO(three_logs), SCENARIO(threads_exist),
     SCENARIO(never_stops), SCENARIO(child_exits), SCENARIO(waits_for_signal),
     SCENARIO(closes_descriptors), SCENARIO(in_a_loop))
