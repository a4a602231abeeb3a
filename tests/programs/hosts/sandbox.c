/* Children that shut themselves in with seccomp, and then go on with their work. Each list of calls
 * is what the C library needs for that work, so any other call is the recorder's. */
#include <seccomp.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "tests/programs/hosts/filters.h"

#define WORK_CALLS                                                                                 \
    SYS_brk, SYS_clock_nanosleep, SYS_exit_group, SYS_futex, SYS_getrandom, SYS_mmap, SYS_munmap,  \
        SYS_write
#define THREAD_CALLS                                                                               \
    SYS_clone, SYS_clone3, SYS_exit, SYS_madvise, SYS_mprotect, SYS_rseq, SYS_rt_sigaction,        \
        SYS_rt_sigprocmask, SYS_set_robust_list
#define THREAD_END_CALLS SYS_exit, SYS_madvise, SYS_mprotect, SYS_rt_sigprocmask
#define FORK_CALLS SYS_clone, SYS_rt_sigprocmask, SYS_set_robust_list, SYS_wait4
#ifdef __x86_64__
#define LOADER_CALLS SYS_access, SYS_arch_prctl
#else
#define LOADER_CALLS SYS_faccessat
#endif
#define EXEC_CALLS                                                                                 \
    LOADER_CALLS, SYS_close, SYS_execve, SYS_fstat, SYS_mprotect, SYS_newfstatat, SYS_openat,      \
        SYS_pread64, SYS_prlimit64, SYS_read, SYS_rseq, SYS_set_robust_list, SYS_set_tid_address

/* A sandbox may not read a clock, so work is measured out beforehand. */
static long turns_in_a_tick;

NAMED void compute(long turns)
{
    for (volatile long i = 0; i < turns; i++)
        continue;
}

static void set_up(void)
{
    int64_t start = thread_cpu_ns();
    for (; thread_cpu_ns() - start < TICK_NS; turns_in_a_tick += 100000)
        compute(100000);
    dump_no_core();
}

static void allocate(void)
{
    for (int i = 0; i < 200; i++)
        free(keep(malloc(KIB)));
}

