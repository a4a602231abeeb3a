/* Two threads share the work. The caller's decodes the log; the other resolves, splits, sums and
 * stores its events. Only batches and the reader's definitions, which do not change, pass between.
 */
#include "analyzer/input/log.h"

#include <errno.h>

#include "analyzer/input/event_rows.h"
#include "analyzer/input/heap.h"
#include "analyzer/input/huge_pages.h"
#include "analyzer/input/raw_stacks.h"
#include "analyzer/input/titles.h"
#include "analyzer/input/worker.h"
#include "common/interner.h"
#include "common/memory.h"
#include "common/text/progress.h"

enum {
    BATCH_ITEMS = 2048,
    LARGE_LOG = 8 << 20,
    LOOKAHEAD = 16, /* items between a prefetch and its use */
};

struct item {
    union {
        struct reel_event event; /* a free has only an id and a time */
        struct reel_stretch stretch;
    };
    bool is_stretch, is_idle;
    uint32_t raw_stack_id; /* read while the stack is still in the decoding thread's cache */
    uint32_t stack_id;
    struct reel_weight weight;
};

struct batch {
    size_t count;
    struct item items[BATCH_ITEMS];
};

struct log_reading {
    struct reel_reader *reader;
    struct worker *worker;
    struct batch *batch;
    struct interner span_names;
    char *activity;
    bool is_large;
};

struct log_input {
    struct store_writer *store;
    struct raw_stacks raw_stacks;
    struct contexts contexts;
    struct coverage_check coverage;
    struct heap heap, mappings;
};

static void add_event(struct log_input *input, const struct item *item)
{
    const struct reel_event *event = &item->event;
    struct event_row row = event_row_of(event, item->weight, item->stack_id, input->store);
    if (reel_kind_lasts(event->kind)) {
        thread_time_add(&input->coverage.thread_time, event, row.value);
        store_duration(&input->contexts, event, item->is_idle, &row);
        return;
    }
    size_t phase = contexts_phase_at(&input->contexts, event->time_ns);
    row.context = contexts_id(&input->contexts, event, phase, false);
    if (event->kind->sampling == REEL_SAMPLING_CPU)
        coverage_add_sample(&input->coverage, event);
    if (event_is_block(event))
        heap_allocate(event->kind->sampling == REEL_SAMPLING_HEAP ? &input->heap : &input->mappings,
                      event->id, &row);
    else
        store_event(input->store, &row, row.time_ns);
    if (event_is_in_totals(event))
        store_total(input->store, contexts_get(&input->contexts, row.context)->key, &row);
}

static void add_free(struct log_input *input, const struct reel_event *event)
{
    if (!heap_free(&input->heap, event->id, event->time_ns))
        heap_free(&input->mappings, event->id, event->time_ns);
}

static void resolve_batch(struct raw_stacks *raw_stacks, struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct item *item = &batch->items[i];
        if (i + LOOKAHEAD < batch->count)
            raw_stacks_prefetch(raw_stacks, item[LOOKAHEAD].raw_stack_id);
        if (!item->is_stretch && item->event.kind) {
            item->weight = reel_weigh(item->event.kind, item->event.value);
            const struct raw_stack *raw = raw_stacks_resolve(raw_stacks, item->raw_stack_id,
                                                             &item->event, item->weight.value);
            item->stack_id = raw->stack_id;
            item->is_idle = raw->is_idle;
        }
    }
}

static bool store_batch(void *argument, void *buffer)
{
    struct log_input *input = argument;
    struct batch *batch = buffer;
    resolve_batch(&input->raw_stacks, batch);
    for (size_t i = 0; i < batch->count; i++) {
        const struct item *item = &batch->items[i];
        if (i + LOOKAHEAD < batch->count) {
            store_prefetch(input->store, item[LOOKAHEAD].stack_id);
            heap_prefetch(&input->heap, item[LOOKAHEAD].event.id);
        }
        if (item->is_stretch)
            span_writer_add(store_spans(input->store), &item->stretch);
        else if (item->event.kind)
            add_event(input, item);
        else if (!item->event.stack) /* a wait of a kind that was switched off has one */
            add_free(input, &item->event);
    }
    return store_writer_check(input->store, NULL);
}

/* False once the store has failed. */
static bool send_batch(struct log_reading *reading)
{
    if (reading->is_large)
        prefer_huge_pages();
    bool ok = worker_send(reading->worker);
    reading->batch = worker_buffer(reading->worker);
    reading->batch->count = 0;
    return ok;
}

static bool send_if_full(struct log_reading *reading, struct reel_error *error)
{
    if (reading->batch->count < BATCH_ITEMS)
        return true;
    progress_show(reading->activity, reel_reader_progress(reading->reader));
    return send_batch(reading) || reel_fail(error, ECANCELED, "the store has failed");
}

static bool on_event(void *argument, const struct reel_event *event, struct reel_error *error)
{
    struct log_reading *reading = argument;
    reading->batch->items[reading->batch->count++] =
        (struct item){.event = *event, .raw_stack_id = event->stack ? event->stack->object.id : 0};
    return send_if_full(reading, error);
}

