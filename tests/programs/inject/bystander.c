/* Ignores SIGUSR1. Its main thread reads its input, a second waits in epoll_wait, and a third is
 * idle unless there is an argument. At the end of the input it prints whether that wait was ended.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static int input_end[2];

static void *poll_once(void *unused)
{
    (void)unused;
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, input_end[0], &event);
    return epoll_wait(poller, &event, 1, -1) == 1 ? "whole" : "short";
}

static void *idle(void *unused)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    signal(SIGUSR1, SIG_IGN);
    pthread_t poller, idler;
    char byte;
    void *outcome;
    if (pipe(input_end) != 0 || pthread_create(&poller, NULL, poll_once, NULL) != 0 ||
        (argc == 1 && pthread_create(&idler, NULL, idle, NULL) != 0) ||
        write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 0 || close(input_end[1]) != 0 ||
        pthread_join(poller, &outcome) != 0)
        return 1;
    puts(outcome);
}
