/* Makes the sequence of signal, mask, sleep, jump, fork and exec calls that a seed gives, with work
 * in between, and prints all that it can observe. Every signal comes from a call of its own, or
 * while it sleeps, so the output depends on nothing but the seed.
 *
 * random_calls seeds FIRST LAST [OPTIONS]      with OPTIONS, each seed's process records itself */
#include <poll.h>
#include <setjmp.h>
#include <spawn.h>
#include <stackreel.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <ucontext.h>

#include "tests/programs/hosts/sender.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define STEPS 60
#define UNTOUCHED_ERRNO 1234
#define AUTODISARM ((int)(1U << 31)) /* SS_AUTODISARM, which only the kernel's headers have */

static int seed, step, last_step, generation;
static uint64_t state;

/* Few signals, so that calls often concern the same one. */
static int pool[7];

static int handler_depth;
static sigjmp_buf *jump_target;
static char signal_stacks[2][512 * KIB];

static unsigned below(size_t bound)
{
    return (unsigned)(next_random(&state) % bound);
}

static bool one_in(unsigned chances)
{
    return below(chances) == 0;
}

#define PICK(array) ((array)[below(COUNT(array))])

/* The rest are left out because they stop the process, or come when a child happens to end. */
static bool suits_the_pool(int number)
{
    return can_be_caught(number) && number != SIGCHLD && number != SIGTSTP && number != SIGTTIN &&
           number != SIGTTOU;
}

static void fill_pool(void)
{
    const int usual[] = {SIGTRAP, SIGPROF, SIGRTMAX, SIGUSR1};
    state = (uint64_t)seed;
    memcpy(pool, usual, sizeof usual);
    for (size_t i = COUNT(usual); i < COUNT(pool); i++)
        do
            pool[i] = 1 + (int)below(NSIG - 1);
        while (!suits_the_pool(pool[i]));
}

static unsigned long long pick_signals(void)
{
    unsigned long long bits = 0;
    if (one_in(3))
        return one_in(2) ? ALL_SIGNALS : NO_SIGNALS;
    for (size_t i = 0; i < COUNT(pool); i++)
        if (one_in(2))
            bits |= bit_of(pool[i]);
    return bits;
}

static __attribute__((format(printf, 1, 2))) void show(const char *format, ...)
{
    char text[512];
    int error = errno;
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    say("seed %d step %d generation %d: %s; errno %d, blocked %llx, pending %llx", seed, step,
        generation, text, error, blocked_signals(), pending_signals());
    errno = UNTOUCHED_ERRNO;
}

static void work(void)
{
    if (one_in(16))
        spin(TICK_NS / 2);
    work_briefly(300 * US);
}

static int signal_stack_at(const void *address)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)signal_stacks;
    return offset < sizeof signal_stacks ? (int)(offset / sizeof signal_stacks[0]) : -1;
}

static void show_signal_stack(const char *what, const stack_t *stack)
{
    /* exec removes the stack, but the kernel leaves it a flag that then means nothing. */
    int flags = stack->ss_size ? stack->ss_flags : stack->ss_flags & ~AUTODISARM;
    show("%s: stack %d of %zu bytes, flags %x", what, signal_stack_at(stack->ss_sp), stack->ss_size,
         flags);
}

static void show_details(const char *what, const siginfo_t *info)
{
    bool is_timer = info->si_code == SI_TIMER;
    show("%s: signal %d, code %d, value %d, own %d", what, info->si_signo, info->si_code,
         info->si_code == SI_QUEUE || is_timer ? info->si_value.sival_int : 0,
         !is_timer && info->si_pid == getpid());
}

static void take_simple_step(void);

/* Handlers */

static void act_in_handler(int number)
{
    int saved_errno = errno;
    errno = UNTOUCHED_ERRNO;
    show("handling %d on stack %d", number, signal_stack_at(&saved_errno));
    handler_depth++;
    work();
    while (handler_depth < 3 && one_in(3))
        take_simple_step();
    handler_depth--;
    if (jump_target && one_in(5))
        siglongjmp(*jump_target, 1);
    errno = saved_errno;
}

static void plain_handler(int number)
{
    act_in_handler(number);
}

static void detailed_handler(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    sigset_t *saved = &((ucontext_t *)context)->uc_sigmask;
    errno = UNTOUCHED_ERRNO;
    show_details("delivered", info);
    show("it came under %llx", bits_of(saved));
    if (one_in(5)) {
        int other = PICK(pool);
        (sigismember(saved, other) ? sigdelset : sigaddset)(saved, other);
    }
    errno = saved_errno;
    act_in_handler(number);
}