static bool on_stretch(void *argument, const struct reel_stretch *stretch, struct reel_error *error)
{
    struct log_reading *reading = argument;
    struct item *item = &reading->batch->items[reading->batch->count++];
    *item = (struct item){.stretch = *stretch, .is_stretch = true};
    item->stretch.name = intern_string(&reading->span_names, stretch->name);
    return send_if_full(reading, error);
}

static bool on_free(void *argument, uint64_t id, int64_t time_ns, struct reel_error *error)
{
    return on_event(argument, &(struct reel_event){.id = id, .time_ns = time_ns}, error);
}

static bool read_events(struct log_reading *reading, struct log_input *input,
                        struct reel_error *error)
{
    if (reading->is_large)
        prefer_huge_pages();
    reading->worker = worker_start(sizeof(struct batch), store_batch, input);
    reading->batch = worker_buffer(reading->worker);
    bool ok =
        reel_reader_read(reading->reader,
                         &(struct reel_visitor){on_event, on_free, reading, on_stretch}, error) &&
        send_batch(reading);
    worker_finish(reading->worker);
    return store_writer_check(input->store, error) && ok;
}

/* Each conversion gives its log another id. */
static uint64_t identity_of_conversion(const struct reel_summary *summary)
{
    uint64_t hash = reel_hash_text(summary->recording.host, (uint64_t)summary->duration_ns);
    hash = reel_hash_text(summary->recording.command, hash);
    for (size_t i = 0; i < summary->process_count; i++) {
        const struct reel_process *process = summary->processes[i];
        int64_t facts[] = {process->pid, process->start_ns, process->end_ns};
        hash = reel_hash_bytes(facts, sizeof facts, hash);
    }
    return hash;
}

struct recording recording_of_log(const struct reel_summary *summary, const char *path,
                                  const char *format)
{
    bool is_ring = strcmp(format, LOG_FORMAT) == 0;
    return (struct recording){
        .source = path,
        .format = format,
        .identity = is_ring ? summary->log_id : identity_of_conversion(summary),
        .host = summary->recording.host,
        .processor = machine_name(summary->recording.machine),
        .command = summary->recording.command,
        .start_unix_ns = summary->recording.start_unix_ns,
        .duration_ns = summary->duration_ns,
        .is_log = true,
        .state = summary->finished        ? RECORDING_FINISHED
                 : summary->being_written ? RECORDING_RUNNING
                                          : RECORDING_CUT,
        .complete_from_ns = summary->complete_from_ns,
        .capacity = is_ring ? (int64_t)summary->capacity : NO_TIME,
        .stored_bytes = is_ring ? (int64_t)summary->stored_bytes : NO_TIME,
    };
}

bool read_log(struct reel_reader *reader, const char *path, const char *format, bool without_frames,
              FILE *explanation, struct store_writer *store, struct resolver *resolver,
              struct reel_error *error)
{
    const struct reel_summary *summary = reel_reader_summary(reader);
    struct recording recording = recording_of_log(summary, path, format);
    store_begin_recording(store, &recording);
    if (store_has_recording(store))
        return true;
    struct log_reading reading = {
        .reader = reader,
        .activity = must_format("Reading %s", path),
        .is_large = summary->stored_bytes >= LARGE_LOG,
    };
    struct log_input input = {
        .store = store,
        .raw_stacks = {.resolver = resolver, .summary = summary, .without_frames = without_frames},
        .heap = {&input.contexts, &input.coverage, .level = BUILTIN_INUSE},
        .mappings = {&input.contexts, &input.coverage, .level = BUILTIN_MAPPED},
    };
    contexts_init(&input.contexts, store, summary);
    titles_store(&input.contexts);
    coverage_init(&input.coverage, &input.contexts);
    for (size_t i = 0; i < summary->kind_count; i++)
        if (summary->kinds[i]->sampling == REEL_SAMPLING_HEAP)
            heap_begin(&input.heap, summary->kinds[i]);
        else if (summary->kinds[i]->sampling == REEL_SAMPLING_MAPPING)
            heap_begin(&input.mappings, summary->kinds[i]);
    bool ok = read_events(&reading, &input, error);
    if (ok) {
        heap_finish(&input.heap);
        heap_finish(&input.mappings);
        coverage_store(&input.coverage);
        raw_stacks_finish(&input.raw_stacks, store);
        summary = reel_reader_summary(reader); /* reading may have found more losses */
        for (size_t i = 0; i < summary->loss_count; i++)
            store_loss(store, &summary->losses[i], NULL);
    }
    if (ok && explanation) {
        progress_clear();
        raw_stacks_explain(&input.raw_stacks, path, explanation);
    }
    heap_deinit(&input.heap);
    heap_deinit(&input.mappings);
    coverage_deinit(&input.coverage);
    raw_stacks_clear(&input.raw_stacks);
    contexts_deinit(&input.contexts);
    interner_deinit(&reading.span_names);
    free(reading.activity);
    return ok && store_writer_check(store, error);
}
