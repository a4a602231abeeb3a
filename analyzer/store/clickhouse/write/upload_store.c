#include "analyzer/store/clickhouse/write/upload_store.h"

#include <errno.h>

#include "analyzer/store/clickhouse/write/creation.h"
#include "analyzer/store/clickhouse/write/upload_rows.h"
#include "common/text/quantity.h"

/* `values` are those of ROW_RECORDING. */
static struct recording read_recording(const struct sql_value *values)
{
    struct recording recording = {
        .source = value_text(values[1]),
        .format = value_text(values[2]),
        .host = value_text(values[3]),
        .command = value_text(values[4]),
        .start_unix_ns = values[5].integer,
        .duration_ns = values[6].integer,
        .complete_from_ns = values[7].integer,
        .capacity = values[9].integer,
        .stored_bytes = values[10].integer,
        .identity = (uint64_t)values[12].integer,
        .processor = value_text(values[13]),
    };
    for (enum recording_state state = 0; state < REEL_COUNT_OF(state_names); state++)
        if (strcmp(state_names[state], value_text(values[8])) == 0)
            recording.state = state;
    return recording;
}

/* For a recording that no log's id tells from all others: an import, or one in a database of an
 * earlier release. Those of one push that are wholly alike add up, as they do in `analyze`. */
static uint64_t identity_by_likeness(struct upload *upload, uint64_t identity, uint64_t likeness)
{
    uint64_t words[] = {identity, likeness, 0}, hash;
    while (reel_table_find(&upload->alike, hash = content_id(words, sizeof words)))
        words[2]++;
    table_add(&upload->alike, hash, 1);
    return hash;
}

static bool was_shipped(const struct upload *upload)
{
    return reel_table_find(&upload->shipped, reel_hash_word(upload->commit.recording_id));
}

/* What a follower has sent may begin before what the ring has now. */
static bool takes_the_place(const struct upload *upload, const struct commit *earlier)
{
    const struct commit *commit = &upload->commit;
    if (earlier->is_followed && earlier->complete_from_ns < commit->complete_from_ns)
        return false;
    if (was_shipped(upload) && strcmp(commit->state, state_names[RECORDING_RUNNING]) == 0)
        return false;
    return upload->sender.target->replaces ? !commit_outranks(earlier, commit)
                                           : commit_outranks(commit, earlier);
}

/* Two copies of a ring that were made at different times cannot be joined. */
static void warn_of_lost_time(const struct upload *upload, const struct commit *kept,
                              const struct commit *dropped)
{
    struct window lost = {dropped->complete_from_ns,
                          MIN(kept->complete_from_ns, dropped->duration_ns)};
    if (dropped->duration_ns > kept->duration_ns)
        lost = (struct window){MAX(kept->duration_ns, dropped->complete_from_ns),
                               dropped->duration_ns};
    if (lost.from_ns < lost.to_ns && !was_shipped(upload))
        upload->sender.target->warn(
            "%s and its recording on the server cover different times, and only one "
            "counts; the time from %s to %s is left out",
            upload->commit.source, time_text(lost.from_ns), time_text(lost.to_ns));
}

static void begin_recording(struct upload *upload, const struct sql_value *values)
{
    struct store *store = upload_store(upload);
    struct recording recording = read_recording(values);
    bool is_log = values[7].type != SQL_NULL, lacks_id = is_log && !recording.identity;
    if (!is_log || lacks_id)
        recording.identity =
            identity_by_likeness(upload, recording.identity, (uint64_t)values[14].integer);
    if (lacks_id)
        upload->sender.target->warn(
            "the database that has %s is of an earlier release, which kept no ids; "
            "if that log is pushed too, it counts twice",
            recording.source);
    struct commit earlier =
        commit_fetch(&upload->sender, recording_id_of(recording.identity), false, &upload->texts);
    upload_begin(upload, &recording, &earlier);
    upload->outcome = (struct push_outcome){upload->commit.source, PUSH_SENT, 0};
    store->has_recording = earlier.id && !takes_the_place(upload, &earlier);
    if (store->has_recording && upload->sender.target->replaces)
        store_fail(store, ERANGE, "%s cannot replace its recording in %s, which covers more time",
                   recording.source, store->name);
    else if (earlier.id)
        warn_of_lost_time(upload, store->has_recording ? &earlier : &upload->commit,
                          store->has_recording ? &upload->commit : &earlier);
    if (!store->has_recording) {
        commit_deinit(&earlier);
        return;
    }
    upload->outcome.type = strcmp(earlier.host, upload->commit.host) ? PUSH_RENAMED : PUSH_PRESENT;
    earlier.host = upload->commit.host;
    commit_deinit(&upload->commit);
    upload->commit = earlier;
}

static void add_tag(struct upload *upload, const struct sql_value *values)
{
    struct reel_label tag = {intern_string(&upload->texts, value_text(values[1])),
                             intern_string(&upload->texts, value_text(values[2]))};
    if (commit_set_tag(&upload->commit, tag) && upload->outcome.type == PUSH_PRESENT)
        upload->outcome.type = PUSH_RENAMED;
}

static void add_row(struct store *store, enum row_type type, const struct sql_value *values,
                    size_t count)
{
    (void)count;
    struct upload *upload = upload_of(store);
    if (type == ROW_RECORDING) {
        if (!upload->is_following)
            begin_recording(upload, values);
    } else if (type == ROW_TAG) {
        add_tag(upload, values);
    } else if (!definitions_add(&upload->definitions, type, values, upload->commit.recording_id / 2,
                                &upload->texts) &&
               !store->has_recording) {
        translate_row(upload, type, values);
        upload_flush_if_full(upload);
    }
}