static const char *name_of(sighandler_t handler)
{
    return handler == SIG_DFL                            ? "default"
           : handler == SIG_IGN                          ? "ignore"
           : handler == SIG_HOLD                         ? "hold"
           : handler == SIG_ERR                          ? "error"
           : handler == plain_handler                    ? "plain"
           : (void *)handler == (void *)detailed_handler ? "detailed"
                                                         : "unknown";
}

static sighandler_t handler_of(int number)
{
    struct sigaction action;
    CHECK(sigaction(number, NULL, &action) == 0);
    return action.sa_handler;
}

static void show_action(const char *what, int number, const struct sigaction *action)
{
    show("%s %d: %s, flags %x, mask %llx", what, number, name_of(action->sa_handler),
         action->sa_flags, bits_of(&action->sa_mask));
}

static sighandler_t pick_handler(void)
{
    return !one_in(4) ? plain_handler : one_in(3) ? SIG_DFL : SIG_IGN;
}

static void set_action_of(int number)
{
    static const int flags[] = {SA_RESTART, SA_NODEFER, SA_ONSTACK};
    struct sigaction action = {.sa_handler = pick_handler()}, old;
    action.sa_mask = set_of(pick_signals());
    for (size_t i = 0; i < COUNT(flags); i++)
        action.sa_flags |= one_in(2) ? flags[i] : 0;
    action.sa_flags |= one_in(12) ? (int)SA_RESETHAND : 0;
    if (action.sa_handler == plain_handler && !one_in(4)) {
        action.sa_sigaction = detailed_handler;
        action.sa_flags |= SA_SIGINFO;
    }
    CHECK(sigaction(number, &action, &old) == 0);
    show_action("sigaction replaced", number, &old);
    show_action("with", number, &action);
}

/* Steps that a handler may take too */

static void set_action(void)
{
    set_action_of(PICK(pool));
}

static void set_action_the_old_way(void)
{
    static const struct {
        const char *name;
        sighandler_t (*set)(int, sighandler_t);
    } ways[] = {{"signal", signal}, {"sysv_signal", sysv_signal}, {"sigset", sigset}};
    int number = PICK(pool);
    unsigned way = below(COUNT(ways) + 1);
    sighandler_t handler = pick_handler();
    if (way < COUNT(ways))
        show("%s(%d, %s) = %s", ways[way].name, number, name_of(handler),
             name_of(ways[way].set(number, handler)));
    else if (one_in(4))
        show("sigignore(%d) = %d", number, sigignore(number));
    else
        show("siginterrupt(%d) = %d", number, siginterrupt(number, one_in(2)));
}

static void change_mask(void)
{
    static const int hows[] = {SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK};
    int how = PICK(hows);
    unsigned long long bits = pick_signals();
    sigset_t set = set_of(bits), old = set_of(NO_SIGNALS);
    unsigned way = below(3);
    long result = way == 0   ? sigprocmask(how, &set, &old)
                  : way == 1 ? pthread_sigmask(how, &set, &old)
                             : syscall(SYS_rt_sigprocmask, how, &set, &old, sizeof bits);
    show("mask call %u (%d, %llx) = %ld, from %llx", way, how, bits, result, bits_of(&old));
}

static void change_mask_the_old_way(void)
{
    int number = PICK(pool), bits = (int)pick_signals();
    switch (below(5)) {
    case 0:
        show("sighold(%d) = %d", number, sighold(number));
        break;
    case 1:
        show("sigrelse(%d) = %d", number, sigrelse(number));
        break;
    case 2:
        show("sigset(%d, hold) = %s", number, name_of(sigset(number, SIG_HOLD)));
        break;
    case 3:
        show("sigblock(%x) = %x", bits, sigblock(bits));
        break;
    default:
        show("sigsetmask(%x) = %x", bits, sigsetmask(bits));
    }
}

/* Dying is one of the things to compare, but it cuts the sequence short. */
static int pick_signal_to_send(void)
{
    int number = PICK(pool);
    if (handler_of(number) == SIG_DFL && !one_in(10))
        set_handler(number, plain_handler, 0);
    return number;
}

static void send_signal(void)
{
    int number = pick_signal_to_send();
    union sigval value = {.sival_int = step};
    unsigned way = below(4);
    int result = way == 0   ? raise(number)
                 : way == 1 ? kill(getpid(), number)
                 : way == 2 ? sigqueue(getpid(), number, value)
                            : pthread_sigqueue(pthread_self(), number, value);
    show("send call %u (%d) = %d", way, number, result);
}

static void look(void)
{
    struct sigaction action;
    stack_t stack;
    int number = PICK(pool);
    CHECK(sigaction(number, NULL, &action) == 0 && sigaltstack(NULL, &stack) == 0);
    show_action("action of", number, &action);
    show_signal_stack("signal stack", &stack);
}

