/* The steps of sending a recording, which the store in upload.c and a follower share. */
#include <errno.h>
#include <inttypes.h>

#include "analyzer/store/clickhouse/quote.h"
#include "analyzer/store/clickhouse/write/upload.h"
#include "common/clock.h"

/* A server takes large batches faster, but a follower is to stay small. */
enum {
    BATCH_EVENTS = 1 << 19,
    FOLLOWED_BATCH_EVENTS = 1 << 15,
    LAST_DAY = 49000, /* that a Date can hold */
};

#define DAY (86400 * SECOND)

uint64_t recording_id_of(uint64_t identity)
{
    return content_id(&identity, sizeof identity);
}

static const char *keep(struct upload *upload, const char *text)
{
    return intern_string(&upload->texts, text ?: "");
}

void upload_begin(struct upload *upload, const struct recording *recording,
                  const struct commit *earlier)
{
    int64_t pushed_ns = earlier->id ? earlier->pushed_unix_ns : clock_ns(CLOCK_REALTIME);
    int64_t start_ns = recording->start_unix_ns;
    bool is_dated = start_ns >= DAY && start_ns / DAY <= LAST_DAY;
    commit_deinit(&upload->commit);
    nesting_deinit(&upload->nesting);
    upload->commit = (struct commit){
        .recording_id = recording_id_of(recording->identity),
        .id = earlier->id,
        .day = (uint16_t)((is_dated ? start_ns : pushed_ns) / DAY),
        .is_followed = upload->is_following,
        .pushed_unix_ns = pushed_ns,
        .source = keep(upload, recording->source),
        .format = keep(upload, recording->format),
        .host = earlier->id && !upload->names->host ? earlier->host : keep(upload, recording->host),
        .command = keep(upload, recording->command),
        .state = state_names[recording->state],
        .start_unix_ns = start_ns,
        .duration_ns = recording->duration_ns,
        .complete_from_ns = recording->complete_from_ns,
        .capacity = recording->capacity,
        .stored_bytes = recording->stored_bytes,
        .peak_ns = NO_TIME,
        .mapped_peak_ns = NO_TIME,
    };
    for (size_t i = 0; i < earlier->tags.count; i++)
        commit_set_tag(&upload->commit, earlier->tags.items[i]);
}

struct batch_event upload_convert_event(struct upload *upload, const struct event_row *event)
{
    if (event->stretch && upload->is_following)
        id_set_add(&upload->nesting.referred, event->stretch);
    return (struct batch_event){
        .stack_id = stack_ids_use(&upload->stacks, event->stack)->id,
        .stretch_id = upload_id(upload, event->stretch),
        .time_ns = event->time_ns,
        .raw_value = event->raw_value,
        .end_ns = event->end_ns == NO_TIME ? FOREVER : event->end_ns,
        .process_end_ns = upload->definitions.contexts.items[event->context].process_end_ns,
        .value = event->value,
        .samples = event->samples,
        .count = event->count,
    };
}

void upload_flush(struct upload *upload)
{
    uint64_t id = batch_send(&upload->batch, &upload->sender, &upload->commit);
    if (id)
        batch_runs_add(&upload->commit.batches, id);
}

static size_t most_events(const struct upload *upload)
{
    return upload->is_following ? FOLLOWED_BATCH_EVENTS : BATCH_EVENTS;
}

void upload_flush_if_full(struct upload *upload)
{
    if (batch_bytes(&upload->batch) >= 2 * most_events(upload) * sizeof(struct batch_event))
        upload_flush(upload);
}

void upload_put_event(struct upload *upload, const struct batch_event *event, int64_t last_ns)
{
    batch_add_event(&upload->batch, event, last_ns);
    upload->outcome.events++;
    if (upload->batch.events.count >= most_events(upload))
        upload_flush(upload);
}

