/* Programs that install a seccomp filter by their own instruction, and one that does not. */
#include "tests/programs/hosts/filters.h"

/* At a fork or an exit the recorder must not look at /proc, or ask if there is a filter. A sample
 * may need openat and prctl, so ticks are blocked. */
static void unseen_ban_on_opening(void)
{
    uint64_t all = UINT64_MAX;
    witness();
    CHECK(sr_syscall(SYS_rt_sigprocmask, SIG_BLOCK, (long)&all, 0, sizeof all, 0, 0) == 0);
    install_unseen(CALLS(SYS_openat, SYS_prctl), SECCOMP_RET_KILL_PROCESS);
    say("installed");
    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK(child > 0 && wait_status(child) == 0);
}

NAMED void compute_on_a_large_stack(void)
{
    char large[256 * KIB];
    explicit_bzero(large, sizeof large);
    spin(10 * TICK_NS);
    explicit_bzero(large, sizeof large);
}

static void *work_a_little(void *unused)
{
    spin(TICK_NS);
    return unused;
}

/* From outside, such a stack would move this thread and later ones to timers, as a pid namespace
 * would a child. */
static void unseen_ban_on_timers(void)
{
    install_unseen(CALLS(SYS_timer_create), SECCOMP_RET_KILL_PROCESS);
    compute_on_a_large_stack();
    nap(SECOND); /* until the collector has seen it */
    run_threads(1, work_a_little);
    CHECK(unshare(CLONE_NEWPID) == 0);
    CHECK(wait_status(start_child(compute_on_a_large_stack)) == 0);
}

/* The thread has ticks when the filter comes. They are stopped for an exec, which fails. */
static void unseen_ban_over_ticks(void)
{
    for (int i = 0; i < 100 && !has_timer(gettid()); i++)
        compute_on_a_large_stack();
    CHECK(execl("/", "/", NULL) == -1);
    fact("had_ticks", has_timer(gettid()));
    install_unseen(CALLS(SYS_timer_create), SECCOMP_RET_KILL_PROCESS);
    nap(3 * SECOND); /* until the collector has seen it */
    CHECK(wait_status(start_child(compute_on_a_large_stack)) == 0);
    CHECK(execl("/", "/", NULL) == -1);
    witness();
}

/* The collector gets time to look. The refused filter must not pass for the other. */
static void unseen_ban_on_rebooting(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == -1);
    install_unseen(CALLS(SYS_reboot), SECCOMP_RET_KILL_PROCESS);
    nap(2 * SECOND);
}

static void seen_ban_on_rebooting(void)
{
    make_filter(CALLS(SYS_reboot), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    install(0);
    nap(SECOND / 2);
}

static void unseen_ban_on_clocks(void)
{
    dump_no_core();
    install_unseen(CALLS(SYS_clock_gettime), SECCOMP_RET_KILL_PROCESS);
}

MAIN(SCENARIO(unseen_ban_on_opening), SCENARIO(unseen_ban_on_timers),
     SCENARIO(unseen_ban_over_ticks), SCENARIO(unseen_ban_on_rebooting),
     SCENARIO(seen_ban_on_rebooting), SCENARIO(unseen_ban_on_clocks))