static void take_simple_step(void)
{
    static void (*const steps[])(void) = {set_action,
                                          set_action_the_old_way,
                                          change_mask,
                                          change_mask,
                                          change_mask_the_old_way,
                                          send_signal,
                                          send_signal,
                                          send_signal,
                                          look};
    PICK(steps)();
}

/* The other steps */

static void run_steps(int last);

static int a_few_steps_on(void)
{
    int last = step + 1 + (int)below(6);
    return last < last_step ? last : last_step;
}

static void set_signal_stack(void)
{
    static const int flags[] = {0, 0, 0, SS_DISABLE, SS_DISABLE, AUTODISARM, 77};
    stack_t stack = {.ss_sp = PICK(signal_stacks)}, old = {0};
    stack.ss_flags = PICK(flags);
    stack.ss_size = one_in(8) ? 16 : sizeof signal_stacks[0];
    show("sigaltstack = %d", sigaltstack(&stack, &old));
    show_signal_stack("given", &stack);
    show_signal_stack("replaced", &old);
}

static bool would_run_a_handler(unsigned long long mask)
{
    unsigned long long unhandled = signals_handled_by(SIG_DFL) | signals_handled_by(SIG_IGN);
    return pending_signals() & ~mask & ~unhandled;
}

static void sleep_with_mask(void)
{
    unsigned long long bits = pick_signals();
    struct timespec brief = {0, 200 * US};
    struct epoll_event event;
    sigset_t mask = set_of(bits);
    static int epoll;
    if (!epoll)
        epoll = epoll_create1(EPOLL_CLOEXEC);
    unsigned way = below(would_run_a_handler(bits) ? 7 : 4);
    work_briefly(200 * US);
    int result = way == 0   ? nanosleep(&brief, NULL)
                 : way == 1 ? ppoll(NULL, 0, &brief, &mask)
                 : way == 2 ? pselect(0, NULL, NULL, NULL, &brief, &mask)
                 : way == 3 ? epoll_pwait(epoll, &event, 1, 1, &mask)
                            : sigsuspend(&mask);
    show("sleep call %u (%llx) = %d", way, bits, result);
}

static void take_pending_signal(void)
{
    struct timespec brief = {0, 200 * US};
    sigset_t wanted = set_of(pick_signals() & ~bit_of(SIGCHLD));
    siginfo_t info = {0};
    if (one_in(2)) {
        show("sigtimedwait(%llx) = %d", bits_of(&wanted), sigtimedwait(&wanted, &info, &brief));
    } else {
        struct signalfd_siginfo taken = {0};
        int queue = signalfd(-1, &wanted, SFD_NONBLOCK);
        show("signalfd(%llx) gave %zd", bits_of(&wanted), read(queue, &taken, sizeof taken));
        CHECK(close(queue) == 0);
        info.si_signo = (int)taken.ssi_signo;
        info.si_code = taken.ssi_code;
        info.si_pid = (pid_t)taken.ssi_pid;
        info.si_value.sival_int = taken.ssi_int;
    }
    show_details("taken", &info);
}

static int ends[2], signal_in_sleep;
static sigset_t mask_in_sleep;

static void send_signal_then_data(void)
{
    CHECK(kill(sender.program, signal_in_sleep) == 0);
    wait_for_state('S');
    CHECK(write(ends[1], "", 1) == 1);
}

static long read_pipe(void)
{
    char byte;
    return read(ends[0], &byte, 1);
}

static long poll_pipe(void)
{
    return poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
}

static long ppoll_pipe(void)
{
    return ppoll(&(struct pollfd){ends[0], POLLIN, 0}, 1, NULL, &mask_in_sleep);
}

static void sleep_until_signalled(void)
{
    static long (*const sleeps[])(void) = {read_pipe, poll_pipe, ppoll_pipe};
    sigjmp_buf *outer = jump_target;
    unsigned way = below(COUNT(sleeps));
    jump_target = NULL;
    signal_in_sleep = pick_signal_to_send();
    mask_in_sleep = set_of(pick_signals() | pending_signals());
    CHECK(pipe(ends) == 0);
    start_sender(send_signal_then_data);
    int error = call_with_sender(sleeps[way]);
    stop_sender();
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    show("long sleep %u met signal %d, with error %d", way, signal_in_sleep, error);
    jump_target = outer;
}

static void jump_back(void)
{
    sigjmp_buf target, *outer = jump_target;
    volatile bool saves_mask = !one_in(4);
    if (sigsetjmp(target, saves_mask) == 0) {
        jump_target = &target;
        run_steps(a_few_steps_on());
        siglongjmp(target, 1);
    }
    jump_target = outer;
    handler_depth = 0;
    show("jumped back, restoring the mask %d", saves_mask);
}

