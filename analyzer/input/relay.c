#include "analyzer/input/relay.h"

#include <pthread.h>

#include "common/memory.h"

enum {
    BUFFERS = 8
};

struct relay {
    bool (*consume)(void *argument, void *buffer);
    void *argument;
    char *buffers;
    size_t buffer_size;
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    size_t sent, consumed;
    bool failed, finished;
};

static void *buffer_at(const struct relay *relay, size_t number)
{
    return relay->buffers + number % BUFFERS * relay->buffer_size;
}

/* Called with the lock held, which it drops meanwhile. */
static void consume_next(struct relay *relay)
{
    void *buffer = buffer_at(relay, relay->consumed);
    pthread_mutex_unlock(&relay->lock);
    bool ok = relay->consume(relay->argument, buffer);
    pthread_mutex_lock(&relay->lock);
    relay->failed |= !ok;
    relay->consumed++;
    pthread_cond_broadcast(&relay->changed);
}

static void *consume_all(void *argument)
{
    struct relay *relay = argument;
    pthread_mutex_lock(&relay->lock);
    while (relay->consumed < relay->sent || !relay->finished) {
        if (relay->consumed < relay->sent)
            consume_next(relay);
        else
            pthread_cond_wait(&relay->changed, &relay->lock);
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

struct relay *relay_start(size_t buffer_size, bool (*consume)(void *argument, void *buffer),
                          void *argument)
{
    struct relay *relay = must_alloc(1, sizeof *relay);
    *relay = (struct relay){.consume = consume,
                            .argument = argument,
                            .buffers = must_alloc(BUFFERS, buffer_size),
                            .buffer_size = buffer_size,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    relay->has_thread = pthread_create(&relay->thread, NULL, consume_all, relay) == 0;
    return relay;
}

void *relay_buffer(struct relay *relay)
{
    return buffer_at(relay, relay->sent);
}

bool relay_send(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->sent++;
    pthread_cond_broadcast(&relay->changed);
    if (!relay->has_thread)
        consume_next(relay);
    while (relay->sent - relay->consumed == BUFFERS)
        pthread_cond_wait(&relay->changed, &relay->lock);
    bool ok = !relay->failed;
    pthread_mutex_unlock(&relay->lock);
    return ok;
}

void relay_finish(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->finished = true;
    pthread_cond_broadcast(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    if (relay->has_thread)
        pthread_join(relay->thread, NULL);
    free(relay->buffers);
    free(relay);
}