static void work(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec length = timespec_of(2 * MS);
    compute(2 * turns_in_a_tick);
    allocate();
    free(keep(malloc(4 * MIB)));
    CHECK(pthread_mutex_lock(&mutex) == 0);
    CHECK(nanosleep(&length, NULL) == 0);
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void *work_in_thread(void *unused)
{
    work();
    return unused;
}

static void allow_only(const int *calls, unsigned flags)
{
    make_filter(calls, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    install(flags);
}

static void by_prctl(void)
{
    make_filter(CALLS(WORK_CALLS), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    work();
}

static void by_syscall_prctl(void)
{
    make_filter(CALLS(WORK_CALLS), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    CHECK(syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0);
    work();
}

static void by_syscall_seccomp(void)
{
    allow_only(CALLS(WORK_CALLS), 0);
    work();
}

static void by_libseccomp(void)
{
    scmp_filter_ctx rules = keep(seccomp_init(SCMP_ACT_KILL_PROCESS));
    for (const int *call = CALLS(WORK_CALLS); *call != END; call++)
        CHECK(seccomp_rule_add(rules, SCMP_ACT_ALLOW, *call, 0) == 0);
    CHECK(seccomp_load(rules) == 0);
    work();
}

static void by_two_filters(void)
{
    make_filter(CALLS(SYS_reboot), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    install(0);
    work();
    by_syscall_seccomp();
}

/* Strict mode also makes the processor's time stamp counter fault, and with it the vDSO's clock. */
static void in_strict_mode(void)
{
    free(keep(malloc(KIB)));
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    compute(2 * turns_in_a_tick);
    allocate();
    say("worked in strict mode");
    syscall(SYS_exit, 0);
}

static atomic_int started, finished;
static atomic_bool is_shut_in;

static void *work_across_the_change(void *unused)
{
    allocate();
    started++;
    while (!is_shut_in) {
        compute(1000);
        allocate();
    }
    work();
    finished++;
    return unused;
}

static void *sleep_across_the_change(void *semaphore)
{
    allocate();
    started++;
    CHECK(sem_wait(semaphore) == 0);
    work();
    finished++;
    return NULL;
}

static void over_running_threads(void)
{
    sem_t go_on;
    CHECK(sem_init(&go_on, 0, 0) == 0);
    pthread_t threads[] = {start_thread(work_across_the_change, NULL),
                           start_thread(work_across_the_change, NULL),
                           start_thread(sleep_across_the_change, &go_on)};
    while (started < (int)COUNT(threads))
        nap(MS);
    allow_only(CALLS(WORK_CALLS, THREAD_END_CALLS), SECCOMP_FILTER_FLAG_TSYNC);
    is_shut_in = true;
    CHECK(sem_post(&go_on) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
    say("%d threads finished", finished);
}

static atomic_int starved_tid;

static void *compute_meekly(void *unused)
{
    CHECK(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10) == 0);
    starved_tid = gettid();
    while (!is_shut_in)
        continue;
    return unused;
}

static void *take_the_processor(void *semaphore)
{
    CHECK(sem_wait(semaphore) == 0);
    for (int i = 0; i < 20 && !is_shut_in; i++)
        compute(turns_in_a_tick / 10);
    return NULL;
}

/* Only a tick blocks signals in that thread. */
static bool is_in_a_tick(int tid)
{
    char path[64], status[4096] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/status", tid);
    int file = open(path, O_RDONLY);
    CHECK(read(file, status, sizeof status - 1) > 0 && close(file) == 0);
    return !strstr(status, "SigBlk:\t0000000000000000");
}

/* A thread is preempted somewhere in a tick, and is kept there while the filter is installed. */
static void over_a_starved_thread(void)
{
    sem_t go_on;
    CHECK(sem_init(&go_on, 0, 0) == 0);
    stay_on_this_processor();
    pthread_t threads[] = {start_thread(compute_meekly, NULL),
                           start_thread(take_the_processor, &go_on)};
    make_filter(CALLS(WORK_CALLS, THREAD_END_CALLS), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    CHECK(prctl(PR_SET_TIMERSLACK, 1) == 0);
    int64_t end = now_ns() + 3 * TICK_NS;
    do
        nap(MS / 50);
    while (!starved_tid || (now_ns() < end && !is_in_a_tick(starved_tid)));
    CHECK(sem_post(&go_on) == 0);
    install(SECCOMP_FILTER_FLAG_TSYNC);
    is_shut_in = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
}

static void *shut_in_this_thread(void *unused)
{
    allocate();
    allow_only(CALLS(WORK_CALLS, THREAD_END_CALLS), 0);
    work();
    return unused;
}

static void in_one_thread(void)
{
    run_threads(1, shut_in_this_thread);
    work();
}

static void *work_and_install(void *unused)
{
    compute(turns_in_a_tick / 2);
    install(0);
    work();
    return unused;
}

static void in_several_threads_at_once(void)
{
    int before = dup(STDIN_FILENO);
    make_filter(CALLS(WORK_CALLS, THREAD_END_CALLS), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    run_threads(4, work_and_install);
    say("%d descriptors were opened", dup(STDIN_FILENO) - before - 1);
}

static void killing_the_thread(void)
{
    make_filter(CALLS(WORK_CALLS), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_THREAD);
    install(0);
    work();
}

static void show_trapped_call(int number, siginfo_t *info, void *context)
{
    (void)context;
    say("signal %d for call %d", number, info->si_syscall);
}

static void trapping(void)
{
    struct sigaction action = {.sa_sigaction = show_trapped_call, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSYS, &action, NULL) == 0);
    make_filter(CALLS(WORK_CALLS, SYS_rt_sigreturn), SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP);
    install(0);
    work();
    getppid();
    work();
}

static void refusing(void)
{
    make_filter(CALLS(WORK_CALLS), SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO | EPERM);
    install(0);
    errno = 0;
    work();
    say("errno after work %d", errno);
    CHECK(dup(STDOUT_FILENO) == -1 && errno == EPERM);
}

static void killing_for_the_programs_own_call(void)
{
    by_syscall_seccomp();
    say("about to break the rule");
    getppid();
}

/* Any call may be made, but the thread's CPU clock may not be read nor a stack mapped. */
static void judging_arguments(void)
{
    scmp_filter_ctx rules = keep(seccomp_init(SCMP_ACT_ALLOW));
    const struct {
        int call;
        struct scmp_arg_cmp test;
    } banned[] = {
        {SYS_clock_gettime, SCMP_A0(SCMP_CMP_NE, CLOCK_MONOTONIC)},
        {SYS_mmap, SCMP_A3(SCMP_CMP_NE, MAP_PRIVATE | MAP_ANONYMOUS)},
        {SYS_prctl, SCMP_A0(SCMP_CMP_NE, PR_GET_SECCOMP)},
        {SYS_rt_sigprocmask, SCMP_A0(SCMP_CMP_NE, SIG_BLOCK)},
    };
    for (size_t i = 0; i < COUNT(banned); i++)
        CHECK(seccomp_rule_add(rules, SCMP_ACT_KILL_PROCESS, banned[i].call, 1, banned[i].test) ==
              0);
    CHECK(seccomp_load(rules) == 0);
    work();
}

static void then_threads(void)
{
    allow_only(CALLS(WORK_CALLS, THREAD_CALLS), 0);
    run_threads(3, work_in_thread);
}

static void then_fork(void)
{
    allow_only(CALLS(WORK_CALLS, FORK_CALLS), 0);
    run_apart("forked in the sandbox", work);
}

static void in_new_program(void)
{
    turns_in_a_tick = atol(arguments[2]);
    work();
    say("the new program worked");
}

static void exec_with(char **environment)
{
    char turns[32];
    snprintf(turns, sizeof turns, "%ld", turns_in_a_tick);
    allow_only(CALLS(WORK_CALLS, EXEC_CALLS), 0);
    work();
    execle(arguments[0], arguments[0], "in_new_program", turns, NULL, environment);
    CHECK(false);
}

static void then_exec(void)
{
    exec_with(environ);
}

static void then_exec_with_no_environment(void)
{
    exec_with((char *[]){NULL});
}

static void then_signal_calls(void)
{
    allow_only(CALLS(WORK_CALLS, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigpending), 0);
    handle_every_signal(SIG_IGN, 0);
    set_blocked(ALL_SIGNALS);
    work();
    say("blocked %llx, pending %llx", blocked_signals(), pending_signals());
    handle_every_signal(SIG_DFL, 0);
    set_blocked(NO_SIGNALS);
    work();
}

static void (*shut_in_and_work)(void);

/* Sampling is under way when the filter comes, and exit handlers run behind it. */
static void run_case(void)
{
    compute(turns_in_a_tick / 2);
    shut_in_and_work();
    exit(0);
}

static void run_cases(const struct scenario *cases, size_t count)
{
    set_up();
    for (size_t i = 0; i < count; i++) {
        shut_in_and_work = cases[i].run;
        run_apart(cases[i].name, run_case);
    }
    witness();
    report_cpu_account();
}

static void ways_in(void)
{
    static const struct scenario cases[] = {SCENARIO(by_prctl),
                                            SCENARIO(by_syscall_prctl),
                                            SCENARIO(by_syscall_seccomp),
                                            SCENARIO(by_libseccomp),
                                            SCENARIO(by_two_filters),
                                            SCENARIO(in_strict_mode),
                                            SCENARIO(over_running_threads),
                                            SCENARIO(in_one_thread),
                                            SCENARIO(in_several_threads_at_once)};
    run_cases(cases, COUNT(cases));
}

static void starved(void)
{
    set_up();
    for (int i = 0; i < 20; i++)
        run_apart("over_a_starved_thread", over_a_starved_thread);
}

static void actions(void)
{
    static const struct scenario cases[] = {SCENARIO(killing_the_thread), SCENARIO(trapping),
                                            SCENARIO(refusing), SCENARIO(judging_arguments),
                                            SCENARIO(killing_for_the_programs_own_call)};
    run_cases(cases, COUNT(cases));
}

static void without_ioctl(void)
{
    int before = dup(STDIN_FILENO);
    make_filter(CALLS(SYS_ioctl), SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    install(0);
    compute(30 * turns_in_a_tick);
    say("%d descriptors were opened", dup(STDIN_FILENO) - before - 1);
}

static void *sleep_for_good(void *unused)
{
    started++;
    pause();
    return unused;
}

/* This filter has the recorder look at the other thread. */
static void beside_a_sleeper(void)
{
    int before = dup(STDIN_FILENO);
    start_thread(sleep_for_good, NULL);
    while (!started)
        sched_yield();
    make_filter(CALLS(SYS_timer_create), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    install(SECCOMP_FILTER_FLAG_TSYNC);
    say("%d descriptors were opened", dup(STDIN_FILENO) - before - 1);
}

static void without_close_or_sleep(void)
{
    make_filter(CALLS(SYS_close, SYS_clock_nanosleep), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    install(0);
    beside_a_sleeper();
}

/* The filters are the child's alone, so its parent's next program is recorded. */
static void in_a_vforked_child(void)
{
    make_filter(CALLS(SYS_timer_create), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        install(0);
        install(0);
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    say("status %#x", wait_status(child));
    execl(arguments[0], arguments[0], "witness", NULL);
}

static void what_follows(void)
{
    static const struct scenario cases[] = {SCENARIO(then_threads),
                                            SCENARIO(then_fork),
                                            SCENARIO(then_exec),
                                            SCENARIO(then_exec_with_no_environment),
                                            SCENARIO(then_signal_calls),
                                            SCENARIO(without_ioctl),
                                            SCENARIO(without_close_or_sleep)};
    run_cases(cases, COUNT(cases));
}

static int banned_call;

static void *work_a_little(void *unused)
{
    compute(turns_in_a_tick / 2);
    allocate();
    return unused;
}

static void ban_one_call(void)
{
    make_filter(CALLS(banned_call), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    install(0);
    run_threads(1, work_a_little);
    CHECK(wait_status(start_child(allocate)) == 0);
    work();
    exit(0);
}

/* A filter that allows nearly all must be judged call by call. */
static void one_call_banned(void)
{
    static const int calls[] = {SYS_clock_gettime,   SYS_close,           SYS_getpid,
                                SYS_getrusage,       SYS_gettid,          SYS_ioctl,
                                SYS_perf_event_open, SYS_prctl,           SYS_rt_sigpending,
                                SYS_rt_sigreturn,    SYS_rt_sigtimedwait, SYS_sigaltstack,
                                SYS_timer_create,    SYS_timer_delete,    SYS_timer_settime};
    set_up();
    for (size_t i = 0; i < COUNT(calls); i++) {
        banned_call = calls[i];
        say("without call %d: status %#x", banned_call, wait_status(start_child(ban_one_call)));
    }
    report_cpu_account();
}

/* Libraries learn what the kernel supports from calls that fail. */
static void only_asks(void)
{
    struct sock_fprog empty = {0, steps}, unreadable = {4, (struct sock_filter *)8};
    const void *programs[] = {NULL, (void *)8, &empty, &unreadable};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    for (size_t i = 0; i < COUNT(programs); i++) {
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, programs[i]) == -1);
        say("prctl: errno %d", errno);
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                      programs[i]) == -1);
        say("seccomp: errno %d", errno);
    }
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 && errno == EINVAL);
    witness();
    report_cpu_account();
}

MAIN(SCENARIO(ways_in), SCENARIO(starved), SCENARIO(beside_a_sleeper), SCENARIO(actions),
     SCENARIO(what_follows), SCENARIO(one_call_banned), SCENARIO(only_asks),
     SCENARIO(in_new_program), SCENARIO(in_a_vforked_child), SCENARIO(witness))
