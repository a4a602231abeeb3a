/* Threads that wait in known ways, and time it themselves.
 *
 * Usage: wall_waits MILLISECONDS THREAD...
 * WAIT_FOR_LINE, DAEMON, EXEC_IN_THREAD and UNDUMPABLE in the environment change its start. For
 * each thread it prints "TID NAME LIFE_NS CPU_NS", and for each call "TID FUNCTION NS 0". */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <netdb.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "common/array.h"
#include "common/clock.h"

#define CALLED __attribute__((noinline)) static

static int64_t duration_ns;
static volatile long sink; /* keeps each call from being a tail call */

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    perror(what);
    exit(1);
}

static void report(const char *name, int64_t elapsed_ns, int64_t cpu_ns)
{
    printf("%d %s %ld %ld\n", gettid(), name, elapsed_ns, cpu_ns);
}

#define TIMED(total_ns, call)                                                                      \
    do {                                                                                           \
        int64_t before_ns = monotonic_ns();                                                        \
        call;                                                                                      \
        (total_ns) += monotonic_ns() - before_ns;                                                  \
    } while (0)

#define TIMED_ONCE(function, ...)                                                                  \
    do {                                                                                           \
        int64_t total_ns = 0;                                                                      \
        TIMED(total_ns, function(__VA_ARGS__));                                                    \
        report(#function, total_ns, 0);                                                            \
    } while (0)

CALLED void read_socket(int socket)
{
    char byte;
    sink = recv(socket, &byte, 1, 0);
}

CALLED void sync_file(int file)
{
    sink = fsync(file);
}

CALLED void call_raw(int64_t pause_ns)
{
    struct timespec pause = timespec_of(pause_ns);
    sink = sr_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&pause, 0, 0, 0);
}

CALLED void compute(int64_t cpu_ns)
{
    for (int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        for (int i = 0; i < 20000; i++)
            sink = i;
}

/* Answers each byte after as many milliseconds. */
static void *answer(void *socket)
{
    pthread_setname_np(pthread_self(), "backend");
    for (unsigned char delay; read((int)(long)socket, &delay, 1) == 1;)
        if (usleep(delay * 1000u) || write((int)(long)socket, "", 1) != 1)
            break;
    return NULL;
}

static int connect_to_backend(void)
{
    int ends[2];
    pthread_t thread;
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    pthread_create(&thread, NULL, answer, (void *)(long)ends[1]);
    return ends[0];
}

static void ask(int socket, unsigned char delay_ms)
{
    require(write(socket, &delay_ms, 1) == 1, "write");
}

static int open_scratch_file(void)
{
    int file = open(".", O_TMPFILE | O_WRONLY, 0600);
    require(file >= 0, "open");
    return file;
}

static void write_and_sync(int file, int64_t *sync_ns)
{
    static char block[4096];
    require(pwrite(file, block, sizeof block, 0) > 0, "pwrite");
    TIMED(*sync_ns, sync_file(file));
}

static void only_receive(void)
{
    int socket = connect_to_backend();
    int64_t total_ns = 0;
    for (unsigned turn = 0; total_ns < duration_ns; turn++) {
        ask(socket, (unsigned char)(turn % 8));
        TIMED(total_ns, read_socket(socket));
    }
    report("read_socket", total_ns, 0);
}

static void only_sync(void)
{
    int file = open_scratch_file();
    int64_t total_ns = 0;
    while (total_ns < duration_ns)
        write_and_sync(file, &total_ns);
    report("sync_file", total_ns, 0);
}

static void only_raw(void)
{
    int64_t total_ns = 0;
    while (total_ns < duration_ns)
        TIMED(total_ns, call_raw(300000));
    report("call_raw", total_ns, 0);
}

/* As a request would: it does each of them in turn. */
static void mix(void)
{
    int socket = connect_to_backend(), file = open_scratch_file();
    int64_t socket_ns = 0, sync_ns = 0, raw_ns = 0;
    for (int64_t end_ns = monotonic_ns() + duration_ns; monotonic_ns() < end_ns;) {
        ask(socket, 40);
        TIMED(socket_ns, read_socket(socket));
        compute(2 * MILLISECOND);
        TIMED(raw_ns, call_raw(25 * MILLISECOND));
        while (sync_ns < raw_ns)
            write_and_sync(file, &sync_ns);
    }
    report("read_socket", socket_ns, 0);
    report("sync_file", sync_ns, 0);
    report("call_raw", raw_ns, 0);
}

/* All such threads share the first processor that they may use. */
static void crowd(void)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (size_t cpu = 0; !CPU_COUNT(&one); cpu++)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
    compute(duration_ns / 8);
}

static void sleep_once(void)
{
    TIMED_ONCE(call_raw, duration_ns);
}

CALLED void read_stream(FILE *stream)
{
    char bytes[2];
    sink = (long)fread(bytes, 1, sizeof bytes, stream);
}

