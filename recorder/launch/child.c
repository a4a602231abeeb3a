#include "recorder/launch/child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/array.h"

static const int taken_signals[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                    SIGALRM, SIGWINCH, SIGCHLD, SIGPIPE, SIGXFSZ};

/* What we were started with, which the command gets back. */
static struct sigaction original_actions[REEL_COUNT_OF(taken_signals)];
static sigset_t original_mask;
static struct rlimit original_file_limit;

static _Atomic pid_t forward_to;
static _Atomic uint64_t signals_for_daemons;
static _Atomic bool stop_requested;
static struct shared_area *_Atomic area_to_ring;

static bool is_own_business(int number)
{
    return number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ;
}

static bool means_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    pid_t command = forward_to;
    /* A terminal's signal, and one from the command to its group, has reached the command already.
     * Only a hangup goes to the session's leader alone. */
    bool is_for_us_alone =
        info->si_code <= 0 ? info->si_pid != command : number == SIGHUP && getsid(0) == getpid();
    if (command && is_for_us_alone && !is_own_business(number))
        kill(command, number);
    if (!command && !is_own_business(number) && info->si_code <= 0)
        signals_for_daemons |= UINT64_C(1) << number;
    else if (!command && means_stop(number))
        stop_requested = true;
    if (area_to_ring)
        shared_ring(area_to_ring);
    errno = saved_errno;
}

/* Keeps our own files off descriptors 0 to 2; the command still finds those closed. */
static void hold_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
}

void child_take_signals(void)
{
    hold_standard_descriptors();
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigset_t taken;
    sigemptyset(&taken);
    for (size_t i = 0; i < REEL_COUNT_OF(taken_signals); i++) {
        sigaction(taken_signals[i], &action, &original_actions[i]);
        if (taken_signals[i] == SIGHUP && original_actions[i].sa_handler == SIG_IGN)
            sigaction(SIGHUP, &original_actions[i], NULL); /* nohup */
        sigaddset(&taken, taken_signals[i]);
    }
    sigprocmask(SIG_UNBLOCK, &taken, &original_mask);

    /* Each watched process, or each thread of an attached one, takes a descriptor. */
    getrlimit(RLIMIT_NOFILE, &original_file_limit);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){original_file_limit.rlim_max, original_file_limit.rlim_max});
}

void child_ring_on_signal(struct shared_area *area)
{
    area_to_ring = area;
}

/* Returns whether there was any. Only we reap them, so their pids are still theirs. */
static bool signal_children(int number)
{
    siginfo_t unused;
    int peek = WEXITED | WNOHANG | WNOWAIT | __WALL;
    DIR *processes = waitid(P_ALL, 0, &unused, peek) == 0 ? opendir("/proc") : NULL;
    if (!processes)
        return false;
    bool found = false;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && waitid(P_PID, (id_t)pid, &unused, peek) == 0)
            found |= kill(pid, number) == 0;
    }
    closedir(processes);
    return found;
}

/* With the command gone, its daemons get what is sent to us. Ctrl-C, which would not reach a
 * daemon, ends only the recording; so does a second request to stop. */
static void pass_to_daemons(void)
{
    static bool were_asked_to_stop;
    for (uint64_t numbers = atomic_exchange(&signals_for_daemons, 0); numbers;
         numbers &= numbers - 1) {
        int number = __builtin_ctzll(numbers);
        bool is_final = means_stop(number) && number != SIGHUP; /* which asks for a reload */
        bool is_passed = !(is_final && were_asked_to_stop) && signal_children(number);
        if (means_stop(number) && !is_passed)
            stop_requested = true;
        were_asked_to_stop |= is_final;
    }
}

bool child_stop_requested(void)
{
    pass_to_daemons();
    return stop_requested;
}

_Noreturn static void become_command(int link, const char *path, char *const argv[],
                                     char *const envp[])
{
    char permission;
    if (read(link, &permission, 1) != 1)
        _exit(127);
    setrlimit(RLIMIT_NOFILE, &original_file_limit);
    for (size_t i = 0; i < REEL_COUNT_OF(taken_signals); i++)
        sigaction(taken_signals[i], &original_actions[i], NULL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    execvpe(path, argv, envp); /* unlike execve, it gives a script without #! to the shell */
    int cause = errno;
    send(link, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(127);
}

bool child_fork(struct child *child, const char *path, char *const argv[], char *const envp[],
                struct reel_error *error)
{
    int links[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, links) != 0)
        return reel_fail_errno(error, "cannot run %s", argv[0]);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    *child = (struct child){.pid = fork(), .link = links[0]};
    if (child->pid == 0) {
        close(links[0]);
        become_command(links[1], path, argv, envp);
    }
    if (child->pid < 0) {
        reel_error_set_errno(error, "cannot run %s", argv[0]);
        close(links[0]);
    } else {
        forward_to = child->pid;
        if (atomic_exchange(&stop_requested, false))
            kill(child->pid, SIGINT);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(links[1]);
    return child->pid > 0;
}

/* Whoever reads the command's output must see its end when the command closes it. */
static void let_go_of_streams(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0)
        return;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
}

bool child_release(struct child *child, const char *command, struct reel_error *error)
{
    int cause = 0;
    bool has_failed = send(child->link, "", 1, MSG_NOSIGNAL) == 1 &&
                      read(child->link, &cause, sizeof cause) == sizeof cause;
    if (has_failed) {
        child_abandon(child);
        return reel_fail(error, cause, "cannot run %s: %s", command,
                         cause == ENOENT ? "its interpreter was not found" : strerror(cause));
    }
    close(child->link);
    let_go_of_streams();
    return true;
}

void child_abandon(struct child *child)
{
    close(child->link);
    child_wait(child);
}

static pid_t reap_one(struct child *child, int options)
{
    /* Looking before reaping keeps the pid ours until signals no longer go to it. */
    siginfo_t ended = {0};
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT | __WALL | options) != 0)
        return -1;
    if (ended.si_pid != child->pid || child->has_ended)
        return ended.si_pid ? waitpid(ended.si_pid, NULL, __WALL) : 0;
    forward_to = 0;
    child->has_ended = true;
    return wait4(child->pid, &child->wait_status, __WALL, &child->usage);
}

bool child_reap(struct child *child)
{
    pid_t reaped;
    while ((reaped = reap_one(child, WNOHANG)) > 0)
        continue;
    return reaped == 0;
}

void child_wait(struct child *child)
{
    while (!child->has_ended && reap_one(child, 0) > 0)
        continue;
}

int child_mirror_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    prctl(PR_SET_DUMPABLE, 0); /* our core would take the place of the command's */
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}
