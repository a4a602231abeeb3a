/* Hosts that fork, exec, drop privileges, close descriptors or end abruptly. */
#include <grp.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "tests/programs/truth/truth.h"

static atomic_bool finished;

static void *allocate(void *unused)
{
    while (!finished) {
        for (int i = 0; i < 50; i++)
            free(keep(malloc(2 * KIB)));
        nap(20 * US);
    }
    return unused;
}

NAMED void brief_child(void)
{
    free(keep(malloc(MIB)));
    fact("brief_child", (int64_t)MIB);
}

static void fork_while_allocating(void)
{
    pthread_t threads[] = {start_thread(allocate, NULL), start_thread(allocate, NULL)};
    for (int i = 0; i < 50; i++)
        CHECK(wait_status(start_child(brief_child)) == 0);
    CHECK(wait_status(start_child(witness)) == 0);
    finished = true;
    join_thread(threads[0]);
    join_thread(threads[1]);
    witness();
}

/* _Fork runs no fork handlers. */
static void bare_fork(void)
{
    pid_t child = _Fork();
    if (child == 0) {
        brief_child();
        spin(200 * MS);
        _exit(0);
    }
    CHECK(wait_status(child) == 0);
    witness();
    report_cpu_account();
}

static int vfork_and_exec(const char *program, char **command)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): under test */
    if (child == 0) {
        execv(program, command);
        _exit(5);
    }
    return wait_status(child);
}

/* What Python's subprocess does between vfork and exec, in memory that is still the parent's. */
static int vfork_and_reset_signals(char **command)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): under test */
    if (child == 0) {
        /* NOLINTBEGIN(clang-analyzer-unix.Vfork): real programs do */
        signal(SIGPROF, SIG_DFL);
        signal(SIGTRAP, SIG_DFL);
        close_range(3, ~0U, 0);
        /* NOLINTEND(clang-analyzer-unix.Vfork) */
        execv(command[0], command);
        _exit(5);
    }
    return wait_status(child);
}

static volatile sig_atomic_t caught;

static void count_signal(int number)
{
    caught += number != 0;
}

static void spawns(void)
{
    char *command[] = {arguments[0], "brief_child", NULL}, line[4200];
    pid_t child;
    set_handler(SIGPROF, count_signal, 0);
    set_handler(SIGTRAP, count_signal, 0);
    snprintf(line, sizeof line, "%s brief_child", arguments[0]);
    for (int i = 0; i < 3; i++) {
        CHECK(vfork_and_exec(command[0], command) == 0);
        CHECK(WEXITSTATUS(vfork_and_exec("./absent", command)) == 5);
        CHECK(vfork_and_reset_signals(command) == 0);
        CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
        CHECK(wait_status(child) == 0);
        CHECK(posix_spawnp(&child, "./absent", NULL, NULL, command, environ) == ENOENT);
        CHECK(system(line) == 0 && pclose(keep(popen(line, "w"))) == 0);
    }
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    CHECK(raise(SIGPROF) == 0 && raise(SIGTRAP) == 0 && caught == 2);
    fact("pid", getpid());
    witness();
}

static void become_nobody(void)
{
    CHECK(setgroups(0, NULL) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
}

static void *witness_thread(void *unused)
{
    witness();
    return unused;
}

static void worker(void)
{
    become_nobody();
    witness();
    run_threads(1, witness_thread);
    CHECK(wait_status(start_child(witness)) == 0);
}

static void prefork(void)
{
    pid_t workers[] = {start_child(worker), start_child(worker)};
    CHECK(wait_status(workers[0]) == 0 && wait_status(workers[1]) == 0);
    witness();
}

static void exec_as_nobody(void)
{
    become_nobody();
    execl(arguments[0], arguments[0], "witness", NULL);
    CHECK(false);
}

/* No path, /proc included, leads anywhere afterwards. */
static void changes_root(void)
{
    CHECK(chroot(".") == 0);
    worker();
}

/* The daemon starts its work well after the command has exited. */
static void daemonize(void)
{
    if (fork() != 0)
        exit(3);
    CHECK(setsid() > 0 && daemon(0, 1) == 0 && close_range(3, ~0U, 0) == 0);
    nap(300 * MS);
    witness();
}

static void exec_by(int way, char **command)
{
    char *empty[] = {NULL};
    if (way == 0)
        execve(command[0], command, empty);
    if (way == 1)
        execle(command[0], command[0], command[1], command[2], NULL, empty);
    if (way == 2)
        execvpe(command[0], command, empty);
    if (way == 3)
        fexecve(open(command[0], O_RDONLY | O_CLOEXEC), command, empty);
    if (way == 4)
        execveat(AT_FDCWD, command[0], command, empty, 0);
    if (way == 5 && clearenv() == 0)
        execv(command[0], command);
    CHECK(false);
}

static void exec_chain(void)
{
    int left = atoi(arguments[2]);
    char next[16], *command[] = {arguments[0], "exec_chain", next, NULL};
    snprintf(next, sizeof next, "%d", left - 1);
    spin(3 * MS);
    if (left > 0)
        exec_by(left % 6, command);
    witness();
}

static void report_signal_state(void)
{
    sigset_t blocked, pending;
    struct sigaction action;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && sigpending(&pending) == 0);
    for (int number = SIGTRAP; number <= SIGPROF; number += SIGPROF - SIGTRAP) {
        CHECK(sigaction(number, NULL, &action) == 0);
        observe("blocked", sigismember(&blocked, number));
        observe("pending", sigismember(&pending, number));
        observe("ignored", action.sa_handler == SIG_IGN);
    }
    sigemptyset(&blocked);
    CHECK(sigprocmask(SIG_SETMASK, &blocked, NULL) == 0);
    spin(5 * MS);
}

