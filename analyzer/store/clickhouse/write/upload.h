/* The recording that is being sent, and the steps that the store of upload_store.h and a follower
 * share. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_UPLOAD_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_UPLOAD_H

#include "analyzer/store/clickhouse/write/courier.h"
#include "analyzer/store/clickhouse/write/definitions.h"
#include "analyzer/store/clickhouse/write/nesting.h"
#include "analyzer/store/clickhouse/write/stacks.h"

struct upload {
    struct sender sender;
    struct courier *courier;
    const struct recording_names *names;
    /* Then a writer's recording is only a piece of `commit`, which the caller begins and sends. */
    bool is_following;

    struct commit commit;
    struct batch batch;
    struct nesting nesting;
    struct stack_ids stacks;
    struct definitions definitions;
    struct tally totals; /* a key's `label_set` is the kind's id, and its `activity` idleness */
    struct interner texts;
    struct push_outcome outcome;
    struct module_weights modules;
    struct reel_table shipped; /* the recordings that were followed, by id */
    struct reel_table alike;   /* the identities that were made from likeness */
};

static inline struct store *upload_store(struct upload *upload)
{
    return &upload->sender.client.store;
}

static inline struct upload *upload_of(struct store *store)
{
    return (struct upload *)store;
}

/* The id in the database of one of the current recording's processes or stretches; 0 stays 0. */
static inline uint64_t upload_id(const struct upload *upload, int64_t id)
{
    return id ? upload->commit.recording_id / 2 + (uint64_t)id : 0;
}

uint64_t recording_id_of(uint64_t identity);

/* Makes `commit` an empty one of this recording. It takes over from the one that the server has,
 * which may be zeroed. */
void upload_begin(struct upload *upload, const struct recording *recording,
                  const struct commit *earlier);

/* Lacks only the number of its context. */
struct batch_event upload_convert_event(struct upload *upload, const struct event_row *event);
void upload_put_event(struct upload *upload, const struct batch_event *event, int64_t last_ns);

/* Sends the batch. A follower waits for that, and has it listed in `commit`. */
void upload_flush(struct upload *upload);
void upload_flush_if_full(struct upload *upload);

/* Brings the modules, the rules and the depth of spans in `commit` up to date. */
void upload_prepare_commit(struct upload *upload);

#endif
