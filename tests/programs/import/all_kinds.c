/* Gives a recording something of every kind. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <stackreel.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile last_block;

static void *contend(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    int rows = stackreel_kind("rows", "count"), sent = stackreel_kind("sent", "bytes");
    for (int i = 0; i < 4000; i++) {
        stackreel_label("parity", i % 2 ? "odd" : "even");
        stackreel_event(rows, 3, 0);
        stackreel_event(sent, i, 0);
        last_block = malloc(i % 4 < 2 ? 1000 : 5000);
        if (i % 3)
            free(last_block);
    }
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, contend, NULL);
    while (clock() < CLOCKS_PER_SEC / 10)
        continue;
    usleep(200000);
    pthread_mutex_unlock(&lock);
    return pthread_join(thread, NULL);
}
