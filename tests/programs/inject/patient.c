/* Stays in one place, named by its argument, until SIGUSR1 comes. Then it prints how its call ended
 * and whether its state is as it left it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/inject/registers.h"

enum {
    LONG_MS = 600000
};

static volatile sig_atomic_t is_told;
static const char *place;
static int ends[2], sockets[2], poller;
static char buffer[1 << 20];

static void on_signal(int number)
{
    is_told = number;
}

static bool is(const char *name)
{
    return strcmp(place, name) == 0;
}

static void say_ready(void)
{
    if (write(1, "ready\n", 6) != 6)
        abort();
}

static int pause_in_callback(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    say_ready();
    return pause();
}

static void pause_in_handler(int number)
{
    (void)number;
    say_ready();
    pause();
}

static long stay(void)
{
    sigset_t none;
    sigemptyset(&none);
    if (is("loader"))
        return dl_iterate_phdr(pause_in_callback, NULL);
    if (is("handler"))
        return signal(SIGHUP, pause_in_handler), raise(SIGHUP), -1;
    say_ready();
    if (is("spin"))
        return spin(&is_told);
    if (is("epoll"))
        return epoll_wait(poller, &(struct epoll_event){0}, 1, LONG_MS);
    if (is("poll"))
        return poll(NULL, 0, LONG_MS);
    if (is("masked_poll"))
        return ppoll(NULL, 0, &(struct timespec){LONG_MS / 1000, 0}, &none);
    if (is("sleep"))
        return sleep_for(&(struct timespec){LONG_MS / 1000, 0});
    if (is("sigsuspend"))
        return sigsuspend(&none);
    if (is("read"))
        return read(ends[0], buffer, 1);
    if (strstr(place, "socket"))
        return read(sockets[0], buffer, 100);
    if (is("sigtimedwait"))
        return sigtimedwait(&none, NULL, &(struct timespec){LONG_MS / 1000, 0});
    if (is("write"))
        return write(ends[1], buffer, sizeof buffer) > 0 ? 1 : -1;
    return pause();
}

static void forbid(int number)
{
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}))
        abort();
}

static void *take_loader_lock(void *unused)
{
    return dlopen("libc.so.6", RTLD_NOW) ? unused : NULL;
}

static int free_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 64; descriptor++)
        count += fcntl(descriptor, F_GETFD) < 0;
    return count;
}

int main(int argc, char **argv)
{
    place = argv[argc - 1];
    poller = epoll_create1(0);
    if (pipe(ends) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
        return 1;
    if (is("timed_socket"))
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){LONG_MS / 1000, 0},
                   sizeof(struct timeval));
    if (is("half_read_socket")) {
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int));
        send(sockets[1], "x", 1, 0);
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigset_t mask, mask_after;
    sigemptyset(&mask);
    sigaddset(&mask, is("sigsuspend") ? SIGUSR1 : SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (is("harsh_filter") || is("mild_filter"))
        forbid(is("harsh_filter") ? SYS_socketpair : SYS_reboot);
    if (is("undumpable"))
        prctl(PR_SET_DUMPABLE, 0);
    int descriptors = free_descriptors();
    if (dlsym(RTLD_DEFAULT, "a_missing_symbol"))
        return 1;

    errno = EDOM;
    long result = stay();
    int number = errno;
    bool was_told = is_told;

    const char *text = dlerror();
    sigemptyset(&mask_after);
    sigprocmask(SIG_SETMASK, NULL, &mask_after);
    pthread_t thread;
    pthread_create(&thread, NULL, take_loader_lock, NULL);
    pthread_join(thread, NULL);
    printf("%ld %s told=%d dlerror=%d mask=%d descriptors=%d\n", result, strerrorname_np(number),
           was_told, text && strstr(text, "a_missing_symbol"), memcmp(&mask, &mask_after, 8) == 0,
           descriptors == free_descriptors());
    return 0;
}
