/* As with a log, the caller's thread reads the events and a second one sums and stores them. A
 * database has its totals only for all recordings together, so they are summed again. */
#include "analyzer/input/replay.h"

#include <errno.h>
#include <math.h>

#include "analyzer/input/worker.h"
#include "analyzer/profile/live.h"
#include "common/memory.h"
#include "common/text/progress.h"

enum {
    BATCH_EVENTS = 2048,
    LOOKAHEAD = 16, /* events between a prefetch and its use */
};

#define NO_KIND UINT32_MAX

struct batch {
    size_t count;
    struct event_row events[BATCH_EVENTS];
};

struct replayed_kind {
    const struct kind_total *stored;
    uint32_t id;
    double samples;
};

struct replayed_context {
    uint32_t id;
    struct total_key key;
    struct replayed_kind *kind;
    bool is_carried;
    int64_t process_end_ns;
};

struct replay {
    const struct profile *profile;
    const struct recording *recording;
    const uint32_t *stack_ids;
    struct store_writer *writer;
    struct replayed_kind *kinds; /* indexed as the recording's */
    uint32_t builtin_ids[BUILTIN_COUNT];
    REEL_ARRAY(uint32_t) process_ids;
    REEL_ARRAY(struct replayed_context) contexts;
    struct sweep mappings; /* a database has only the time of the heap's peak */
    struct worker *worker; /* NULL unless events are under way */
    struct batch *batch;
    char *activity;
};

static void add_process(void *argument, const struct reel_process *process)
{
    struct replay *replay = argument;
    array_push(&replay->process_ids, store_process(replay->writer, process));
}

static void add_title(void *argument, const struct reel_process *process, const char *text,
                      struct window window)
{
    struct replay *replay = argument;
    store_title(replay->writer, replay->process_ids.items[process->serial], text, window);
}

static void add_usage(void *argument, const struct reel_usage *usage)
{
    struct replay *replay = argument;
    store_usage(replay->writer, replay->process_ids.items[usage->process->serial], usage);
}

static void add_context(void *argument, const struct dumped_context *dumped)
{
    struct replay *replay = argument;
    const struct label_set *labels = &replay->profile->label_sets.items[dumped->label_set];
    const struct activity *activity = &replay->profile->activities.items[dumped->activity];
    const struct reel_process *process = dumped->thread ? dumped->thread->process : NULL;
    struct context context = {
        .key = {replay->kinds[dumped->kind].id,
                store_labels(replay->writer, labels->labels, labels->count),
                dumped->activity ? store_activity(replay->writer, activity) : 0},
        .process = process ? replay->process_ids.items[process->serial] : 0,
        .thread = dumped->thread,
        .phase = dumped->phase,
        .flags = dumped->flags,
    };
    array_push(
        &replay->contexts,
        (struct replayed_context){store_context(replay->writer, &context), context.key,
                                  &replay->kinds[dumped->kind], dumped->flags & REEL_EVENT_CARRIED,
                                  process && process->end_ns >= 0 ? process->end_ns : FOREVER});
}

static void store_block(struct replay *replay, const struct replayed_context *context,
                        const struct event_row *block)
{
    bool is_mapping = context->kind->stored->kind.sampling == REEL_SAMPLING_MAPPING;
    uint32_t level = replay->builtin_ids[is_mapping ? BUILTIN_MAPPED : BUILTIN_INUSE];
    store_event(replay->writer, block, block_life(block, FOREVER).to_ns);
    if (block->end_ns == NO_TIME && level != NO_KIND)
        store_total(replay->writer, (struct total_key){level, context->key.label_set, 0}, block);
    if (!is_mapping)
        return;
    struct window life = block_life(block, context->process_end_ns);
    sweep_add(&replay->mappings, life.from_ns, block->value);
    if (life.to_ns != FOREVER)
        sweep_add(&replay->mappings, life.to_ns, -block->value);
}

static void store_one(struct replay *replay, struct event_row *event)
{
    const struct replayed_context *context = &replay->contexts.items[event->context];
    const struct kind *kind = &context->kind->stored->kind;
    bool is_log = replay->recording->is_log;
    event->context = context->id;
    if (event->stretch)
        event->stretch = span_writer_refer(store_spans(replay->writer), (uint64_t)event->stretch);
    if (is_log && kind_has_blocks(kind) && event->raw_value >= 0 && event->value >= 0)
        store_block(replay, context, event);
    else if (is_log && kind->shape == KIND_DURATION)
        store_event(replay->writer, event,
                    saturating_add(event->time_ns, MAX(event->raw_value, 0)));
    else
        store_event(replay->writer, event, event->time_ns);
    if (context->is_carried || (is_log && kind_is_level(kind)))
        return;
    store_total(replay->writer, context->key, event);
    context->kind->samples += (double)event->samples;
}

static bool store_batch(void *argument, void *buffer)
{
    struct replay *replay = argument;
    struct batch *batch = buffer;
    for (size_t i = 0; i < batch->count; i++) {
        if (i + LOOKAHEAD < batch->count)
            store_prefetch(replay->writer, batch->events[i + LOOKAHEAD].stack);
        store_one(replay, &batch->events[i]);
    }
    batch->count = 0;
    return store_writer_check(replay->writer, NULL);
}

