#include "analyzer/input/log.h"

#include "analyzer/base/memory.h"
#include "analyzer/base/progress.h"
#include "analyzer/input/heap.h"
#include "analyzer/input/raw_stacks.h"

enum {
    EVENTS_BETWEEN_CHECKS = 1024
};

struct log_input {
    struct reel_reader *reader;
    struct store *store;
    struct contexts contexts;
    struct raw_stacks raw_stacks;
    struct heap heap;
    char *activity;
    uint64_t event_count;
};

static void add_to_totals(struct log_input *input, const struct event_row *row)
{
    const struct known_context *context = contexts_get(&input->contexts, row->context);
    store_total(input->store, context->kind_id, context->label_set, row);
}

/* A wait becomes one row for each phase that it touches. */
static void add_wait(struct log_input *input, const struct reel_event *event,
                     const struct event_row *whole, size_t first_phase)
{
    int64_t end_ns = saturating_add(whole->time_ns, whole->raw_value);
    for (size_t phase = first_phase;; phase++) {
        struct window window = contexts_phase_window(&input->contexts, phase);
        bool is_last = end_ns <= window.to_ns;
        struct event_row piece = *whole;
        if (wait_clip(&piece, window)) {
            piece.context = contexts_id(&input->contexts, event, phase);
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

static bool on_event(void *argument, const struct reel_event *event, struct reel_error *error)
{
    struct log_input *input = argument;
    struct reel_weight weight = reel_weigh(event->kind, event->value);
    size_t phase = contexts_phase_at(&input->contexts, event->time_ns);
    struct event_row row = {
        .stack = raw_stacks_resolve(&input->raw_stacks, event, weight.value),
        .time_ns = event->time_ns,
        .raw_value = event->value,
        .end_ns = NO_TIME,
        .value = weight.value,
        .count = weight.count,
        .samples = 1,
    };
    if (event->kind->sampling == REEL_SAMPLING_WAIT) {
        add_wait(input, event, &row, phase);
    } else {
        row.context = contexts_id(&input->contexts, event, phase);
        if (event->kind->sampling == REEL_SAMPLING_HEAP && event->value >= 0)
            heap_allocate(&input->heap, event->id, &row);
        else
            store_event(input->store, &row, row.time_ns);
        if (!(event->flags & REEL_EVENT_CARRIED))
            add_to_totals(input, &row);
    }
    if (++input->event_count % EVENTS_BETWEEN_CHECKS != 0)
        return true;
    progress_show(input->activity, reel_reader_progress(input->reader));
    return store_check(input->store, error);
}

static bool on_free(void *argument, uint64_t id, int64_t time_ns, struct reel_error *error)
{
    (void)error;
    heap_free(&((struct log_input *)argument)->heap, id, time_ns);
    return true;
}

static void finish_log(struct log_input *input)
{
    heap_finish(&input->heap);
    raw_stacks_store_losses(&input->raw_stacks, input->store);
    const struct reel_summary *summary = reel_reader_summary(input->reader);
    for (size_t i = 0; i < summary->loss_count; i++) {
        const struct reel_loss *loss = &summary->losses[i];
        store_loss(input->store, loss->reason, loss->count, reel_loss_meaning(loss->reason));
    }
}

bool read_log(struct reel_reader *reader, const char *path, const struct log_options *options,
              struct store *store, struct resolver *resolver, struct reel_error *error)
{
    const struct reel_summary *summary = reel_reader_summary(reader);
    store_begin_recording(store, &(struct recording){
                                     .source = path,
                                     .format = "log",
                                     .host = summary->recording.host,
                                     .command = summary->recording.command,
                                     .start_unix_ns = summary->recording.start_unix_ns,
                                     .duration_ns = summary->duration_ns,
                                     .log = summary,
                                 });
    struct log_input input = {
        .reader = reader,
        .store = store,
        .raw_stacks = {.resolver = resolver, .without_frames = options->without_frames},
        .heap.contexts = &input.contexts,
        .activity = must_format("Reading %s", path),
    };
    contexts_init(&input.contexts, store, summary);
    for (size_t i = 0; i < summary->kind_count; i++)
        if (summary->kinds[i]->sampling == REEL_SAMPLING_HEAP)
            heap_begin(&input.heap, summary->kinds[i]);
    bool ok = reel_reader_read(reader, &(struct reel_visitor){on_event, on_free, &input}, error);
    if (ok)
        finish_log(&input);
    if (ok && options->explanation) {
        progress_clear();
        raw_stacks_explain(&input.raw_stacks, path, options->explanation);
    }
    heap_deinit(&input.heap);
    raw_stacks_deinit(&input.raw_stacks);
    contexts_deinit(&input.contexts);
    free(input.activity);
    return ok && store_check(store, error);
}