static void resume_context(void)
{
    ucontext_t context;
    volatile bool has_resumed = false;
    CHECK(getcontext(&context) == 0);
    if (!has_resumed) {
        has_resumed = true;
        show("getcontext saved %llx", bits_of(&context.uc_sigmask));
        run_steps(a_few_steps_on());
        if (one_in(2))
            context.uc_sigmask = set_of(pick_signals());
        setcontext(&context);
    }
    show("resumed");
}

static void fork_child(void)
{
    int last = step + 1 + (int)below(8);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        generation++;
        jump_target = NULL;
        last_step = last;
        show("forked");
        run_steps(last);
        _exit(0);
    }
    next_random(&state);
    show("the forked child ended with %#x", wait_status(child));
}

/* The words that make a new program go on where this one is. */
static char **words_to_resume(int last)
{
    static char position[128];
    static char *words[4] = {NULL, "resume", position};
    snprintf(position, sizeof position, "%d %d %d %d %llu", seed, step, last, generation + 1,
             (unsigned long long)next_random(&state));
    words[0] = arguments[0];
    return words;
}

static void replace_program(void)
{
    char **words = words_to_resume(last_step), *empty[] = {NULL};
    const char *path = one_in(3) ? "/no/such/program" : words[0];
    show("execve = %d", execve(path, words, one_in(2) ? environ : empty));
}

static void spawn_child(void)
{
    char **words = words_to_resume(step + 3);
    sigset_t mask = set_of(pick_signals()), defaults = set_of(pick_signals());
    int flags = one_in(2) ? POSIX_SPAWN_SETSIGMASK : 0;
    posix_spawnattr_t attributes;
    pid_t child;
    flags |= one_in(2) ? POSIX_SPAWN_SETSIGDEF : 0;
    CHECK(posix_spawnattr_init(&attributes) == 0);
    CHECK(posix_spawnattr_setflags(&attributes, (short)flags) == 0);
    CHECK(posix_spawnattr_setsigmask(&attributes, &mask) == 0);
    CHECK(posix_spawnattr_setsigdefault(&attributes, &defaults) == 0);
    CHECK(posix_spawn(&child, words[0], NULL, &attributes, words, environ) == 0);
    errno = UNTOUCHED_ERRNO;
    show("the child spawned with flags %x ended with %#x", flags, wait_status(child));
}

/* What the child changes is its own, although it shares its parent's memory. Shells and Python's
 * subprocess rely on that. */
static void vfork_child(void)
{
    char **words = words_to_resume(step + 3);
    sigset_t mask = set_of(pick_signals());
    int number = PICK(pool);
    sighandler_t handler = one_in(2) ? SIG_DFL : SIG_IGN;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        signal(number, handler);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        execv(words[0], words);
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    int status = wait_status(child);
    show("the vforked child ended with %#x; %d is %s", status, number, name_of(handler_of(number)));
}

static void start_process(void)
{
    static void (*const ways[])(void) = {fork_child, fork_child, replace_program, spawn_child,
                                         vfork_child};
    if (generation < 3)
        PICK(ways)();
}

static void run_steps(int last)
{
    static void (*const steps[])(void) = {
        set_signal_stack,      sleep_with_mask, sleep_with_mask, take_pending_signal,
        sleep_until_signalled, jump_back,       resume_context,  start_process};
    while (step < last) {
        step++;
        work();
        errno = UNTOUCHED_ERRNO;
        if (below(5) < 3)
            take_simple_step();
        else
            PICK(steps)();
    }
}

static void run_program(void)
{
    errno = UNTOUCHED_ERRNO;
    show("started, ignoring %llx", signals_handled_by(SIG_IGN));
    look();
    for (size_t i = 0; i < COUNT(pool); i++)
        set_action_of(pool[i]);
    run_steps(last_step);
}

static void resume(void)
{
    unsigned long long saved;
    CHECK(sscanf(arguments[2], "%d %d %d %d %llu", &seed, &step, &last_step, &generation, &saved) ==
          5);
    fill_pool();
    state = saved;
    run_program();
}

static void run_seed(void)
{
#ifdef LINKED
    if (arguments[4])
        CHECK(stackreel_start("run.reel", arguments[4]) == 0);
#endif
    fill_pool();
    last_step = STEPS;
    run_program();
}

static void seeds(void)
{
    dump_no_core();
    for (seed = atoi(arguments[2]); seed <= atoi(arguments[3]); seed++)
        say("seed %d ended with %#x", seed, wait_status(start_child(run_seed)));
    witness();
}

MAIN(SCENARIO(seeds), SCENARIO(resume))
