#include "analyzer/store/clickhouse/write/commit.h"

#include <inttypes.h>

enum {
    LONGEST_ID_STEP = 1 << 24 /* random, as two pushers may both go on from one commit */
};

void batch_runs_add(batch_runs *runs, uint64_t batch_id)
{
    struct batch_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    if (last && last->first + last->count == batch_id)
        last->count++;
    else
        array_push(runs, (struct batch_run){batch_id, 1});
}

void code_batch_runs(struct codec *codec, batch_runs *runs)
{
    code_column(codec, runs, code_number, first);
    code_column(codec, runs, code_number, count);
}

static void code_kinds(struct codec *codec, struct commit *commit)
{
    code_column(codec, &commit->kinds, code_text, name);
    code_column(codec, &commit->kinds, code_text, unit);
    code_column(codec, &commit->kinds, code_text, sampling);
    code_column(codec, &commit->kinds, code_text, shape);
    code_column(codec, &commit->kinds, code_number, period);
    code_column(codec, &commit->kinds, code_number, sum.samples);
    code_column(codec, &commit->kinds, code_number, sum.count);
    code_column(codec, &commit->kinds, code_number, sum.value);
}

static void code_quality(struct codec *codec, struct commit *commit)
{
    code_column(codec, &commit->losses, code_text, reason);
    code_column(codec, &commit->losses, code_number, count);
    code_column(codec, &commit->losses, code_text, meaning);
    code_column(codec, &commit->losses, code_number, from_ns);
    code_column(codec, &commit->losses, code_number, to_ns);
    code_column(codec, &commit->accounts, code_text, kind);
    code_column(codec, &commit->accounts, code_number, recorded);
    code_column(codec, &commit->accounts, code_number, expected);
}

static void code_modules(struct codec *codec, struct commit *commit)
{
    code_column(codec, &commit->modules, code_number, id);
    code_column(codec, &commit->modules, code_text, name);
    code_column(codec, &commit->modules, code_text, path);
    code_column(codec, &commit->modules, code_text, build_id);
    code_column(codec, &commit->modules, code_text, debug_info);
    code_column(codec, &commit->modules, code_flag, is_main);
    code_column(codec, &commit->modules, code_text, problem);
    code_column(codec, &commit->library_rules, code_text, place);
    code_column(codec, &commit->library_rules, code_text, text);
}

void code_commit(struct codec *codec, struct commit *commit)
{
    code_number(codec, &commit->recording_id);
    code_number(codec, &commit->day);
    code_number(codec, &commit->id);
    code_batch_runs(codec, &commit->batches);
    code_flag(codec, &commit->is_followed);
    code_number(codec, &commit->pushed_unix_ns);
    code_text(codec, &commit->source);
    code_text(codec, &commit->format);
    code_text(codec, &commit->host);
    code_text(codec, &commit->processor);
    code_text(codec, &commit->command);
    code_number(codec, &commit->start_unix_ns);
    code_number(codec, &commit->duration_ns);
    code_number(codec, &commit->complete_from_ns);
    code_number(codec, &commit->capacity);
    code_number(codec, &commit->stored_bytes);
    code_text(codec, &commit->state);
    code_number(codec, &commit->peak_ns);
    code_number(codec, &commit->mapped_peak_ns);
    code_number(codec, &commit->span_depth);
    code_flag(codec, &commit->has_usage);
    code_flag(codec, &commit->has_titles);
    code_column(codec, &commit->tags, code_text, key);
    code_column(codec, &commit->tags, code_text, value);
    code_kinds(codec, commit);
    code_column(codec, &commit->phases, code_text, name);
    code_column(codec, &commit->phases, code_number, start_ns);
    code_column(codec, &commit->phases, code_number, end_ns);
    code_quality(codec, commit);
    code_modules(codec, commit);
}

struct commit commit_copy(struct commit *commit, struct interner *texts)
{
    row_buffer row = {0};
    struct commit copy = {0};
    code_commit(&(struct codec){.out = &row}, commit);
    code_commit(&(struct codec){NULL, cursor_over(row.items, row.count), texts}, &copy);
    free(row.items);
    return copy;
}

