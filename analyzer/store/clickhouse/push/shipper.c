/* Decides whether a log is to be shipped, keeps up with it, and chooses when to commit. */
#include "analyzer/store/clickhouse/push/shipper.h"

#include <errno.h>
#include <malloc.h>

#include "analyzer/store/clickhouse/push/shipment.h"
#include "common/clock.h"

#define POLL_INTERVAL (20 * MILLISECOND)

enum {
    /* A pusher that is killed must find in the ring all that it had not committed. */
    COMMITS_PER_TURN = 4,
    /* Open rows are sent again with each commit, so many of them make commits rarer. */
    OPEN_EVENTS_PER_INTERVAL = 1000,
    MOST_INTERVALS = 30,
};

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL}, NULL);
}

struct last_commit {
    int64_t time_ns; /* 0 before the first */
    uint64_t next_block, bytes;
};

static bool is_commit_due(const struct shipment *shipment, const struct last_commit *last,
                          int64_t start_ns, bool is_idle)
{
    if (shipment->progress.next_block == last->next_block)
        return false;
    uint64_t new_bytes = shipment->log->stored_bytes - last->bytes;
    /* Nothing is read during a commit, so it is best made when the whole ring is to spare. */
    if (is_idle && (!last->time_ns || new_bytes >= shipment->log->capacity / COMMITS_PER_TURN))
        return true;
    int64_t intervals =
        (int64_t)MAX(1, MIN(shipment->open_events / OPEN_EVENTS_PER_INTERVAL, MOST_INTERVALS));
    int64_t passed = (monotonic_ns() - (last->time_ns ?: start_ns)) / intervals;
    return passed / (is_idle ? 1 : 2) >= shipment->upload->sender.target->interval_ns;
}

/* Until the log ends; or, without following, until all that it had at the start has been read. */
static enum reel_tail_state keep_up(struct shipment *shipment, struct reel_error *error)
{
    bool follows = shipment->upload->sender.target->follows;
    struct last_commit last = {.next_block = shipment->progress.next_block};
    int64_t start_ns = monotonic_ns();
    for (;;) {
        enum reel_tail_state state = shipment_read(shipment, error);
        bool is_idle = state == REEL_TAIL_IDLE;
        if (state != REEL_TAIL_READ && !is_idle)
            return state;
        if (!follows && (is_idle ? reel_tail_has_writer(shipment->tail)
                                 : shipment->log->stored_bytes > 2 * shipment->log->capacity))
            return state;
        if (is_commit_due(shipment, &last, start_ns, is_idle)) {
            if (!shipment_commit(shipment, RECORDING_RUNNING, error))
                return REEL_TAIL_FAILED;
            last = (struct last_commit){monotonic_ns(), shipment->progress.next_block,
                                        shipment->log->stored_bytes};
            malloc_trim(0); /* or catching up once would set the size for good */
        } else if (is_idle) {
            pause_briefly();
        }
    }
}

static enum reel_tail_state ship(struct shipment *shipment, bool was_cut, struct reel_error *error)
{
    struct upload *upload = shipment->upload;
    uint64_t first_block = shipment->progress.next_block;
    enum reel_tail_state state = keep_up(shipment, error);
    /* A copy of the log may be shorter than what has been committed. */
    if (state == REEL_TAIL_FAILED || !upload->commit.recording_id ||
        reel_tail_position(shipment->tail) < shipment->progress.next_block)
        return state;
    bool has_stopped = state == REEL_TAIL_ENDED || state == REEL_TAIL_REPLACED;
    if (has_stopped && was_cut && shipment->progress.next_block == first_block)
        return state;
    if (!shipment_commit(shipment,
                         shipment->log->finished ? RECORDING_FINISHED
                         : has_stopped           ? RECORDING_CUT
                                                 : RECORDING_RUNNING,
                         error))
        return REEL_TAIL_FAILED;
    table_add(&upload->shipped, reel_hash_word(upload->commit.recording_id), 1);
    upload->outcome.events += shipment->open_events;
    upload->sender.target->tell(&upload->outcome);
    return state;
}

