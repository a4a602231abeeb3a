/* `lock_loop PAIRS THREADS` takes and releases a free mutex, and prints what that cost. glibc takes
 * a cheaper path in a process that has only ever had one thread. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    pthread_t other;
    if (strtol(argv[2], NULL, 10) > 1 &&
        (pthread_create(&other, NULL, do_nothing, NULL) != 0 || pthread_join(other, NULL) != 0))
        return 1;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    clock_t began = clock();
    for (long pairs = strtol(argv[1], NULL, 10); pairs > 0; pairs--)
        if (pthread_mutex_lock(&mutex) != 0 || pthread_mutex_unlock(&mutex) != 0)
            return 1;
    printf("cpu_ns %ld\n", (clock() - began) * (1000000000 / CLOCKS_PER_SEC));
    return 0;
}
