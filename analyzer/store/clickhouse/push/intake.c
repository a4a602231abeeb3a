/* Takes what the tail gives into a shipment. */
#include <errno.h>

#include "analyzer/input/event_rows.h"
#include "analyzer/input/log.h"
#include "analyzer/store/clickhouse/push/shipment.h"
#include "common/search.h"
#include "common/text/quantity.h"

enum {
    RECORDS_IN_A_PIECE = 1 << 17
};

static struct open_blocks *blocks_of(struct shipment *shipment, const struct reel_kind *kind)
{
    return kind->sampling == REEL_SAMPLING_HEAP ? &shipment->heap : &shipment->mappings;
}

static void count_sample(struct shipment *shipment, struct reel_event sample)
{
    struct open_process *open = open_processes_note(&shipment->processes, sample.thread->process);
    sample.thread = &(struct reel_thread){.process = &open->process};
    accounts_add_sample(&shipment->accounts, &sample);
    shipment->progress.cpu_ns = saturating_add(shipment->progress.cpu_ns, sample.value);
}

static void take_event(struct shipment *shipment, struct reel_event event)
{
    piece_prepare(shipment);
    struct piece *piece = &shipment->piece;
    struct log_progress *progress = &shipment->progress;
    struct reel_weight weight = reel_weigh(event.kind, event.value);
    const struct raw_stack *raw =
        raw_stacks_resolve(&shipment->raw_stacks, 0, &event, weight.value);
    if (!event.kind)
        return;
    piece->records++;
    struct event_row row = event_row_of(&event, weight, raw->stack_id, piece->writer);
    progress->latest_ns = MAX(progress->latest_ns, event.time_ns);
    if (reel_kind_lasts(event.kind) && progress->waits_from_ns &&
        !wait_clip(&row, (struct window){progress->waits_from_ns, FOREVER}))
        return;
    store_stack_losses(piece->writer, raw->losses, (uint64_t)row.samples);
    if (reel_kind_lasts(event.kind)) {
        store_duration(&piece->contexts, &event, raw->is_idle, &row);
        return;
    }
    row.context = contexts_id(&piece->contexts, &event,
                              contexts_phase_at(&piece->contexts, event.time_ns), false);
    if (event_is_in_totals(&event))
        store_total(piece->writer, contexts_get(&piece->contexts, row.context)->key, &row);
    if (event.kind->sampling == REEL_SAMPLING_CPU)
        count_sample(shipment, event);
    if (!event_is_block(&event)) {
        store_event(piece->writer, &row, row.time_ns);
        return;
    }
    progress->latest_heap_ns = MAX(progress->latest_heap_ns, event.time_ns);
    open_blocks_allocate(blocks_of(shipment, event.kind), event.id,
                         open_processes_note(&shipment->processes, event.thread->process), &row,
                         shipment->upload);
}

static void take_carried(struct shipment *shipment)
{
    if (shipment->carried.kind)
        take_event(shipment, shipment->carried);
    shipment->carried.kind = NULL;
}

static bool check(struct shipment *shipment, struct reel_error *error)
{
    return store_check(upload_store(shipment->upload), error);
}

static bool on_event(void *argument, const struct reel_event *event, struct reel_error *error)
{
    struct shipment *shipment = argument;
    if (shipment->is_skipping)
        return true;
    take_carried(shipment);
    const struct reel_process *process = event->thread->process;
    if (event->flags & REEL_EVENT_CARRIED) {
        if (!open_blocks_confirm(blocks_of(shipment, event->kind), event->id,
                                 shipment->progress.gap.to_ns) &&
            !open_processes_has_settled(&shipment->processes, process->serial))
            shipment->carried = *event;
    } else if (!(event->flags & REEL_EVENT_OPEN) ||
               !reel_process_has_ended(process, shipment->progress.waits_until_ns)) {
        take_event(shipment, *event);
    }
    return check(shipment, error);
}

static bool on_free(void *argument, uint64_t id, int64_t time_ns, struct reel_error *error)
{
    struct shipment *shipment = argument;
    if (shipment->is_skipping)
        return true;
    if (shipment->carried.id == id && time_ns <= shipment->heap_known_to_ns &&
        time_ns >= shipment->upload->commit.complete_from_ns)
        shipment->carried.kind = NULL;
    take_carried(shipment);
    shipment->progress.latest_heap_ns = MAX(shipment->progress.latest_heap_ns, time_ns);
    if (!open_blocks_free(&shipment->heap, id, time_ns, shipment->upload))
        open_blocks_free(&shipment->mappings, id, time_ns, shipment->upload);
    return check(shipment, error);
}