static void add_event(struct store *store, const struct event_row *event, int64_t last_ns)
{
    struct upload *upload = upload_of(store);
    if (store->has_recording)
        return;
    struct defined_context *context = &upload->definitions.contexts.items[event->context];
    if (context->generation != upload->batch.generation + 1) {
        context->generation = upload->batch.generation + 1;
        context->number = batch_context(&upload->batch, &context->columns);
    }
    struct batch_event row = upload_convert_event(upload, event);
    row.context = context->number;
    upload_put_event(upload, &row, last_ns);
}

static void add_total(struct store *store, uint32_t kind_id, struct tally_key key,
                      const struct amount *amount)
{
    struct upload *upload = upload_of(store);
    bool is_idle = key.activity && upload->definitions.idle_activities.items[key.activity];
    if (!store->has_recording)
        tally_add(&upload->totals, (struct tally_key){key.stack, kind_id, .activity = is_idle},
                  amount);
}

/* The courier has the server sum the blocks, so the writer gets to see none. */
static void add_peak(struct store *store, const struct kind *block_kind, int64_t time_ns,
                     block_visitor *visit, void *argument)
{
    (void)visit, (void)argument;
    struct commit *commit = &upload_of(store)->commit;
    if (!store->has_recording)
        *(block_kind->sampling == REEL_SAMPLING_HEAP ? &commit->peak_ns : &commit->mapped_peak_ns) =
            time_ns;
}

/* A recording's kinds come before its contexts, and earlier recordings are left to the reader. */
static void rename_kind(struct store *store, const char *from, const char *to)
{
    struct upload *upload = upload_of(store);
    for (size_t i = 0; i < upload->definitions.kinds.count; i++)
        if (strcmp(upload->definitions.kinds.items[i].name, from) == 0)
            upload->definitions.kinds.items[i].name = intern_string(&upload->texts, to);
}

static void put_totals(struct upload *upload)
{
    const struct resolver *resolver = upload->stacks.locations.resolver;
    double *samples = must_alloc(resolver_stack_count(resolver) + 1, sizeof *samples);
    for (size_t i = 0; i < upload->totals.rows.count; i++) {
        const struct tally_row *row = &upload->totals.rows.items[i];
        struct known_stack *stack = stack_ids_use(&upload->stacks, row->key.stack);
        stack->is_in_totals = true;
        samples[row->key.stack] += (double)row->amount.samples;
        batch_add_total(&upload->batch, upload->definitions.kinds.items[row->key.label_set].name,
                        row->key.activity, stack->id, &row->amount);
        upload_flush_if_full(upload);
    }
    for (size_t i = 0; i < upload->stacks.used.count; i++) {
        const struct known_stack *stack = &upload->stacks.known.items[upload->stacks.used.items[i]];
        if (!stack->is_in_totals)
            batch_add_total(&upload->batch, "", false, stack->id, &(struct amount){0});
    }
    resolver_weigh_modules(resolver, samples + 1, &upload->modules);
    free(samples);
    tally_deinit(&upload->totals);
}

static void end_recording(struct store *store)
{
    struct upload *upload = upload_of(store);
    bool is_told = !was_shipped(upload);
    if (store->has_recording) {
        store->has_recording = false;
        courier_wait(upload->courier);
        if (upload->outcome.type == PUSH_RENAMED)
            commit_send(&upload->sender, &upload->commit);
        if (is_told && !store->failed)
            upload->sender.target->tell(&upload->outcome);
        return;
    }
    put_totals(upload);
    send_stacks(&upload->stacks, &upload->sender);
    if (upload->is_following)
        return;
    upload_prepare_commit(upload);
    courier_commit(upload->courier, &upload->batch, &upload->commit,
                   is_told ? &upload->outcome : NULL);
}

static void finish(struct store *store, const struct resolver *resolver)
{
    (void)resolver;
    definitions_clear(&upload_of(store)->definitions);
}

static const struct store_type upload_type = {
    .sums_by_stack = true,
    .add_row = add_row,
    .add_event = add_event,
    .add_total = add_total,
    .add_peak = add_peak,
    .rename_kind = rename_kind,
    .end_recording = end_recording,
    .finish = finish,
};

struct upload *upload_create(const struct push_target *target, const struct recording_names *names,
                             const struct resolver *resolver)
{
    struct upload *upload = must_alloc(1, sizeof *upload);
    *upload = (struct upload){.sender = {.target = target, .all = ""},
                              .names = names,
                              .stacks.locations.resolver = resolver};
    client_init(&upload->sender.client, &upload_type, target->address);
    prepare_tables(&upload->sender);
    upload->courier = courier_create(&upload->sender);
    return upload;
}

void upload_destroy(struct upload *upload)
{
    courier_destroy(upload->courier);
    sender_deinit(&upload->sender);
    commit_deinit(&upload->commit);
    batch_deinit(&upload->batch);
    nesting_deinit(&upload->nesting);
    stack_ids_deinit(&upload->stacks);
    definitions_clear(&upload->definitions);
    tally_deinit(&upload->totals);
    interner_deinit(&upload->texts);
    reel_table_deinit(&upload->shipped);
    reel_table_deinit(&upload->alike);
    free(upload->modules.modules.items);
    free(upload);
}
