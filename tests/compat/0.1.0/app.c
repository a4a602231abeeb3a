/* A program written for release 0.1.0, which uses all of its C API.
 *
 * Usage: app work ROUNDS          something of every kind, in two phases
 *        app calls                every call, with its edge cases; prints what they return
 *        app self LOG [OPTIONS]   the same calls, while it records itself
 *        app spin                 uses CPU time until it is killed */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackreel.h>

#define HAS_TYPE(function, type)                                                                   \
    _Static_assert(__builtin_types_compatible_p(__typeof__(function), type), #function)
HAS_TYPE(stackreel_kind, int(const char *, const char *));
HAS_TYPE(stackreel_event, void(int, int64_t, unsigned));
HAS_TYPE(stackreel_event_pcs, void(int, int64_t, unsigned, const uintptr_t *, size_t, unsigned));
HAS_TYPE(stackreel_label, void(const char *, const char *));
HAS_TYPE(stackreel_mark, void(const char *));
HAS_TYPE(stackreel_start, int(const char *, const char *));
HAS_TYPE(stackreel_stop, int(void));
_Static_assert(STACKREEL_LEAF_IS_EXACT == 1 && STACKREEL_STACK_IS_CUT == 2, "flags");

#define NAMED static __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define SHOW(call) printf("%s = %d\n", #call, call)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static void *volatile block;
static int request;

NAMED void spin(long turns)
{
    for (volatile long i = 0; i < turns; i++)
        continue;
}

NAMED void leak(size_t size)
{
    block = malloc(size);
}

NAMED void spike(void)
{
    block = malloc(3000000);
    free(block);
    STACKREEL_NO_TAIL_CALL();
}

INLINED void count_request(long value)
{
    stackreel_event(request, value, 1);
}

NAMED void serve(long round)
{
    block = malloc(1000 * (size_t)round);
    count_request(round);
    free(block);
    leak(500);
    spin(1000000);
    STACKREEL_NO_TAIL_CALL();
}

NAMED void *contend_then_wait(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    pthread_mutex_lock(&lock);
    pthread_cond_wait(&never, &lock);
    return unused;
}

NAMED void work(long rounds)
{
    stackreel_mark("warm-up");
    leak(70000);
    spike();
    serve(1);
    if (fork() == 0) {
        stackreel_event(request, -5, 0);
        _exit(0);
    }
    wait(NULL);

    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, contend_then_wait, NULL);
    usleep(50000);
    pthread_mutex_unlock(&lock);
    usleep(50000);

    stackreel_mark("load");
    for (long round = 2; round <= rounds; round++) {
        stackreel_label("route", round % 2 ? "/odd" : "/even");
        stackreel_label("tenant", round % 3 ? "small" : "large, \"ltd\"");
        serve(round);
        usleep(300);
    }
    stackreel_label(NULL, NULL);
    spin(10000000);
    STACKREEL_NO_TAIL_CALL();
}

NAMED void report_caller(void)
{
    stackreel_event(request, 3, 1);
}

NAMED void report_own_stacks(void)
{
    uintptr_t pcs[] = {(uintptr_t)spike, (uintptr_t)__builtin_return_address(0)};
    stackreel_event_pcs(request, 5, 0, pcs, 2, STACKREEL_LEAF_IS_EXACT);
    stackreel_event_pcs(request, 6, 1, pcs, 2, STACKREEL_LEAF_IS_EXACT | STACKREEL_STACK_IS_CUT);
    stackreel_event_pcs(request, 7, 0, pcs + 1, 1, 0);
    STACKREEL_NO_TAIL_CALL();
}

NAMED void calls(void)
{
    static char too_long[257];
    memset(too_long, 'x', 256);
    errno = EDOM;
    stackreel_event(request, 1, 0);
    stackreel_mark("first");
    stackreel_label("route", "/cart");
    stackreel_label("tenant", "a");
    count_request(2);
    stackreel_label("tenant", "");
    report_caller();
    stackreel_mark("second");
    stackreel_label("route", NULL);
    (stackreel_event)(request, INT64_MIN / 2, 0);
    stackreel_label("route", "/gone");
    stackreel_label(NULL, NULL);
    report_own_stacks();
    stackreel_event(request + 1000, 8, 0);
    stackreel_label("route", too_long);
    leak(70000);
    SHOW(errno == EDOM);

    SHOW(stackreel_kind("request", "count") == request);
    SHOW(stackreel_kind("request", "bytes") == -EEXIST);
    SHOW(stackreel_kind("", "count") == -EINVAL);
    SHOW(stackreel_kind(too_long, "count") == -ENAMETOOLONG);
    SHOW(stackreel_kind(too_long + 1, "count") >= 0);
    static const char *const names[] = {"cpu",   "alloc", "inuse", "peak",   "heap",
                                        "mutex", "block", "wall",  "holder", "mapped"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        int kind = stackreel_kind(names[i], "count");
        printf("%s is %s\n", names[i], kind >= 0 ? "free" : kind == -EINVAL ? "built in" : "?");
        if (kind >= 0)
            stackreel_event(kind, 100 + (int64_t)i, 0);
    }
}

int main(int argc, char **argv)
{
    request = stackreel_kind("request", "count");
    if (strcmp(argv[1], "work") == 0) {
        work(atol(argv[2]));
    } else if (strcmp(argv[1], "calls") == 0) {
        calls();
    } else if (strcmp(argv[1], "self") == 0) {
        SHOW(stackreel_stop() == -EINVAL);
        int started = stackreel_start(argv[2], argc > 3 ? argv[3] : NULL);
        printf("start: %s\n", started ? strerrorname_np(-started) : "ok");
        if (started)
            return 0;
        SHOW(stackreel_start(argv[2], NULL) == -EBUSY);
        calls();
        SHOW(stackreel_stop());
    } else {
        spin(INT64_MAX);
    }
    return 0;
}