static void shipment_deinit(struct shipment *shipment)
{
    struct upload *upload = shipment->upload;
    piece_end(shipment);
    open_blocks_deinit(&shipment->heap);
    open_blocks_deinit(&shipment->mappings);
    accounts_clear(&shipment->accounts);
    open_processes_deinit(&shipment->processes);
    raw_stacks_clear(&shipment->raw_stacks);
    commit_deinit(&shipment->earlier);
    free(shipment->marks.items);
    batch_clear(&upload->batch);
    upload->is_following = false;
}

static bool has_state(const struct commit *commit, enum recording_state state)
{
    return commit->id && strcmp(commit->state, state_names[state]) == 0;
}

/* A writer may be without its lock for a moment. Only a tail tells that from one that has gone. */
static bool may_grow(const char *path, struct reel_tail *tail, const struct push_target *target)
{
    if (reel_tail_has_writer(tail))
        return true;
    struct reel_reader *reader =
        target->follows ? reel_reader_open(path, &(struct reel_error){0}) : NULL;
    bool is_finished = reader && reel_reader_summary(reader)->finished;
    if (reader)
        reel_reader_close(reader);
    return target->follows && !is_finished;
}

static enum reel_tail_state ship_if_due(const char *path, struct reel_tail *tail,
                                        struct upload *upload, struct resolver *resolver,
                                        struct reel_error *error)
{
    const struct reel_summary *log = reel_tail_summary(tail);
    uint64_t id = recording_id_of(log->log_id);
    bool is_growing = may_grow(path, tail, upload->sender.target);
    struct commit last = commit_fetch(&upload->sender, id, true, &upload->texts);
    enum reel_tail_state state = REEL_TAIL_ENDED;
    if (last.id ? !has_state(&last, RECORDING_FINISHED) : is_growing) {
        struct shipment shipment = {
            path,
            upload,
            tail,
            log,
            .earlier = commit_fetch(&upload->sender, id, false, &upload->texts),
            .progress = {.waits_until_ns = -1, .latest_heap_ns = -1, .latest_ns = -1},
            .raw_stacks = {.resolver = resolver, .summary = log},
            .heap_known_to_ns = -1,
        };
        open_blocks_init(&shipment.heap, &builtins[BUILTIN_PEAK].kind, &shipment.accounts);
        open_blocks_init(&shipment.mappings, &builtins[BUILTIN_MAPPED_PEAK].kind,
                         &shipment.accounts);
        commit_deinit(&upload->commit);
        nesting_deinit(&upload->nesting);
        upload->is_following = true;
        upload->outcome = (struct push_outcome){path, PUSH_SENT, 0};
        if (last.id)
            shipment_resume(&shipment, &last);
        if (store_check(upload_store(upload), NULL))
            state = ship(&shipment, has_state(&last, RECORDING_CUT), error);
        shipment_deinit(&shipment);
    }
    commit_deinit(&last);
    return store_check(upload_store(upload), error) ? state : REEL_TAIL_FAILED;
}

static struct reel_tail *await_log(const char *path, const struct push_target *target,
                                   struct reel_error *error)
{
    for (bool has_told = false;; has_told = true) {
        struct reel_tail *tail = reel_tail_open(path, error);
        if (tail || !target->follows || error->code != ENOENT)
            return tail;
        if (!has_told)
            target->tell(&(struct push_outcome){path, PUSH_WAITING, 0});
        pause_briefly();
    }
}

bool ship_log(const char *path, struct upload *upload, struct resolver *resolver,
              struct reel_error *error)
{
    const struct push_target *target = upload->sender.target;
    for (;;) {
        struct reel_tail *tail = await_log(path, target, error);
        if (!tail) /* a reader may make more of a damaged header than a tail does */
            return !target->follows;
        enum reel_tail_state state = ship_if_due(path, tail, upload, resolver, error);
        reel_tail_close(tail);
        if (state != REEL_TAIL_REPLACED || !target->follows)
            return state != REEL_TAIL_FAILED;
        target->warn("%s was replaced; following the new log from its start", path);
    }
}
