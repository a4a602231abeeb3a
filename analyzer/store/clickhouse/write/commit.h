/* A row of the table `recording`: a recording's summary, and the batches that have the rest. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_COMMIT_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_COMMIT_H

#include "analyzer/store/clickhouse/write/codec.h"
#include "analyzer/store/clickhouse/write/sender.h"

struct batch_run {
    uint64_t first;
    uint32_t count;
};

typedef REEL_ARRAY(struct batch_run) batch_runs;

void batch_runs_add(batch_runs *runs, uint64_t batch_id);
void code_batch_runs(struct codec *codec, batch_runs *runs);

struct committed_kind {
    const char *name, *unit, *sampling, *shape;
    int64_t period;
    struct amount sum;
};

struct committed_loss {
    const char *reason, *meaning;
    int64_t count, from_ns, to_ns;
};

struct committed_module {
    uint64_t id;
    const char *name, *path, *build_id, *debug_info, *problem;
    bool is_main;
};

/* It owns its arrays, and none of its texts. */
struct commit {
    uint64_t recording_id, id;
    uint16_t day;
    batch_runs batches;
    bool is_followed;
    int64_t pushed_unix_ns;
    const char *source, *format, *host, *processor, *command, *state;
    int64_t start_unix_ns, duration_ns, complete_from_ns, capacity, stored_bytes;
    int64_t peak_ns, mapped_peak_ns;
    uint32_t span_depth;
    bool has_usage, has_titles;
    REEL_ARRAY(struct reel_label) tags; /* by key */
    REEL_ARRAY(struct committed_kind) kinds;
    REEL_ARRAY(struct recorded_phase) phases;
    REEL_ARRAY(struct committed_loss) losses;
    REEL_ARRAY(struct coverage) accounts;
    REEL_ARRAY(struct committed_module) modules;
    stored_rules library_rules;
};

/* It reads only into a zeroed one. */
void code_commit(struct codec *codec, struct commit *commit);
struct commit commit_copy(struct commit *commit, struct interner *texts);
void commit_deinit(struct commit *commit); /* leaves it zeroed */

/* Each adds one unless it is there, and returns it. */
struct committed_kind *commit_kind(struct commit *commit, const struct committed_kind *kind);
struct committed_loss *commit_loss(struct commit *commit, const char *reason);

/* Returns whether that is a change. */
bool commit_set_tag(struct commit *commit, struct reel_label tag);

/* Whether readers would take the first. See last_commit in schema/clickhouse/commits.sql. */
bool commit_outranks(const struct commit *commit, const struct commit *other);

/* The commit that readers take, or the best of those that were followed. Zeroed if there is none.
 */
struct commit commit_fetch(struct sender *sender, uint64_t recording_id, bool only_followed,
                           struct interner *texts);

/* Each try gives it a higher id, so that an earlier one that lands after all does not count. */
void commit_send(struct sender *sender, struct commit *commit);

#endif
