/* Uses the C API as stackreel.h documents it. */
#include <execinfo.h>
#include <setjmp.h>
#include <stackreel.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "tests/programs/truth/truth.h"

static int kind;

static const char *text_of_length(size_t length)
{
    static char text[257];
    memset(text, 'x', length);
    text[length] = '\0';
    return text;
}

static void kinds(void)
{
    const char *refused[] = {"", "cpu", "alloc", "inuse", "peak", "heap", "mutex", "block"};
    for (size_t i = 0; i < COUNT(refused); i++)
        CHECK(stackreel_kind(refused[i], "count") == -EINVAL);
    CHECK(stackreel_kind(NULL, "count") == -EINVAL);
    CHECK(stackreel_kind(text_of_length(256), "count") == -ENAMETOOLONG);
    CHECK(stackreel_kind("wordy", text_of_length(256)) == -ENAMETOOLONG);

    kind = stackreel_kind(text_of_length(255), "bytes");
    CHECK(kind >= 0 && stackreel_kind(text_of_length(255), "bytes") == kind);
    CHECK(stackreel_kind(text_of_length(255), "count") == -EEXIST);
    stackreel_event(kind, 255, 0);

    for (int i = 1; i < 256; i++) {
        char name[16];
        snprintf(name, sizeof name, "kind%d", i);
        kind = stackreel_kind(name, "count");
        CHECK(kind >= 0);
        stackreel_event(kind, i, 0);
    }
    CHECK(stackreel_kind("one too many", "count") == -ENOSPC);
    stackreel_event(-ENOSPC, 1, 0);
    stackreel_event(100000, 1, 0);
}

static inline __attribute__((always_inline)) void inlined(int64_t value, unsigned skip)
{
    stackreel_event(kind, value, skip);
}

NAMED void wrapper(int64_t value, unsigned skip)
{
    inlined(value, skip);
}

NAMED void through_symbol(int64_t value)
{
    (stackreel_event)(kind, value, 0);
    STACKREEL_NO_TAIL_CALL();
}

static void skips(void)
{
    kind = stackreel_kind("probe", "count");
    for (unsigned skip = 0; skip < 3; skip++)
        wrapper(skip, skip);
    wrapper(1000, 1000);
    through_symbol(2000);
}

static void values(void)
{
    const int64_t all[] = {0, -1, INT64_C(1) << 62, -(INT64_C(1) << 62), (INT64_C(1) << 53) + 1};
    kind = stackreel_kind("probe", "count");
    for (size_t i = 0; i < COUNT(all); i++)
        stackreel_event(kind, all[i], 0);
}

NAMED size_t take_stack(uintptr_t *pcs)
{
    return (size_t)backtrace((void **)pcs, 64);
}

/* With no padding between them, one address is the start of one and the end of the other. */
void starts_here(void);
__asm__(".pushsection .text\n .balign 4\n .globl starts_here\n"
        ".type ends_here, @function\n ends_here: .long 0\n .size ends_here, 4\n"
        ".type starts_here, @function\n starts_here: .long 0\n .size starts_here, 4\n"
        ".popsection");

static void given_stacks(void)
{
    uintptr_t pcs[64], entry = (uintptr_t)starts_here, nowhere = 0x1234;
    size_t depth = take_stack(pcs);
    kind = stackreel_kind("probe", "count");
    stackreel_event_pcs(kind, 1, 0, pcs, depth, 0);
    stackreel_event_pcs(kind, 2, 1, pcs, depth, 0);
    stackreel_event_pcs(kind, 3, 0, pcs, 2, STACKREEL_STACK_IS_CUT);
    stackreel_event_pcs(kind, 4, 0, &entry, 1, STACKREEL_LEAF_IS_EXACT);
    stackreel_event_pcs(kind, 5, 0, &entry, 1, 0);
    stackreel_event_pcs(kind, 6, 0, NULL, 0, 0);
    stackreel_event_pcs(kind, 7, 0, &nowhere, 1, 0);
}

static void *unlabelled(void *unused)
{
    stackreel_event(kind, 3, 0);
    return unused;
}

static void labels(void)
{
    char reused[] = "/cart";
    kind = stackreel_kind("probe", "count");
    stackreel_label("route", reused);
    memset(reused, '?', strlen(reused));
    stackreel_event(kind, 1, 0);
    witness();
    stackreel_label("tenant", "a'b\"c");
    stackreel_label("route", "/pay");
    stackreel_event(kind, 2, 0);
    run_threads(1, unlabelled);
    stackreel_label("route", NULL);
    stackreel_event(kind, 4, 0);
    stackreel_label("tenant", "");
    stackreel_event(kind, 5, 0);
    for (char key[] = "a"; key[0] < 'a' + 17; key[0]++)
        stackreel_label(key, text_of_length(255));
    stackreel_event(kind, 6, 0);
    stackreel_label(NULL, NULL);
    stackreel_label("long", text_of_length(256));
    stackreel_label(text_of_length(256), "long");
    stackreel_mark(text_of_length(256));
    stackreel_event(kind, 7, 0);
}