static bool on_stretch(void *argument, const struct reel_stretch *logged, struct reel_error *error)
{
    struct shipment *shipment = argument;
    if (shipment->is_skipping)
        return true;
    struct reel_stretch stretch = *logged;
    stretch.name = intern_string(&shipment->piece.span_names, logged->name);
    shipment->piece.records++;
    span_writer_add(store_spans(shipment->piece.writer), &stretch);
    return check(shipment, error);
}

static void note_gap(struct shipment *shipment)
{
    struct log_progress *progress = &shipment->progress;
    int64_t from_ns = MAX(shipment->upload->commit.duration_ns, progress->latest_heap_ns);
    struct window gap = {from_ns, MAX(reel_tail_unbroken_from(shipment->tail), from_ns + 1)};
    progress->gap = gap;
    progress->bytes_to_caught = (int64_t)shipment->log->capacity;
    shipment->heap_known_to_ns = progress->latest_heap_ns;
    open_processes_doubt(&shipment->processes);
    open_blocks_doubt(&shipment->heap, gap.from_ns);
    open_blocks_doubt(&shipment->mappings, gap.from_ns);
    struct accounts *accounts = &shipment->accounts;
    struct accounts closed = {.closed = accounts_sum(accounts),
                              .knows_memory = accounts->knows_memory};
    accounts_clear(accounts);
    *accounts = closed;
    shipment_count_loss(shipment,
                        &(struct reel_loss){"follow_missed_ns", (uint64_t)(gap.to_ns - gap.from_ns),
                                            gap.from_ns, gap.to_ns});
    shipment->upload->sender.target->warn(
        "%s: the ring overwrote the time from %s to %s before it was pushed; record with a larger "
        "--size",
        shipment->path, time_text(gap.from_ns), time_text(gap.to_ns));
}

static void begin_recording(struct shipment *shipment)
{
    struct upload *upload = shipment->upload;
    struct recording recording = recording_of_log(shipment->log, shipment->path, LOG_FORMAT);
    recording.host = upload->names->host ?: recording.host;
    upload_begin(upload, &recording, &shipment->earlier);
    if (recording.complete_from_ns)
        shipment->progress.bytes_to_caught = recording.capacity;
}

/* The tail of a resumed shipment may lack the oldest marks, so the shipment has a list of its own.
 */
static void learn_marks(struct shipment *shipment)
{
    if (shipment->marks_seen == shipment->log->mark_count)
        return;
    shipment->marks_seen = shipment->log->mark_count;
    size_t known = shipment->marks.count;
    for (size_t i = 0; i < shipment->log->mark_count; i++) {
        struct reel_mark mark = shipment->log->marks[i];
        const struct reel_mark *marks = shipment->marks.items;
        size_t at = partition_point(k, known, reel_marks_by_time(&marks[k], &mark) < 0);
        if (at < known && reel_marks_by_time(&marks[at], &mark) == 0)
            continue;
        if (at < known) /* contexts know phases by their numbers */
            piece_end(shipment);
        if (mark.time_ns <= shipment->progress.latest_ns &&
            mark.time_ns >= shipment->progress.gap.to_ns)
            shipment_count_loss(shipment, &(struct reel_loss){"follow_marks_late", .count = 1});
        mark.name = intern_string(&shipment->upload->texts, mark.name);
        array_push(&shipment->marks, mark);
    }
    reel_array_sort(&shipment->marks, reel_marks_by_time);
    shipment->piece.summary.marks = shipment->marks.items;
    shipment->piece.summary.mark_count = shipment->marks.count;
}

static void learn_processes(struct shipment *shipment)
{
    const struct reel_summary *log = shipment->log;
    struct open_processes *processes = &shipment->processes;
    for (size_t i = 0; i < log->process_count; i++)
        open_processes_note(processes, log->processes[i]);
    for (size_t i = 0; i < log->title_count; i++)
        open_processes_add_title(processes, &log->titles[i], shipment->upload);
    for (size_t i = 0; i < log->usage_count; i++) {
        struct reel_usage usage = log->usages[i];
        usage.process = &open_processes_note(processes, usage.process)->process;
        store_usage(shipment->piece.writer, process_id_by_serial(usage.process), &usage);
        accounts_add_usage(&shipment->accounts, &usage);
    }
    accounts_tidy_up(&shipment->accounts, log->duration_ns - REEL_TAIL_GRACE_NS);
}

