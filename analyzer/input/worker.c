#include "analyzer/input/worker.h"

#include <pthread.h>

#include "common/memory.h"

enum {
    BUFFERS = 8
};

struct worker {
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

static void *buffer_at(const struct worker *worker, size_t number)
{
    return worker->buffers + number % BUFFERS * worker->buffer_size;
}

/* Called with the lock held, which it drops meanwhile. */
static void consume_next(struct worker *worker)
{
    void *buffer = buffer_at(worker, worker->consumed);
    pthread_mutex_unlock(&worker->lock);
    bool ok = worker->consume(worker->argument, buffer);
    pthread_mutex_lock(&worker->lock);
    worker->failed |= !ok;
    worker->consumed++;
    pthread_cond_broadcast(&worker->changed);
}

static void *consume_all(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (worker->consumed < worker->sent || !worker->finished) {
        if (worker->consumed < worker->sent)
            consume_next(worker);
        else
            pthread_cond_wait(&worker->changed, &worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

struct worker *worker_start(size_t buffer_size, bool (*consume)(void *argument, void *buffer),
                            void *argument)
{
    struct worker *worker = must_alloc(1, sizeof *worker);
    *worker = (struct worker){.consume = consume,
                              .argument = argument,
                              .buffers = must_alloc(BUFFERS, buffer_size),
                              .buffer_size = buffer_size,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    worker->has_thread = pthread_create(&worker->thread, NULL, consume_all, worker) == 0;
    return worker;
}

void *worker_buffer(struct worker *worker)
{
    return buffer_at(worker, worker->sent);
}

bool worker_send(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->sent++;
    pthread_cond_broadcast(&worker->changed);
    if (!worker->has_thread)
        consume_next(worker);
    while (worker->sent - worker->consumed == BUFFERS)
        pthread_cond_wait(&worker->changed, &worker->lock);
    bool ok = !worker->failed;
    pthread_mutex_unlock(&worker->lock);
    return ok;
}

void worker_finish(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->finished = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    free(worker->buffers);
    free(worker);
}