static bool add_event(void *argument, const struct event_row *event)
{
    struct replay *replay = argument;
    if (!replay->worker) {
        replay->worker = worker_start(sizeof(struct batch), store_batch, replay);
        replay->batch = worker_buffer(replay->worker);
    }
    struct event_row *copy = &replay->batch->events[replay->batch->count++];
    *copy = *event;
    copy->stack = replay->stack_ids[event->stack];
    if (replay->batch->count < BATCH_EVENTS)
        return true;
    progress_show(replay->activity, -1);
    bool ok = worker_send(replay->worker);
    replay->batch = worker_buffer(replay->worker);
    replay->batch->count = 0;
    return ok;
}

static void add_peak(struct replay *replay, enum builtin peak, int64_t time_ns)
{
    uint32_t kind = replay->builtin_ids[peak], blocks = replay->builtin_ids[builtins[peak].source];
    if (time_ns != NO_TIME && kind != NO_KIND && blocks != NO_KIND)
        store_peak(replay->writer, kind, blocks, time_ns);
}

static void end_events(void *argument)
{
    struct replay *replay = argument;
    if (!replay->worker)
        return;
    worker_send(replay->worker);
    worker_finish(replay->worker);
    add_peak(replay, BUILTIN_PEAK, replay->recording->peak_ns);
    add_peak(replay, BUILTIN_MAPPED_PEAK, sweep_peak(&replay->mappings, &ALL_TIME, 1).time_ns);
}

static void add_stretch(void *argument, const struct reel_stretch *stretch)
{
    span_writer_add(store_spans(((struct replay *)argument)->writer), stretch);
}

static void add_kinds(struct replay *replay)
{
    const kind_totals *kinds = &replay->recording->kinds;
    replay->kinds = must_alloc(kinds->count, sizeof *replay->kinds);
    for (size_t i = 0; i < BUILTIN_COUNT; i++)
        replay->builtin_ids[i] = NO_KIND;
    for (size_t i = 0; i < kinds->count; i++) {
        struct kind kind = kinds->items[i].kind;
        const struct builtin_kind *builtin = builtin_of(&kind);
        if (builtin) /* whether it must be renamed depends on the other inputs */
            kind.name = builtin->kind.name;
        replay->kinds[i] =
            (struct replayed_kind){&kinds->items[i], .id = store_kind(replay->writer, &kind)};
        if (builtin)
            replay->builtin_ids[builtin - builtins] = replay->kinds[i].id;
    }
}

static void add_details(struct store_writer *writer, const struct recording *recording)
{
    for (size_t i = 0; i < recording->phases.count; i++) {
        const struct recorded_phase *phase = &recording->phases.items[i];
        store_phase(writer, phase->name, (struct window){phase->start_ns, phase->end_ns});
    }
    for (size_t i = 0; i < recording->coverages.count; i++)
        store_coverage(writer, &recording->coverages.items[i]);
    struct coverage waits = recording->without_wall_kind;
    if (waits.kind)
        store_coverage(writer,
                       &(struct coverage){WAITS_COVERAGE, waits.recorded, waits.expected, false});
    for (size_t i = 0; i < recording->losses.count; i++) {
        const struct loss *loss = &recording->losses.items[i];
        if (!store_counts_loss(loss->reason))
            store_loss(writer,
                       &(struct reel_loss){loss->reason, (uint64_t)fmax(loss->count, 0),
                                           loss->from_ns, loss->to_ns},
                       loss->meaning);
    }
}

/* SQLite does not notice rows that are missing. */
static void check_samples(const struct replay *replay)
{
    struct store *store = replay->profile->store;
    for (size_t i = 0; i < replay->recording->kinds.count; i++) {
        const struct replayed_kind *kind = &replay->kinds[i];
        bool is_computed = replay->recording->is_log && kind_is_level(&kind->stored->kind);
        double stored = kind->stored->samples;
        if (!is_computed && stored < 0x1p53 && kind->samples != stored)
            store_fail(store, EINVAL,
                       "%s is damaged: it has %.0f of the %.0f samples of %s from %s", store->name,
                       kind->samples, stored, kind->stored->kind.name, replay->recording->source);
    }
}

void replay_recording(const struct profile *profile, const struct recording *recording,
                      const uint32_t *stack_ids, struct store_writer *writer)
{
    struct recording header = *recording;
    if (strcmp(recording->format, PERF_FORMAT) == 0) /* it was in no ring */
        header.capacity = header.stored_bytes = NO_TIME;
    store_begin_recording(writer, &header);
    if (store_has_recording(writer))
        return;
    struct replay replay = {profile, recording, stack_ids, writer,
                            .activity =
                                must_format("Reading %s of %s", recording->source, profile->path)};
    add_kinds(&replay);
    add_details(writer, recording);
    profile->store->type->dump(profile, recording,
                               &(struct dump_visitor){add_process, add_title, add_usage,
                                                      add_context, add_event, end_events,
                                                      add_stretch, &replay});
    check_samples(&replay);
    sweep_deinit(&replay.mappings);
    free(replay.contexts.items);
    free(replay.process_ids.items);
    free(replay.kinds);
    free(replay.activity);
}