void upload_put_total(struct upload *upload, const char *kind, bool is_idle, uint64_t stack_id,
                      const struct amount *amount)
{
    row_buffer *row = batch_add_row(&upload->batch, TABLE_TOTAL);
    row_put_text(row, kind);
    row_put_fixed(row, is_idle, 1);
    row_put_fixed(row, stack_id, 8);
    row_put_fixed(row, (uint64_t)amount->samples, 8);
    row_put_real(row, amount->count);
    row_put_fixed(row, (uint64_t)amount->value, 8);
    row_put_real(row, amount->squares);
}

static void add_module(struct upload *upload, const struct module *module)
{
    struct commit *commit = &upload->commit;
    uint64_t id = module_content_id(module);
    size_t at = 0;
    while (at < commit->modules.count && commit->modules.items[at].id != id)
        at++;
    array_item(&commit->modules, at) = (struct committed_module){
        id,
        keep(upload, basename(module->path)),
        keep(upload, module->path),
        keep(upload, module->build_id),
        debug_info_name(module->debug_info),
        keep(upload, module->problem),
        module->is_main,
    };
}

void upload_prepare_commit(struct upload *upload)
{
    const struct resolver *resolver = upload->stacks.locations.resolver;
    struct commit *commit = &upload->commit;
    upload_flush(upload);
    uint32_t depth = nesting_settle(&upload->nesting);
    commit->span_depth = MAX(depth, commit->span_depth);
    for (size_t i = 0; i < resolver_module_count(resolver); i++)
        add_module(upload, resolver_module(resolver, i));
    free(commit->library_rules.items);
    commit->library_rules = resolver_library_rules(resolver);
}

/* A condition on batch_id. From malloc. */
static char *condition_of(const batch_runs *batches)
{
    struct text_stream text;
    fputs("(0", text_stream_open(&text));
    for (size_t i = 0; i < batches->count; i++)
        fprintf(text.stream, " or batch_id between %" PRIu64 " and %" PRIu64,
                batches->items[i].first, batches->items[i].first + batches->items[i].count - 1);
    putc(')', text.stream);
    return text_stream_close(&text);
}

struct live_sum {
    uint64_t stack_id;
    struct amount amount;
};

struct amount upload_sum_live(struct upload *upload, const batch_runs *batches,
                              const struct committed_kind *kind, int64_t time_ns)
{
    struct sender *sender = &upload->sender;
    char *condition = condition_of(batches);
    char *database = quote_identifier(sender->client.address.database);
    REEL_ARRAY(struct live_sum) sums = {0};
    do {
        sums.count = 0;
        struct rows *row = rows_query(
            &sender->client, "iifif",
            "stack_id, sum(samples), sum(count), sum(value), sum(toFloat64(value) * value)"
            " from event%s where context_id in (select context_id from %s.context where %s"
            " and sampling = '%s' and last_ns >= %" PRId64 ") and time_ns <= %" PRId64
            " and least(end_ns, process_end_ns) > %" PRId64 " group by stack_id",
            sender->all, database, condition, kind->sampling, time_ns, time_ns, time_ns);
        while (rows_next(row))
            array_push(&sums, (struct live_sum){(uint64_t)rows_int(row, 0),
                                                {rows_int(row, 1), rows_real(row, 2),
                                                 rows_int(row, 3), rows_real(row, 4)}});
    } while (sender_retries(sender));
    struct amount all = {0};
    for (size_t i = 0; i < sums.count; i++) {
        upload_put_total(upload, kind->name, false, sums.items[i].stack_id, &sums.items[i].amount);
        amount_add(&all, &sums.items[i].amount);
    }
    free(sums.items);
    free(database);
    free(condition);
    return all;
}

void upload_fetch_checkpoint(struct upload *upload, const struct commit *commit, row_buffer *state)
{
    struct sender *sender = &upload->sender;
    char *condition = condition_of(&commit->batches);
    do {
        state->count = 0;
        struct rows *row = rows_query(&sender->client, "s", "state from checkpoint%s where %s",
                                      sender->all, condition);
        while (rows_next(row)) {
            struct cursor bytes = rows_bytes(row, 0);
            array_reserve(state, cursor_left(&bytes));
            memcpy(state->items, bytes.at, state->count = cursor_left(&bytes));
        }
    } while (sender_retries(sender));
    free(condition);
}
