/* Handlers that meet ticks, or each other, where there is little room for a mistake. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "tests/programs/hosts/observe.h"

static volatile sig_atomic_t caught, strays;
static stack_t signal_stack;
static sigjmp_buf target;

static void use_signal_stack(void)
{
    signal_stack = (stack_t){.ss_sp = map_shared((size_t)SIGSTKSZ), .ss_size = (size_t)SIGSTKSZ};
    CHECK(sigaltstack(&signal_stack, NULL) == 0);
}

static void set_alarm(long first_us, long interval_us)
{
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, interval_us}, {0, first_us}}, NULL) == 0);
}

static void note_signal(int number)
{
    caught++;
    strays += (uintptr_t)&number - (uintptr_t)signal_stack.ss_sp >= signal_stack.ss_size;
}

/* Python's handlers are like this once faulthandler has given them a stack. */
static void alarms_on_a_signal_stack(void)
{
    use_signal_stack();
    set_handler(SIGALRM, note_signal, SA_ONSTACK);
    while (caught < 2000) {
        sig_atomic_t before = caught;
        set_alarm(50 + before % 100, 0);
        while (caught == before)
            continue;
    }
    say("%d on another stack", strays);
    witness();
}

enum {
    CANARY = 0x5a,
    SPARE_ROOM = 2500, /* less than a signal's frame on most processors */
};

static void work_near_the_bottom(int number)
{
    char frame[(char *)&number - (char *)signal_stack.ss_sp - SPARE_ROOM];
    memset(frame, 1, sizeof frame);
    occupy(frame);
    spin(100 * MS);
}

static void a_full_signal_stack(void)
{
    size_t size = (size_t)SIGSTKSZ + 8 * KIB, changed = 0;
    char *below = memset(map_shared(size + 16 * KIB), CANARY, 16 * KIB);
    signal_stack = (stack_t){.ss_sp = below + 16 * KIB, .ss_size = size};
    CHECK(sigaltstack(&signal_stack, NULL) == 0);
    set_handler(SIGUSR1, work_near_the_bottom, SA_ONSTACK | (arguments[2] ? SA_NODEFER : 0));
    spin(2 * TICK_NS);
    CHECK(raise(SIGUSR1) == 0);
    for (size_t i = 0; i < 16 * KIB; i++)
        changed += below[i] != CANARY;
    say("%zu bytes below the stack have changed", changed);
    witness();
}

static void jump_out(int number)
{
    siglongjmp(target, number);
}

static atomic_bool is_ready;

static void *recover_then_sleep(void *unused)
{
    spin(TICK_NS);
    use_signal_stack();
    if (!sigsetjmp(target, 0))
        raise(SIGUSR1);
    say("blocked %llx", blocked_signals());
    witness();
    is_ready = true;
    while (pause())
        continue;
    return unused;
}

static void cancelled_after_a_jump(void)
{
    static const int flags[] = {SA_ONSTACK, SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < COUNT(flags); i++) {
        is_ready = false;
        set_handler(SIGUSR1, jump_out, flags[i]);
        pthread_t thread = start_thread(recover_then_sleep, NULL);
        while (!is_ready)
            nap(10 * MS);
        CHECK(pthread_cancel(thread) == 0);
        say("cancelled %d", join_thread(thread) == PTHREAD_CANCELED);
    }
}

