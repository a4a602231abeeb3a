/* Every way in which the C library changes a signal mask, or passes one on. */
#include <setjmp.h>
#include <spawn.h>
#include <ucontext.h>

#include "tests/programs/hosts/observe.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* What _FORTIFY_SOURCE turns siglongjmp into, and the older of the two calls named sigpause. */
__attribute__((noreturn)) void __longjmp_chk(sigjmp_buf target, int value);
int bsd_sigpause(int mask) __asm__("sigpause");

static const char *way;
static volatile sig_atomic_t caught[NSIG];

static void note_signal(int number)
{
    caught[number]++;
}

static unsigned long long take_caught(void)
{
    unsigned long long bits = 0;
    for (int number = next_signal(0); number; number = next_signal(number)) {
        if (caught[number] > 1)
            say("%s: signal %d caught %d times", way, number, caught[number]);
        if (caught[number])
            bits |= bit_of(number);
        caught[number] = 0;
    }
    return bits;
}

static unsigned long long mask_by_syscall(int how, const unsigned long long *bits)
{
    unsigned long long old;
    CHECK(syscall(SYS_rt_sigprocmask, how, bits, &old, sizeof old) == 0);
    return old;
}

/* Shows the mask as the program is told it, and as it acts. Leaves each blocked signal pending. */
static void probe(const char *when)
{
    spin(TICK_NS);
    say("%s, %s: blocked %llx, by syscall %llx, by siggetmask %x", way, when, blocked_signals(),
        mask_by_syscall(SIG_BLOCK, NULL), siggetmask());
    say("%s, %s: caught %llx, pending %llx", way, when, take_caught(), pending_signals());
    for (int number = next_signal(0); number; number = next_signal(number))
        CHECK(raise(number) == 0);
    work_briefly(MS);
    say("%s, %s, all raised: caught %llx, pending %llx", way, when, take_caught(),
        pending_signals());
}

static void by_sigprocmask(void)
{
    sigset_t set = set_of(ALL_SIGNALS), old;
    CHECK(sigprocmask(SIG_BLOCK, &set, &old) == 0);
    probe("blocked");
    CHECK(sigprocmask(-1, &old, NULL) == -1 && errno == EINVAL);
    CHECK(sigprocmask(SIG_UNBLOCK, &set, &old) == 0);
    say("%s: old mask %llx", way, bits_of(&old));
}

static void by_pthread_sigmask(void)
{
    sigset_t set = set_of(ALL_SIGNALS), old;
    CHECK(pthread_sigmask(SIG_SETMASK, &set, &old) == 0);
    probe("blocked");
    CHECK(pthread_sigmask(-1, &old, NULL) == EINVAL);
    CHECK(pthread_sigmask(SIG_SETMASK, &old, &set) == 0);
    say("%s: old mask %llx", way, bits_of(&set));
}

static void by_sighold(void)
{
    for (int number = next_signal(0); number; number = next_signal(number))
        CHECK(sighold(number) == 0);
    probe("blocked");
    for (int number = next_signal(0); number; number = next_signal(number))
        CHECK(sigrelse(number) == 0);
}

static void by_sigset(void)
{
    for (int number = next_signal(0); number; number = next_signal(number))
        CHECK(sigset(number, SIG_HOLD) == note_signal);
    probe("blocked");
    for (int number = next_signal(0); number; number = next_signal(number))
        CHECK(sigset(number, note_signal) == SIG_HOLD);
}

static void by_sigblock(void)
{
    int old = sigblock(-1);
    probe("blocked");
    say("%s: old masks %x and %x", way, old, sigsetmask(old));
}

static void by_sigsetmask(void)
{
    set_blocked(ALL_SIGNALS);
    say("%s: old mask %x", way, sigsetmask(0));
}

static void by_sigpause(void)
{
    set_blocked(ALL_SIGNALS);
    for (int number = next_signal(0); number; number = next_signal(number)) {
        CHECK(raise(number) == 0);
        work_briefly(400 * US);
        CHECK(sigpause(number) == -1 && errno == EINTR && take_caught() == bit_of(number));
        CHECK(raise(number) == 0);
        CHECK(bsd_sigpause(0) == -1 && errno == EINTR && take_caught() == bit_of(number));
    }
}

static void by_syscall(void)
{
    unsigned long long all = ALL_SIGNALS;
    mask_by_syscall(SIG_BLOCK, &all);
    probe("blocked");
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 1) == -1 && errno == EINVAL);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, sizeof all) == -1 && errno == EFAULT);
    say("%s: old mask %llx", way, mask_by_syscall(SIG_UNBLOCK, &all));
}