static void use_stream(void)
{
    char command[64];
    snprintf(command, sizeof command, "sleep %f", (double)duration_ns / 1e9);
    FILE *stream = popen(command, "r"); /* NOLINT(cert-env33-c) */
    TIMED_ONCE(read_stream, stream);
    pclose(stream);
}

CALLED void look_up_host(void)
{
    struct addrinfo *found;
    sink = getaddrinfo("localhost", NULL, &(struct addrinfo){.ai_family = AF_INET}, &found);
}

static void *open_pipe_late(void *path)
{
    call_raw(duration_ns);
    close(open(path, O_WRONLY));
    return NULL;
}

/* The C library reads its settings from a pipe, so no server is needed to make it wait. */
static void resolve(void)
{
    pthread_t thread;
    require(mkfifo(getenv("RESOLV_HOST_CONF") ?: "", 0600) == 0, "mkfifo");
    pthread_create(&thread, NULL, open_pipe_late, getenv("RESOLV_HOST_CONF"));
    TIMED_ONCE(look_up_host);
}

CALLED void await_completion(long ring)
{
    struct timespec pause = timespec_of(duration_ns);
    struct io_uring_getevents_arg limit = {.ts = (uintptr_t)&pause};
    sink = sr_syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                      (long)&limit, sizeof limit);
}

/* The ring has a thread of the kernel's, which finds nothing to do. */
static void use_ring(void)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1};
    long ring = syscall(SYS_io_uring_setup, 4, &parameters);
    require(ring >= 0, "io_uring_setup");
    TIMED_ONCE(await_completion, ring);
}

CALLED void touch_page(const volatile char *page)
{
    sink = (unsigned char)*page;
}

static void *close_late(void *file)
{
    call_raw(duration_ns);
    close((int)(long)file);
    return NULL;
}

static void fault(void)
{
    size_t size = (size_t)getpagesize();
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long faults = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY | O_CLOEXEC);
    struct uffdio_register range = {{(uintptr_t)page, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
    require(faults >= 0 &&
                ioctl((int)faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0 &&
                ioctl((int)faults, UFFDIO_REGISTER, &range) == 0,
            "userfaultfd");
    pthread_t thread;
    pthread_create(&thread, NULL, close_late, (void *)faults);
    TIMED_ONCE(touch_page, page);
}

CALLED void wait_beside_array(size_t size)
{
    volatile char array[size];
    array[0] = 1;
    struct timespec pause = timespec_of(duration_ns);
    sink = sr_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&pause, 0, 0, 0) + array[0];
}

/* Leaves return addresses where the array will be. */
CALLED void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    sink = depth;
}

static void use_array(void)
{
    recurse(200);
    TIMED_ONCE(wait_beside_array, 2000 + (size_t)sink);
}

static const struct job {
    const char *name;
    void (*run)(void);
} jobs[] = {
    {"receive", only_receive}, {"sync", only_sync},   {"raw", only_raw},      {"mix", mix},
    {"crowd", crowd},          {"sleep", sleep_once}, {"stream", use_stream}, {"resolve", resolve},
    {"ring", use_ring},        {"fault", fault},      {"array", use_array}};

struct start {
    const struct job *job;
    int64_t time_ns;
};

static void *run_job(void *argument)
{
    const struct start *start = argument;
    pthread_setname_np(pthread_self(), start->job->name);
    /* On AArch64 a job that calls a sleeping leaf is known by this pointer: see docs/wall.md. */
    void (*volatile run)(void) = start->job->run;
    run();
    report(start->job->name, monotonic_ns() - start->time_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID));
    return NULL;
}

static void *exec_again(void *argv)
{
    /* All of the scheduler's figures for this thread then exceed those of the first. */
    for (int i = 0; i < 300 && strcmp(getenv("EXEC_IN_THREAD") ?: "", "busy") == 0; i++) {
        compute(MILLISECOND);
        usleep(100);
    }
    unsetenv("EXEC_IN_THREAD");
    execv("/proc/self/exe", argv);
    abort();
}

int main(int argc, char **argv)
{
    pthread_t threads[argc];
    struct start starts[argc];
    duration_ns = strtol(argv[1], NULL, 10) * MILLISECOND;
    prctl(PR_SET_DUMPABLE, !getenv("UNDUMPABLE"));
    if (getenv("DAEMON") && fork() > 0)
        return 0;
    if (getenv("EXEC_IN_THREAD")) {
        for (int i = 0; i < 100; i++)
            usleep(1000);
        pthread_create(&threads[0], NULL, exec_again, argv);
        pause();
    }
    if (getenv("WAIT_FOR_LINE"))
        getchar();
    for (int i = 2; i < argc; i++) {
        const struct job *job = jobs;
        while (strcmp(job->name, argv[i]) != 0)
            require(++job < jobs + REEL_COUNT_OF(jobs), argv[i]);
        starts[i] = (struct start){job, monotonic_ns()};
        pthread_create(&threads[i], NULL, run_job, &starts[i]);
    }
    for (int i = 2; i < argc; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
