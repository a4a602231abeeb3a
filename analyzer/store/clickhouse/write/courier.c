#include "analyzer/store/clickhouse/write/courier.h"

#include <pthread.h>

#include "analyzer/store/clickhouse/write/batch_queries.h"

struct courier {
    struct sender *owner;
    pthread_t thread;
    bool has_thread;

    struct sender sender; /* this and the rest are the thread's, while there is one */
    struct batch batch;
    batch_runs sent; /* of the current recording */
    struct commit commit;
    bool is_last;
    struct push_outcome outcome; /* without a source if it is not to be told */
};

struct courier *courier_create(struct sender *owner)
{
    struct courier *courier = must_alloc(1, sizeof *courier);
    *courier = (struct courier){owner, .sender = {.target = owner->target, .all = owner->all}};
    client_init(&courier->sender.client, owner->client.store.type, owner->target->address);
    courier->sender.client.has_answered = owner->client.has_answered;
    return courier;
}

void courier_wait(struct courier *courier)
{
    if (courier->has_thread)
        pthread_join(courier->thread, NULL);
    courier->has_thread = false;
    struct store *owner = &courier->owner->client.store;
    owner->failed = owner->failed || !store_check(&courier->sender.client.store, &owner->error);
}

void courier_destroy(struct courier *courier)
{
    courier_wait(courier);
    sender_deinit(&courier->sender);
    batch_deinit(&courier->batch);
    commit_deinit(&courier->commit);
    free(courier->sent.items);
    free(courier);
}

static void send_batch(struct courier *courier)
{
    uint64_t id = batch_send(&courier->batch, &courier->sender, &courier->commit);
    if (id)
        batch_runs_add(&courier->sent, id);
}

static void add_peaks(struct courier *courier)
{
    struct commit *commit = &courier->commit;
    for (size_t i = 0; i < commit->kinds.count; i++) {
        struct committed_kind *kind = &commit->kinds.items[i];
        bool is_heap = strcmp(kind->sampling, sampling_names[REEL_SAMPLING_HEAP]) == 0;
        int64_t time_ns = is_heap ? commit->peak_ns : commit->mapped_peak_ns;
        if (time_ns != NO_TIME && strcmp(kind->shape, shape_names[KIND_PEAK]) == 0)
            kind->sum =
                sum_live_blocks(&courier->sender, &courier->sent, kind, time_ns, &courier->batch);
    }
    send_batch(courier);
}

static void *deliver(void *argument)
{
    struct courier *courier = argument;
    send_batch(courier);
    if (!courier->is_last)
        return NULL;
    add_peaks(courier);
    courier->commit.batches = courier->sent;
    courier->sent = (batch_runs){0};
    commit_send(&courier->sender, &courier->commit);
    if (courier->outcome.source && !courier->sender.client.store.failed)
        courier->sender.target->tell(&courier->outcome);
    commit_deinit(&courier->commit);
    return NULL;
}

/* False after a failure, and then the rows are dropped. */
static bool take_rows(struct courier *courier, struct batch *batch)
{
    courier_wait(courier);
    bool ok = store_check(&courier->owner->client.store, NULL);
    if (ok)
        batch_move_rows(batch, &courier->batch);
    else
        batch_clear(batch);
    return ok;
}

static void start(struct courier *courier)
{
    courier->has_thread = pthread_create(&courier->thread, NULL, deliver, courier) == 0;
    if (!courier->has_thread)
        deliver(courier);
}

void courier_send(struct courier *courier, struct batch *batch, const struct commit *commit)
{
    if (!take_rows(courier, batch))
        return;
    courier->commit = (struct commit){commit->recording_id, .day = commit->day};
    courier->is_last = false;
    start(courier);
}

void courier_commit(struct courier *courier, struct batch *batch, struct commit *commit,
                    const struct push_outcome *outcome)
{
    if (!take_rows(courier, batch))
        return;
    courier->commit = *commit;
    *commit = (struct commit){0};
    courier->is_last = true;
    courier->outcome = outcome ? *outcome : (struct push_outcome){0};
    start(courier);
}