static void errno_stays(void)
{
    uintptr_t pc = (uintptr_t)errno_stays;
    errno = EDOM;
    kind = stackreel_kind("probe", "count");
    stackreel_kind("cpu", "count");
    stackreel_label("key", "value");
    stackreel_mark("phase");
    stackreel_event(kind, 1, 0);
    stackreel_event_pcs(kind, 1, 0, &pc, 1, 0);
    stackreel_start("no/such/folder/own.reel", NULL);
    stackreel_stop();
    CHECK(errno == EDOM);
}

static volatile sig_atomic_t handled;

NAMED void on_alarm(int number)
{
    stackreel_label("signal", number == SIGALRM ? "alarm" : "other");
    stackreel_event(kind, 2, 0);
    handled++;
}

static char long_text[256];

static void relabel_twice(int number)
{
    stackreel_label("a", number == SIGALRM && handled % 2 ? "short" : long_text);
    stackreel_label("b", long_text);
    handled++;
}

/* Long labels take a while to copy into an event, and alarms change them meanwhile. */
static void relabels_in_handlers(void)
{
    struct itimerval often = {{0, 50}, {0, 50}}, never = {{0, 0}, {0, 0}};
    int64_t calls = 0;
    memset(long_text, 'x', sizeof long_text - 1);
    kind = stackreel_kind("probe", "count");
    set_handler(SIGALRM, relabel_twice, SA_RESTART);
    CHECK(setitimer(ITIMER_REAL, &often, NULL) == 0);
    for (; handled < 10000; calls++) {
        for (int64_t due = now_ns() + 4 * US; now_ns() < due;)
            continue;
        stackreel_label("c", long_text);
        stackreel_event(kind, 1, 0);
    }
    CHECK(setitimer(ITIMER_REAL, &never, NULL) == 0);
    fact("calls", calls);
}

/* Most alarms interrupt another call of the API. */
static void in_handlers(void)
{
    struct itimerval often = {{0, 100}, {0, 100}}, never = {{0, 0}, {0, 0}};
    int64_t calls = 0;
    kind = stackreel_kind("probe", "count");
    set_handler(SIGALRM, on_alarm, SA_RESTART);
    CHECK(setitimer(ITIMER_REAL, &often, NULL) == 0);
    for (; handled < 500; calls++) {
        stackreel_label("parity", calls % 2 ? "odd" : "even");
        stackreel_event(kind, 1, 0);
    }
    CHECK(setitimer(ITIMER_REAL, &never, NULL) == 0);
    fact("calls", calls);
    fact("handled", handled);
}

static sigjmp_buf escape;

static void jump_out(int number)
{
    handled++;
    siglongjmp(escape, number);
}

/* Most jumps leave an event half written. */
static void jumps_out_of_calls(void)
{
    struct itimerval soon = {{0, 0}, {0, 100}};
    kind = stackreel_kind("probe", "count");
    set_handler(SIGALRM, jump_out, 0);
    sigsetjmp(escape, 1);
    if (handled < 600) {
        stackreel_event(kind, 1, 0);
        CHECK(setitimer(ITIMER_REAL, &soon, NULL) == 0);
        for (;;)
            stackreel_event(kind, 0, 0);
    }
    witness();
}

static void *rename_self(void *unused)
{
    CHECK(pthread_setname_np(pthread_self(), "first name") == 0);
    stackreel_event(kind, 1, 0);
    CHECK(prctl(PR_SET_NAME, "second name") == 0);
    stackreel_event(kind, 2, 0);
    return unused;
}

static pthread_barrier_t renamed;

static void *be_renamed(void *unused)
{
    stackreel_event(kind, 0, 0);
    pthread_barrier_wait(&renamed);
    pthread_barrier_wait(&renamed);
    stackreel_event(kind, 3, 0);
    return unused;
}

static void thread_names(void)
{
    kind = stackreel_kind("probe", "count");
    run_threads(1, rename_self);
    pthread_barrier_init(&renamed, NULL, 2);
    pthread_t other = start_thread(be_renamed, NULL);
    pthread_barrier_wait(&renamed);
    CHECK(pthread_setname_np(other, "given name") == 0);
    pthread_barrier_wait(&renamed);
    join_thread(other);
    stackreel_event(kind, 4, 0);
}

NAMED void sleep_across_mark(void)
{
    fact("across", nap(400 * MS));
}

static void *mark_steady(void *sleeper)
{
    while (!is_asleep((pid_t)(intptr_t)sleeper))
        sched_yield();
    nap(20 * MS);
    stackreel_mark("steady");
    return NULL;
}

static void marks(void)
{
    kind = stackreel_kind("probe", "count");
    stackreel_mark("warm-up");
    stackreel_event(kind, 1, 0);
    pthread_t marker = start_thread(mark_steady, (void *)(intptr_t)gettid());
    sleep_across_mark();
    join_thread(marker);
    stackreel_event(kind, 2, 0);
}

MAIN(SCENARIO(kinds), SCENARIO(skips), SCENARIO(values), SCENARIO(given_stacks), SCENARIO(labels),
     SCENARIO(errno_stays), SCENARIO(in_handlers), SCENARIO(relabels_in_handlers),
     SCENARIO(thread_names), SCENARIO(marks), SCENARIO(jumps_out_of_calls))