static void begin_block(void *argument)
{
    struct shipment *shipment = argument;
    struct log_progress *progress = &shipment->progress;
    struct commit *commit = &shipment->upload->commit;
    uint64_t number = reel_tail_position(shipment->tail) - 1;
    bool was_overrun = shipment->was_overrun;
    shipment->was_overrun = false;
    int64_t bytes = (int64_t)(shipment->log->stored_bytes - shipment->counted_bytes);
    shipment->counted_bytes = shipment->log->stored_bytes;
    if ((shipment->is_skipping = number < progress->next_block))
        return;
    if (!commit->recording_id)
        begin_recording(shipment);
    else if (was_overrun && number > progress->next_block)
        note_gap(shipment);
    progress->next_block = number + 1;
    if (progress->bytes_to_caught)
        progress->bytes_to_caught = MAX(1, progress->bytes_to_caught - bytes);
    commit->duration_ns = MAX(commit->duration_ns, shipment->log->duration_ns);
    commit->stored_bytes = MIN(commit->capacity, (int64_t)shipment->log->stored_bytes);
    if (shipment->piece.records >= RECORDS_IN_A_PIECE)
        piece_end(shipment);
    learn_marks(shipment);
    piece_prepare(shipment);
    learn_processes(shipment);
    open_blocks_prepare(&shipment->heap);
    open_blocks_prepare(&shipment->mappings);
}

static void forget_definitions(void *argument)
{
    struct shipment *shipment = argument;
    piece_end(shipment);
    raw_stacks_clear(&shipment->raw_stacks);
}

/* The open waits have just been given, and those that go on will come again. */
static void forget_blocks(void *argument)
{
    struct shipment *shipment = argument;
    shipment->was_overrun = true;
    if (!shipment->is_skipping)
        shipment->progress.waits_from_ns = shipment->upload->commit.duration_ns;
}

static void catch_up(struct shipment *shipment)
{
    struct log_progress *progress = &shipment->progress;
    progress->bytes_to_caught = 0;
    open_blocks_free_unconfirmed(&shipment->heap, progress->gap.from_ns, shipment->upload);
    open_blocks_free_unconfirmed(&shipment->mappings, progress->gap.from_ns, shipment->upload);
    open_processes_end_unconfirmed(&shipment->processes, progress->gap.from_ns);
}

enum reel_tail_state shipment_read(struct shipment *shipment, struct reel_error *error)
{
    struct log_progress *progress = &shipment->progress;
    struct reel_tail_visitor visitor = {
        {on_event, on_free, shipment, on_stretch}, begin_block, forget_definitions, forget_blocks};
    shipment->is_skipping = reel_tail_position(shipment->tail) < progress->next_block;
    enum reel_tail_state state = reel_tail_read(shipment->tail, &visitor, error);
    if (state == REEL_TAIL_FAILED)
        return state;
    take_carried(shipment);
    if (progress->bytes_to_caught == 1 || (progress->bytes_to_caught && state != REEL_TAIL_READ))
        catch_up(shipment);
    if (state == REEL_TAIL_ENDED && !shipment->is_skipping) /* a silent writer may come back */
        progress->waits_from_ns = shipment->upload->commit.duration_ns;
    return check(shipment, error) ? state : REEL_TAIL_FAILED;
}

struct wait_choice {
    struct shipment *shipment;
    struct window ends;
};

static bool on_open_wait(void *argument, const struct reel_event *wait, struct reel_error *error)
{
    const struct wait_choice *choice = argument;
    int64_t end_ns = wait->thread->process->end_ns;
    if (window_holds(choice->ends, end_ns < 0 ? FOREVER - 1 : end_ns))
        take_event(choice->shipment, *wait);
    return check(choice->shipment, error);
}

bool shipment_take_open_waits(struct shipment *shipment, struct window ends,
                              struct reel_error *error)
{
    struct wait_choice choice = {shipment, ends};
    return reel_tail_peek_open_waits(
        shipment->tail, &(struct reel_visitor){.event = on_open_wait, .context = &choice}, error);
}