static sigjmp_buf target;

static void jump_between_masks(void (*jump)(sigjmp_buf, int))
{
    if (sigsetjmp(target, 1) == 0) {
        set_blocked(ALL_SIGNALS);
        jump(target, 1);
    }
    probe("back to no mask");
    set_blocked(ALL_SIGNALS);
    if (sigsetjmp(target, 1) == 0) {
        set_blocked(NO_SIGNALS);
        jump(target, 1);
    }
}

static void by_siglongjmp(void)
{
    jump_between_masks(siglongjmp);
}

static void by_longjmp(void)
{
    jump_between_masks(longjmp);
}

static void by_checked_longjmp(void)
{
    jump_between_masks(__longjmp_chk);
}

static void raise_with_handler(void (*handler)(int, siginfo_t *, void *), unsigned long long mask)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | (int)SA_RESETHAND};
    action.sa_mask = set_of(mask);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

/* These handlers run once, and then leave SIGUSR1 to the usual one. */
static void enter_handler(int number, const siginfo_t *info, const ucontext_t *context)
{
    set_handler(number, note_signal, 0);
    say("%s: signal %d came under %llx", way, info->si_signo, bits_of(&context->uc_sigmask));
}

static void jump_out(int number, siginfo_t *info, void *context)
{
    enter_handler(number, info, context);
    siglongjmp(target, 1);
}

static void by_jump_from_handler(void)
{
    if (sigsetjmp(target, 1) == 0)
        raise_with_handler(jump_out, ALL_SIGNALS);
    probe("mask restored");
    if (sigsetjmp(target, 0) == 0)
        raise_with_handler(jump_out, ALL_SIGNALS);
}

static void probe_in_handler(int number, siginfo_t *info, void *context)
{
    enter_handler(number, info, context);
    probe("in the handler");
}

static void by_sa_mask(void)
{
    raise_with_handler(probe_in_handler, ALL_SIGNALS);
}

static void invert_own_mask(int number, siginfo_t *info, void *context)
{
    enter_handler(number, info, context);
    set_blocked(~blocked_signals());
}

static void by_return_from_handler(void)
{
    raise_with_handler(invert_own_mask, NO_SIGNALS);
    probe("blocking undone");
    set_blocked(~bit_of(SIGUSR1));
    raise_with_handler(invert_own_mask, NO_SIGNALS);
}

static void invert_saved_mask(int number, siginfo_t *info, void *context)
{
    sigset_t *saved = &((ucontext_t *)context)->uc_sigmask;
    enter_handler(number, info, context);
    for (int other = next_signal(0); other; other = next_signal(other))
        if (other != number)
            (sigismember(saved, other) ? sigdelset : sigaddset)(saved, other);
}

static void by_uc_sigmask(void)
{
    raise_with_handler(invert_saved_mask, NO_SIGNALS);
    probe("blocked");
    raise_with_handler(invert_saved_mask, NO_SIGNALS);
}

static ucontext_t home, fiber;

static void by_setcontext(void)
{
    static volatile int visits;
    CHECK(getcontext(&home) == 0);
    if (++visits == 1) {
        set_blocked(ALL_SIGNALS);
        setcontext(&home);
    } else if (visits == 2) {
        probe("back to no mask");
        home.uc_sigmask = set_of(ALL_SIGNALS);
        setcontext(&home);
    }
    CHECK(getcontext(&home) == 0);
    say("%s: saved %llx", way, bits_of(&home.uc_sigmask));
}

static void run_fiber(void)
{
    probe("in the fiber");
    CHECK(swapcontext(&fiber, &home) == 0);
    probe("in the fiber again");
}

/* The fiber's end switches to uc_link, by a call inside the C library. */
static void by_swapcontext(void)
{
    static char stack[512 * KIB];
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    fiber.uc_sigmask = set_of(ALL_SIGNALS);
    makecontext(&fiber, run_fiber, 0);
    CHECK(swapcontext(&home, &fiber) == 0);
    say("%s: saved %llx", way, bits_of(&fiber.uc_sigmask));
    probe("at home");
    CHECK(swapcontext(&home, &fiber) == 0);
}

static void *probe_in_thread(void *when)
{
    probe(when);
    return NULL;
}

static void start_thread_with_mask(unsigned long long bits, char *when)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t set = set_of(bits);
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setsigmask_np(&attributes, &set) == 0);
    CHECK(pthread_create(&thread, &attributes, probe_in_thread, when) == 0);
    join_thread(thread);
    CHECK(pthread_attr_getsigmask_np(&attributes, &set) == 0);
    say("%s: the attributes hold %llx", way, bits_of(&set));
}

