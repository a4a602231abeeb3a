/* What other threads do while the recorder keeps one waiting to install a seccomp filter. */
#include <stdatomic.h>

#include "tests/programs/hosts/filters.h"

static atomic_bool is_stalled, has_installed, may_go_on;
static atomic_int installer_tid;

/* Unlike nap, it reads no clock. */
static void doze(void)
{
    sr_syscall(SYS_nanosleep, (long)&(struct timespec){0, MS}, 0, 0, 0, 0, 0);
}

/* The parent of a vfork is in an uninterruptible sleep, so an installer waits for it. */
static void *stall(void *unused)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (is_stalled = true; !may_go_on;)
            doze();
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    CHECK(wait_status(child) == 0);
    return unused;
}

static void *install_for_all(void *unused)
{
    installer_tid = gettid();
    install(SECCOMP_FILTER_FLAG_TSYNC);
    for (has_installed = true; !may_go_on;)
        doze();
    return unused;
}

static void beside_an_installer(const int *banned_calls, void (*act)(void))
{
    make_filter(banned_calls, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    pthread_t staller = start_thread(stall, NULL);
    while (!is_stalled)
        doze();
    pthread_t installer = start_thread(install_for_all, NULL);
    while (!installer_tid || !is_asleep(installer_tid))
        doze();
    act();
    may_go_on = true;
    join_thread(installer);
    join_thread(staller);
}

/* The installer does not exist in the child, which runs no fork handlers. */
static void install_in_a_clone(void)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        alarm(10);
        install(0);
        _exit(0);
    }
    say("the clone's status is %#x", wait_status(child));
}

static void cloning(void)
{
    beside_an_installer(CALLS(SYS_timer_create), install_in_a_clone);
}

static void install_too(void)
{
    install(SECCOMP_FILTER_FLAG_TSYNC);
    say("overtook the installer: %d", is_asleep(installer_tid) && !has_installed);
}

static void without_a_clock(void)
{
    beside_an_installer(CALLS(SYS_clock_gettime), install_too);
}

MAIN(SCENARIO(cloning), SCENARIO(without_a_clock))
