/* Two threads share the work. The caller's decodes the log; the other resolves, splits, sums and
 * stores its events. Only batches and the reader's definitions, which do not change, pass between.
 */
#include "analyzer/input/log.h"

#include <errno.h>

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

static void add_to_totals(struct log_input *input, const struct event_row *row)
{
    const struct known_context *context = contexts_get(&input->contexts, row->context);
    store_total(input->store, context->key, row);
}

/* A wait, or wall time, becomes one row for each phase that it touches. */
static void add_duration(struct log_input *input, const struct item *item,
                         const struct event_row *whole, size_t first_phase)
{
    int64_t end_ns = saturating_add(whole->time_ns, whole->raw_value);
    for (size_t phase = first_phase;; phase++) {
        struct window window = contexts_phase_window(&input->contexts, phase);
        bool is_last = end_ns <= window.to_ns;
        struct event_row piece = *whole;
        if (wait_clip(&piece, window)) {
            piece.context = contexts_id(&input->contexts, &item->event, phase, item->is_idle);
            if (phase == first_phase && !is_last)
                piece.end_ns = end_ns;
            store_event(input->store, &piece,
                        piece.time_ns + (piece.raw_value > 0 ? piece.raw_value : 0));
            add_to_totals(input, &piece);
        }
        if (is_last)
            return;
    }
}

static void add_event(struct log_input *input, const struct item *item)
{
    const struct reel_event *event = &item->event;
    size_t phase = contexts_phase_at(&input->contexts, event->time_ns);
    struct event_row row = {
        .stack = item->stack_id,
        .time_ns = event->time_ns,
        .raw_value = event->value,
        .end_ns = NO_TIME,
        .value = item->weight.value,
        .count = item->weight.count,
        .samples = 1,
        .stretch =
            event->stretch ? span_writer_refer(store_spans(input->store), event->stretch) : 0,
    };
    if (reel_kind_lasts(event->kind)) {
        thread_time_add(&input->coverage.thread_time, event, row.value);
        add_duration(input, item, &row, phase);
        return;
    }
    row.context = contexts_id(&input->contexts, event, phase, false);
    if (event->kind->sampling == REEL_SAMPLING_CPU)
        coverage_add_sample(&input->coverage, event);
    if (event->kind->sampling == REEL_SAMPLING_MAPPING) { /* its total is what is left */
        heap_allocate(&input->mappings, event->id, &row);
        return;
    }
    if (event->kind->sampling == REEL_SAMPLING_HEAP && event->value >= 0)
        heap_allocate(&input->heap, event->id, &row);
    else
        store_event(input->store, &row, row.time_ns);
    if (!(event->flags & REEL_EVENT_CARRIED))
        add_to_totals(input, &row);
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

bool read_log(struct reel_reader *reader, const char *path, const char *format, bool without_frames,
              FILE *explanation, struct store_writer *store, struct resolver *resolver,
              struct reel_error *error)
{
    const struct reel_summary *summary = reel_reader_summary(reader);
    bool is_ring = strcmp(format, LOG_FORMAT) == 0;
    store_begin_recording(store,
                          &(struct recording){
                              .source = path,
                              .format = format,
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
                          });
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
