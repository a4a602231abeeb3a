/* Programs whose CPU time root samples from outside, while the library records the rest. */
#include <spawn.h>
#include <stackreel.h>

#include "tests/programs/hosts/observe.h"

/* The library keeps a handler ready on one of the C library's own signals, for a thread whose stack
 * outgrows the kernel's copy. No program can see that but here. */
#define C_LIBRARYS_SIGNALS (bit_of(32) | bit_of(33))

static void show_kernels_view(const char *who)
{
    char line[256], name[7] = "";
    unsigned long long bits;
    FILE *file = keep(fopen("/proc/thread-self/status", "r"));
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "%6c: %llx", name, &bits) != 2)
            continue;
        if (strstr("SigPnd ShdPnd SigBlk", name))
            say("%s: %s %llx", who, name, bits);
        if (strstr("SigIgn SigCgt", name))
            say("%s: %s %llx", who, name, bits & ~C_LIBRARYS_SIGNALS);
    }
    CHECK(fclose(file) == 0);
}

/* Behind a mask that the recorder cannot know of, any signal would stay pending. */
static void *work_behind_mask(void *who)
{
    uint64_t all = strcmp(arguments[2], "masked") == 0 ? UINT64_MAX : 0, old = 0;
    show_kernels_view(who);
    CHECK(call_kernel(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&old, sizeof all) == 0);
    witness();
    show_kernels_view(who);
    CHECK(call_kernel(SYS_rt_sigprocmask, SIG_SETMASK, (long)&old, 0, sizeof all) == 0);
    return NULL;
}

static void fork_then_exec(void)
{
    work_behind_mask("child");
    execle(arguments[0], arguments[0], "after_exec", arguments[2], NULL, (char *[]){NULL});
}

static void after_exec(void)
{
    work_behind_mask("new program");
}

static void family(void)
{
    fact("first_pid", getpid());
    work_behind_mask("main");
    join_thread(start_thread(work_behind_mask, "thread"));
    run_apart("child", fork_then_exec);
    report_cpu_account();
}

NAMED void serve_search(void)
{
    fact("search", spin(50 * MS));
}

NAMED void serve_upload(void)
{
    fact("upload", spin(50 * MS));
}

NAMED void tidy_up(void)
{
    fact("tidy_up", spin(50 * MS));
}

/* The label changes more often than the collector wakes. */
NAMED void serve_quick_read(void)
{
    spin(500 * US);
}

NAMED void serve_quick_write(void)
{
    spin(500 * US);
}

static void *serve(void *index)
{
    stackreel_label("route", index ? "search" : "upload");
    (index ? serve_search : serve_upload)();
    for (int i = 0; i < 50; i++) {
        stackreel_label("route", "quick_read");
        serve_quick_read();
        stackreel_label("route", "quick_write");
        serve_quick_write();
    }
    stackreel_label("route", NULL);
    tidy_up();
    return NULL;
}

NAMED void warm_up(void)
{
    spin(50 * MS);
}

static void labelled(void)
{
    stackreel_mark("warm");
    warm_up();
    stackreel_mark("serve");
    run_threads(2, serve);
}

NAMED void in_the_kernel(void)
{
    static char buffer[MIB];
    int zeros = open("/dev/zero", O_RDONLY);
    int64_t start = thread_cpu_ns();
    while (thread_cpu_ns() - start < 300 * MS)
        CHECK(read(zeros, buffer, sizeof buffer) == sizeof buffer);
    fact("in_the_kernel", thread_cpu_ns() - start);
}

NAMED void *in_user_mode(void *unused)
{
    fact("in_user_mode", spin(300 * MS));
    return unused;
}

static void user_and_kernel(void)
{
    run_threads(3, in_user_mode);
    CHECK(wait_status(start_child(in_the_kernel)) == 0);
    report_cpu_account();
}

NAMED void amid_events(void)
{
    int kind = stackreel_kind("steps", "count");
    int64_t start = thread_cpu_ns();
    for (int i = 0; i < 1000000; i++)
        stackreel_event(kind, i, 0);
    spin(100 * MS);
    fact("amid_events", thread_cpu_ns() - start);
}

static void outruns_the_collector(void)
{
    amid_events();
}

static void short_children(void)
{
    char number[16], *words[] = {"/bin/true", arguments[4] ? number : NULL, NULL};
    bool spawns = strcmp(arguments[2], "spawn") == 0;
    for (int left = atoi(arguments[3]); left > 0; left--) {
        snprintf(number, sizeof number, "%d", left);
        pid_t child;
        if (spawns) {
            CHECK(posix_spawn(&child, words[0], NULL, NULL, words, environ) == 0);
        } else {
            child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            if (child == 0) {
                execv(words[0], words);
                _exit(1);
            }
        }
        CHECK(wait_status(child) == 0);
    }
    report_cpu_account();
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile pid_t waiter;

NAMED void *wait_for_lock(void *unused)
{
    waiter = gettid();
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    return unused;
}

static void every_kind(void)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
    pthread_t thread = start_thread(wait_for_lock, NULL);
    while (!waiter || !is_asleep(waiter))
        nap(MS);
    witness();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    join_thread(thread);
    stackreel_event(stackreel_kind("orders", "count"), 42, 0);
}

MAIN(SCENARIO(family), SCENARIO(after_exec), SCENARIO(labelled), SCENARIO(user_and_kernel),
     SCENARIO(short_children), SCENARIO(every_kind), SCENARIO(outruns_the_collector))