static int round_number;

static void spin_then_exec(void)
{
    char *command[] = {arguments[2], "report_signal_state", NULL}, *empty[] = {NULL};
    sigset_t all;
    sigfillset(&all);
    if (round_number % 4 == 1)
        sigprocmask(SIG_BLOCK, &all, NULL);
    if (round_number % 4 == 2) {
        set_handler(SIGPROF, SIG_IGN, 0);
        set_handler(SIGTRAP, SIG_IGN, 0);
    }
    spin(5 * MS);
    if (round_number % 4 == 3)
        syscall(SYS_execve, command[0], command, empty);
    execve(command[0], command, empty);
    CHECK(false);
}

/* The new program inherits the host's mask and ignored signals, and nothing of the recorder's. */
static void exec_other(void)
{
    for (round_number = 0; round_number < 12; round_number++)
        observe("status", wait_status(start_child(spin_then_exec)));
    CHECK(execl("./absent", "absent", NULL) == -1 && errno == ENOENT);
    witness();
}

static pthread_barrier_t gate;

static void *outlive_descriptors(void *unused)
{
    spin(5 * MS);
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    witness();
    return unused;
}

enum {
    OWN_FILES = 1000
};

static void check_own_files(void)
{
    for (int file = 3; file < OWN_FILES; file++) {
        struct stat status;
        CHECK(fstat(file, &status) == 0 && status.st_size == sizeof file);
        int content = 0;
        CHECK(lseek(file, 0, SEEK_CUR) == 0 && fcntl(file, F_GETFD) == 0);
        CHECK(pread(file, &content, sizeof content, 0) == sizeof content && content == file);
    }
}

static void check_files_and_work(void)
{
    witness();
    check_own_files();
}

static void exec_with_own_files(void)
{
    check_own_files();
    execl(arguments[0], arguments[0], "check_files_and_work", NULL);
    CHECK(false);
}

static void closes_descriptors(void)
{
    observe("first descriptor", dup(0));
    pthread_barrier_init(&gate, NULL, 2);
    pthread_t thread = start_thread(outlive_descriptors, NULL);
    pthread_barrier_wait(&gate);
    CHECK(close_range(3, ~0U, 0) == 0);
    for (int file = 3; file < OWN_FILES; file++)
        CHECK(memfd_create("own", 0) == file && pwrite(file, &file, sizeof file, 0) == sizeof file);
    pthread_barrier_wait(&gate);
    join_thread(thread);
    CHECK(wait_status(start_child(exec_with_own_files)) == 0);
    check_files_and_work();
}

static void ends_by(void)
{
    struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    witness();
    if (strcmp(arguments[2], "_exit") == 0)
        _exit(9);
    if (strcmp(arguments[2], "abort") == 0)
        abort();
    if (strcmp(arguments[2], "fault") == 0)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    if (strcmp(arguments[2], "breakpoint") == 0)
        hit_breakpoint();
    raise(atoi(arguments[2]));
}

MAIN(SCENARIO(witness), SCENARIO(brief_child), SCENARIO(fork_while_allocating), SCENARIO(spawns),
     SCENARIO(prefork), SCENARIO(exec_as_nobody), SCENARIO(daemonize), SCENARIO(exec_chain),
     SCENARIO(report_signal_state), SCENARIO(exec_other), SCENARIO(check_files_and_work),
     SCENARIO(closes_descriptors), SCENARIO(ends_by), SCENARIO(changes_root), SCENARIO(bare_fork))