/* So does a library that was loaded with RTLD_DEEPBIND. */
static void set_handler_unseen(int number, void (*handler)(int))
{
    __typeof__(&sigaction) own = dlsym(keep(dlopen("libc.so.6", RTLD_NOW)), "sigaction");
    CHECK(own && own(number, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
}

static void an_unseen_handler_jumps(void)
{
    static volatile int rounds;
    spin(TICK_NS);
    set_handler_unseen(SIGALRM, jump_out);
    set_handler(SIGUSR1, note_signal, 0);
    sigsetjmp(target, 1);
    if (rounds++ < 1000) {
        set_alarm(100 + rounds % 100, 0);
        for (;;)
            continue;
    }
    CHECK(raise(SIGUSR1) == 0);
    say("caught %d, blocked %llx", caught, blocked_signals());
    witness();
}

/* With the library of chains_handlers.c, only the first handler of a signal is installed. */
static void behind_another_interposer(void)
{
    spin(TICK_NS);
    set_handler(SIGUSR1, note_signal, 0);
    set_handler(SIGUSR1, _exit, 0);
    CHECK(raise(SIGUSR1) == 0);
    say("caught %d", caught);
    witness();
}

static void *toggle_sigtrap(void *unused)
{
    for (int round = 0; round < 20; round++) {
        nap(round % 4 ? MS : 15 * TICK_NS);
        set_handler(SIGTRAP, note_signal, round % 2 ? (int)SA_RESETHAND : 0);
        work_briefly(400 * US);
        CHECK(raise(SIGTRAP) == 0);
        signal(SIGTRAP, SIG_DFL);
    }
    is_ready = true;
    return unused;
}

static void sigtrap_comes_and_goes(void)
{
    pthread_t thread = start_thread(toggle_sigtrap, NULL);
    while (!is_ready)
        work_briefly(MS);
    join_thread(thread);
    say("caught %d", caught);
    witness();
}

static void *toggle_another(void *unused)
{
    while (!is_ready) {
        signal(SIGUSR1, note_signal);
        signal(SIGUSR1, SIG_DFL);
    }
    return unused;
}

static void actions_change_in_two_threads(void)
{
    spin(TICK_NS);
    pthread_t thread = start_thread(toggle_another, NULL);
    for (int round = 0; round < 5000; round++) {
        signal(SIGTRAP, note_signal);
        CHECK(raise(SIGTRAP) == 0);
        signal(SIGTRAP, SIG_DFL);
    }
    is_ready = true;
    join_thread(thread);
    say("caught %d", caught);
    witness();
}

static void say_old(int number)
{
    say("the old handler gets %d", number);
}

static void say_new(int number)
{
    say("a new handler gets %d", number);
}

static void replace_the_other(int number)
{
    static const int flags[] = {0, SA_RESTART, SA_NODEFER};
    for (size_t i = 0; i < 20; i++)
        set_handler(SIGUSR1, say_new, flags[i % COUNT(flags)]);
    if (caught++ % 2)
        signal(SIGUSR1, SIG_IGN);
    say("replaced in %d", number);
}

/* The kernel builds SIGUSR1's frame, and then SIGUSR2's on top of it, so that one runs first. */
static void replaced_on_arrival(void)
{
    spin(TICK_NS);
    set_handler(SIGUSR2, replace_the_other, 0);
    for (int round = 0; round < 12; round++) {
        set_handler(SIGUSR1, say_old, round % 3 ? 0 : (int)SA_RESETHAND);
        set_blocked(bit_of(SIGUSR1) | bit_of(SIGUSR2));
        CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0);
        set_blocked(NO_SIGNALS);
        CHECK(raise(SIGUSR1) == 0);
    }
    witness();
}

static void copied_by_raw_calls(void)
{
    uint64_t action[4] = {0};
    spin(TICK_NS);
    set_handler(SIGUSR1, say_old, 0);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, action, sizeof(uint64_t)) == 0);
    set_handler(SIGUSR1, say_new, 0);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR2, action, NULL, sizeof(uint64_t)) == 0);
    CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0);
    say("read back: %d", signal(SIGUSR2, SIG_DFL) == say_old);
    witness();
}

/* These handlers never run, so any address will do. Each has a mask that goes with it. */
static void *set_many_handlers(void *mismatches)
{
    static char code[1000];
    for (size_t round = 0; round < 20 * sizeof code; round++) {
        size_t index = round % sizeof code;
        struct sigaction old, action = {.sa_handler = (void (*)(int))(uintptr_t)&code[index],
                                        .sa_mask = set_of(bit_of(SIGRTMIN + (int)index % 7))};
        CHECK(sigaction(SIGUSR2, &action, &old) == 0);
        index = (uintptr_t)old.sa_handler - (uintptr_t)code;
        if (old.sa_handler != SIG_DFL &&
            (index >= sizeof code || bits_of(&old.sa_mask) != bit_of(SIGRTMIN + (int)index % 7)))
            atomic_fetch_add((atomic_int *)mismatches, 1);
    }
    return NULL;
}

static void a_thousand_handlers(void)
{
    atomic_int mismatches = 0;
    spin(TICK_NS);
    pthread_t thread = start_thread(set_many_handlers, &mismatches);
    set_many_handlers(&mismatches);
    join_thread(thread);
    say("%d were read back wrong", mismatches);
    set_handler(SIGUSR1, say_new, 0);
    CHECK(raise(SIGUSR1) == 0);
    witness();
}

MAIN(SCENARIO(replaced_on_arrival), SCENARIO(copied_by_raw_calls), SCENARIO(a_thousand_handlers),
     SCENARIO(a_full_signal_stack), SCENARIO(actions_change_in_two_threads),
     SCENARIO(alarms_on_a_signal_stack), SCENARIO(cancelled_after_a_jump),
     SCENARIO(an_unseen_handler_jumps), SCENARIO(behind_another_interposer),
     SCENARIO(sigtrap_comes_and_goes))