static void by_new_thread(void)
{
    start_thread_with_mask(ALL_SIGNALS, "given a full mask");
    set_blocked(ALL_SIGNALS);
    start_thread_with_mask(NO_SIGNALS, "given no mask");
    join_thread(start_thread(probe_in_thread, "inherited"));
}

static void in_new_program(void)
{
    way = arguments[2];
    spin(TICK_NS);
    say("%s: ignored %llx, default %llx, pending %llx", way, signals_handled_by(SIG_IGN),
        signals_handled_by(SIG_DFL), pending_signals());
    handle_every_signal(note_signal, 0);
    probe("new program");
}

static void spawn(char *name, short flags, unsigned long long bits)
{
    char *words[] = {arguments[0], "in_new_program", name, NULL};
    posix_spawnattr_t attributes;
    sigset_t set = set_of(bits);
    pid_t child;
    CHECK(posix_spawnattr_init(&attributes) == 0);
    CHECK(posix_spawnattr_setflags(&attributes, flags) == 0);
    CHECK(posix_spawnattr_setsigmask(&attributes, &set) == 0);
    CHECK(posix_spawnattr_setsigdefault(&attributes, &set) == 0);
    CHECK(posix_spawn(&child, words[0], NULL, &attributes, words, environ) == 0);
    say("%s: status %#x", name, wait_status(child));
}

static void ignore_and_block_everything(void)
{
    handle_every_signal(SIG_IGN, 0);
    signal(SIGCHLD, SIG_DFL);
    set_blocked(ALL_SIGNALS);
}

static void by_posix_spawn(void)
{
    spawn("spawned with a full mask", POSIX_SPAWN_SETSIGMASK, ALL_SIGNALS);
    ignore_and_block_everything();
    spawn("spawned with no mask", POSIX_SPAWN_SETSIGMASK, NO_SIGNALS);
    spawn("spawned with default actions", POSIX_SPAWN_SETSIGDEF, ALL_SIGNALS);
    spawn("spawned with no attributes", 0, NO_SIGNALS);
    handle_every_signal(note_signal, 0);
}

static void by_shell(void)
{
    char command[512];
    ignore_and_block_everything();
    snprintf(command, sizeof command, "exec %s in_new_program shell", arguments[0]);
    say("system: status %#x", system(command));
    say("popen: status %#x", pclose(keep(popen(command, "w"))));
    handle_every_signal(note_signal, 0);
}

static void by_exec(void)
{
    ignore_and_block_everything();
    probe("before");
    execl(arguments[0], arguments[0], "in_new_program", way, NULL);
}

static void (*change_mask)(void);

static void try_way(void)
{
    handle_every_signal(note_signal, 0);
    change_mask();
    probe("afterwards");
}

static void try_ways(const struct scenario *ways, size_t count)
{
    dump_no_core();
    for (size_t i = 0; i < count; i++) {
        way = ways[i].name;
        change_mask = ways[i].run;
        run_apart(way, try_way);
    }
    witness();
    report_cpu_account();
}

static void calls(void)
{
    static const struct scenario ways[] = {SCENARIO(by_sigprocmask), SCENARIO(by_pthread_sigmask),
                                           SCENARIO(by_sighold),     SCENARIO(by_sigset),
                                           SCENARIO(by_sigblock),    SCENARIO(by_sigsetmask),
                                           SCENARIO(by_sigpause),    SCENARIO(by_syscall)};
    try_ways(ways, COUNT(ways));
}

static void jumps(void)
{
    static const struct scenario ways[] = {
        SCENARIO(by_siglongjmp),        SCENARIO(by_longjmp),    SCENARIO(by_checked_longjmp),
        SCENARIO(by_jump_from_handler), SCENARIO(by_setcontext), SCENARIO(by_swapcontext)};
    try_ways(ways, COUNT(ways));
}

static void handlers(void)
{
    static const struct scenario ways[] = {SCENARIO(by_sa_mask), SCENARIO(by_return_from_handler),
                                           SCENARIO(by_uc_sigmask)};
    try_ways(ways, COUNT(ways));
}

static void inheritance(void)
{
    static const struct scenario ways[] = {SCENARIO(by_new_thread), SCENARIO(by_posix_spawn),
                                           SCENARIO(by_shell), SCENARIO(by_exec)};
    try_ways(ways, COUNT(ways));
}

MAIN(SCENARIO(calls), SCENARIO(jumps), SCENARIO(handlers), SCENARIO(inheritance),
     SCENARIO(in_new_program))
