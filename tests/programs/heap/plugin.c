/* Allocates, frees and waits for whoever loads it. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

void *plugin_allocate(size_t size)
{
    return malloc(size);
}

void plugin_release(void *block)
{
    free(block);
}

void plugin_wait(pthread_mutex_t *held)
{
    usleep(2000);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_nsec += 50000000;
    limit.tv_sec += limit.tv_nsec / 1000000000;
    limit.tv_nsec %= 1000000000;
    pthread_mutex_timedlock(held, &limit);
}
