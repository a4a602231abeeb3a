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
        .processor = keep(upload, recording->processor),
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
    if (!upload->is_following) {
        courier_send(upload->courier, &upload->batch, &upload->commit);
        return;
    }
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
    uint32_t depth = nesting_settle(&upload->nesting);
    commit->span_depth = MAX(depth, commit->span_depth);
    for (size_t i = 0; i < resolver_module_count(resolver); i++)
        add_module(upload, resolver_module(resolver, i));
    free(commit->library_rules.items);
    commit->library_rules = resolver_library_rules(resolver);
}