void commit_deinit(struct commit *commit)
{
    free(commit->batches.items);
    free(commit->tags.items);
    free(commit->kinds.items);
    free(commit->phases.items);
    free(commit->losses.items);
    free(commit->accounts.items);
    free(commit->modules.items);
    free(commit->library_rules.items);
    *commit = (struct commit){0};
}

struct committed_kind *commit_kind(struct commit *commit, const struct committed_kind *kind)
{
    for (size_t i = 0; i < commit->kinds.count; i++)
        if (strcmp(commit->kinds.items[i].name, kind->name) == 0)
            return &commit->kinds.items[i];
    array_push(&commit->kinds, *kind);
    return &commit->kinds.items[commit->kinds.count - 1];
}

struct committed_loss *commit_loss(struct commit *commit, const char *reason)
{
    for (size_t i = 0; i < commit->losses.count; i++)
        if (strcmp(commit->losses.items[i].reason, reason) == 0)
            return &commit->losses.items[i];
    array_push(&commit->losses, (struct committed_loss){.reason = reason});
    return &commit->losses.items[commit->losses.count - 1];
}

bool commit_set_tag(struct commit *commit, struct reel_label tag)
{
    size_t at = 0;
    while (at < commit->tags.count && strcmp(commit->tags.items[at].key, tag.key) < 0)
        at++;
    if (at == commit->tags.count || strcmp(commit->tags.items[at].key, tag.key) != 0) {
        array_push(&commit->tags, tag);
        struct reel_label *place = &commit->tags.items[at];
        memmove(place + 1, place, (commit->tags.count - 1 - at) * sizeof tag);
    } else if (strcmp(commit->tags.items[at].value, tag.value) == 0) {
        return false;
    }
    commit->tags.items[at] = tag;
    return true;
}

static int finality(const struct commit *commit)
{
    if (strcmp(commit->state, state_names[RECORDING_FINISHED]) == 0)
        return 2;
    return strcmp(commit->state, state_names[RECORDING_CUT]) == 0 ? 1 : 0;
}

bool commit_outranks(const struct commit *commit, const struct commit *other)
{
    return (REEL_COMPARE(commit->duration_ns, other->duration_ns)
                ?: REEL_COMPARE(finality(commit), finality(other))
                ?: REEL_COMPARE(other->complete_from_ns, commit->complete_from_ns)
                ?: REEL_COMPARE(other->is_followed, commit->is_followed)) > 0;
}

static void read_row(struct sender *sender, const char *text, struct commit *commit,
                     struct interner *texts)
{
    struct response *response = response_open(&sender->client, &(struct statement){.text = text});
    while (response_wait(response))
        continue;
    struct codec codec = {NULL, response_bytes(response), texts};
    if (cursor_left(&codec.in))
        code_commit(&codec, commit);
    if (codec.in.failed || cursor_left(&codec.in) || !commit->id)
        response_reject(response);
    response_close(response);
}

struct commit commit_fetch(struct sender *sender, uint64_t recording_id, bool only_followed,
                           struct interner *texts)
{
    struct commit commit = {0};
    do {
        commit_deinit(&commit);
        int64_t id = rows_first_int(rows_query(
            &sender->client, "i",
            "commit_id from recording%s where recording_id = %" PRIu64 " and followed >= %d"
            " order by duration_ns desc, state = 'finished' desc, state != 'running' desc,"
            " complete_from_ns, followed, commit_id desc limit 1",
            sender->all, recording_id, only_followed));
        char *text = must_format("select * from recording%s where recording_id = %" PRIu64
                                 " and commit_id = %" PRId64 " limit 1 format RowBinary",
                                 sender->all, recording_id, id);
        if (id)
            read_row(sender, text, &commit, texts);
        free(text);
    } while (sender_retries(sender));
    if (sender->client.store.failed)
        commit_deinit(&commit);
    return commit;
}

void commit_send(struct sender *sender, struct commit *commit)
{
    row_buffer row = {0};
    do {
        commit->id = commit->id ? commit->id + 1 + random_id() % LONGEST_ID_STEP : random_id();
        row.count = 0;
        code_commit(&(struct codec){.out = &row}, commit);
        sender_insert(sender, "recording", "RowBinary", &row);
    } while (sender_retries(sender));
    free(row.items);
}
