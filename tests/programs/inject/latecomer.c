/* Sleeps until a byte of input comes, and then makes one long call, named by its first argument. A
 * second thread serves the other end once SIGUSR1 has come. It prints whether the call did all that
 * it would have done undisturbed. With a second argument it blocks all the signals that it can. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    SIZE = 1 << 20,
    EARLY = 1000, /* bytes that a receiver finds at once */
};

static const char *call;
static int sockets[2], ends[2];
static char sent[SIZE], received[SIZE];
static sigset_t go;

static bool is(const char *name)
{
    return strcmp(call, name) == 0;
}

static bool receives(void)
{
    return is("recv") || is("lowat");
}

/* The tracer leaves a thread alone that waits with a timeout. */
static void *serve(void *unused)
{
    while (sigtimedwait(&go, NULL, &(struct timespec){600, 0}) < 0)
        continue;
    if (receives())
        send(sockets[1], sent + EARLY, SIZE - EARLY, 0);
    else
        for (ssize_t at = 0, got = 1; at < SIZE && got > 0; at += got)
            got = read(is("write") ? ends[0] : sockets[1], received + at, (size_t)(SIZE - at));
    return unused;
}

static ssize_t make_call(void)
{
    struct mmsghdr messages[2] = {{{.msg_iov = &(struct iovec){sent, SIZE}, .msg_iovlen = 1}, 0}};
    return is("write")   ? write(ends[1], sent, SIZE)
           : is("recv")  ? recv(sockets[0], received, SIZE, MSG_WAITALL)
           : is("lowat") ? read(sockets[0], received, SIZE)
                         : sendmmsg(sockets[0], messages, 2, 0) * SIZE / 2;
}

int main(int argc, char **argv)
{
    call = argv[1];
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigset_t blocked = go;
    if (argc > 2)
        sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    for (size_t i = 0; i < SIZE; i++)
        sent[i] = (char)(i % 251);
    pthread_t thread;
    if (pipe(ends) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 ||
        (is("lowat") &&
         setsockopt(sockets[0], SOL_SOCKET, SO_RCVLOWAT, &(int){SIZE}, sizeof(int)) != 0) ||
        (receives() && write(sockets[1], sent, EARLY) != EARLY) ||
        pthread_create(&thread, NULL, serve, NULL) != 0)
        return 1;
    char byte;
    if (write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 1)
        return 1;
    errno = EDOM;
    ssize_t count = make_call();
    bool is_whole = count == SIZE && errno == EDOM;
    if (is_whole)
        pthread_join(thread, NULL);
    printf("%s\n", is_whole && memcmp(sent, received, SIZE) == 0 ? "whole" : "short");
    fflush(stdout);
    return read(0, &byte, 1) != 0;
}
