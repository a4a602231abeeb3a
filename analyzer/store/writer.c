#include "analyzer/store/writer.h"

#include <errno.h>

#include "common/interner.h"
#include "common/memory.h"

struct written_kind {
    struct kind kind;  /* with its period in the current recording */
    bool in_recording; /* the current one */
    struct amount sum; /* in it */
};

/* A stack's events mostly share their kind, labels and size. Summing a run of them here, by stack
 * id, spares each event the cache misses of a hash table. */
struct run {
    uint32_t kind; /* plus 1; 0 if there is no run */
    uint32_t label_set;
    int64_t size;
    struct amount amount;
    uint32_t activity;
};

struct store_writer {
    struct store *store;
    struct interner kind_keys, texts; /* the latter keeps names, units and paths */
    REEL_ARRAY(struct written_kind) kinds;
    struct interner label_sets;
    REEL_ARRAY(struct run) runs;
    uint32_t process_count, context_count;
    REEL_ARRAY(struct activity) activities; /* 0 is none */
    struct span_writer *spans;
    struct recording_names names;

    int64_t recording_id;
    bool has_ended;
    const char *source;
    uint64_t stack_losses[STACK_LOSS_COUNT];
    struct reel_table record_contexts; /* by kind and label set */
    uint32_t peak_kind;
};

#define add_row(writer, row_type, ...)                                                             \
    (writer)->store->type->add_row((writer)->store, row_type, SQL_VALUES(__VA_ARGS__))

struct store_writer *store_writer_create(struct store *store)
{
    struct store_writer *writer = must_alloc(1, sizeof *writer);
    writer->store = store;
    writer->spans = span_writer_create(store);
    intern(&writer->label_sets, NULL, 0, NULL);
    array_push(&writer->activities, (struct activity){0});
    return writer;
}

void store_writer_destroy(struct store_writer *writer)
{
    free(writer->kinds.items);
    free(writer->runs.items);
    free(writer->activities.items);
    span_writer_destroy(writer->spans);
    interner_deinit(&writer->kind_keys);
    interner_deinit(&writer->label_sets);
    reel_table_deinit(&writer->record_contexts);
    interner_deinit(&writer->texts);
    free(writer);
}

bool store_writer_check(const struct store_writer *writer, struct reel_error *error)
{
    return store_check(writer->store, error);
}

static void end_run(struct store_writer *writer, uint32_t stack)
{
    const struct run *run = &writer->runs.items[stack];
    if (run->kind)
        writer->store->type->add_total(
            writer->store, run->kind - 1,
            (struct tally_key){stack, run->label_set, run->size, run->activity}, &run->amount);
}

static void end_runs(struct store_writer *writer)
{
    for (uint32_t stack = 0; stack < writer->runs.count; stack++)
        end_run(writer, stack);
    writer->runs.count = 0;
}

void store_end_recording(struct store_writer *writer)
{
    if (writer->has_ended)
        return;
    writer->has_ended = true;
    for (size_t id = 0; id < writer->kinds.count; id++) {
        struct written_kind *written = &writer->kinds.items[id];
        if (written->in_recording)
            add_row(writer, ROW_RECORDING_KIND, sql_int(writer->recording_id), sql_int(id),
                    sql_int(written->kind.period), sql_int(written->sum.samples),
                    sql_real(written->sum.count), sql_int(written->sum.value));
        written->in_recording = false;
        written->sum = (struct amount){0};
    }
    for (enum stack_loss loss = 0; loss < STACK_LOSS_COUNT; loss++) {
        const struct stack_loss_text *text = &stack_loss_texts[loss];
        store_loss(writer, &(struct reel_loss){text->reason, .count = writer->stack_losses[loss]},
                   text->meaning);
        writer->stack_losses[loss] = 0;
    }
    uint64_t missing = span_writer_end_recording(writer->spans);
    store_loss(writer, &(struct reel_loss){"span_records_missing", .count = missing}, NULL);
    reel_table_deinit(&writer->record_contexts);
    if (writer->recording_id && writer->store->type->end_recording) {
        end_runs(writer);
        writer->store->type->end_recording(writer->store);
    }
}

void store_name_recordings(struct store_writer *writer, const struct recording_names *names)
{
    writer->names = *names;
}

static void add_tags(struct store_writer *writer, const struct strings *tags,
                     const struct strings *overriding)
{
    for (size_t i = 0; i < tags->count; i++) {
        char *key = must_copy_text(tags->items[i]), *value = key;
        strsep(&value, "=");
        if (!tags_have_key(overriding, tags->items[i]))
            add_row(writer, ROW_TAG, sql_int(writer->recording_id), sql_text(key), sql_text(value));
        free(key);
    }
}

/* One from a database goes by the names that it has there, so new ones do not make it another. */
static uint64_t likeness_as_named(const struct store_writer *writer, struct recording recording)
{
    recording.host = recording.host ?: writer->names.host;
    recording.tags = recording.tags.count ? recording.tags : writer->names.tags;
    return recording_likeness(&recording);
}

void store_begin_recording(struct store_writer *writer, const struct recording *recording)
{
    store_end_recording(writer);
    writer->has_ended = false;
    writer->recording_id++;
    writer->source = intern_string(&writer->texts, recording->source);
    int64_t unknown = recording->is_log ? NO_TIME : 0;
    add_row(writer, ROW_RECORDING, sql_int(writer->recording_id), sql_text(recording->source),
            sql_text(recording->format), sql_text(writer->names.host ?: recording->host),
            sql_text(recording->command), sql_int_unless(recording->start_unix_ns, 0),
            sql_int_unless(recording->duration_ns, unknown),
            sql_int_unless(recording->complete_from_ns, unknown),
            sql_text(state_names[recording->state]), sql_int_unless(recording->capacity, unknown),
            sql_int_unless(recording->stored_bytes, unknown), sql_null,
            sql_int_unless(recording->identity, 0), sql_text(recording->processor),
            sql_int(likeness_as_named(writer, *recording)));
    add_tags(writer, &recording->tags, &writer->names.tags);
    add_tags(writer, &writer->names.tags, &(struct strings){0});
}

bool store_has_recording(const struct store_writer *writer)
{
    return writer->store->has_recording;
}

/* If a new kind has the name of a stored one and either yields, that one is renamed. */
static void settle_name(struct store_writer *writer, struct kind *new)
{
    for (size_t id = 0; id < writer->kinds.count; id++) {
        struct kind *old = &writer->kinds.items[id].kind;
        if (strcmp(old->name, new->name) != 0)
            continue;
        const char *name =
            intern_and_free(&writer->texts, must_format(RENAMED_KIND_PREFIX "%s", new->name));
        struct kind *builtin = kind_yields(new) ? new : old;
        if (builtin == old)
            writer->store->type->rename_kind(writer->store, old->name, name);
        builtin->name = name;
        store_loss(writer, &(struct reel_loss){"builtin_kinds_renamed", .count = 1}, NULL);
    }
}

uint32_t store_kind(struct store_writer *writer, const struct kind *kind)
{
    bool is_new;
    uint32_t id =
        kind_yields(kind) /* its key lacks the final zero, and so is no name's */
            ? intern(&writer->kind_keys, &(char){(char)(builtin_of(kind) - builtins)}, 1, &is_new)
            : intern_text(&writer->kind_keys, kind->name, &is_new);
    if (is_new) {
        struct kind copy = *kind;
        copy.name = intern_string(&writer->texts, kind->name);
        copy.unit = intern_string(&writer->texts, kind->unit);
        settle_name(writer, &copy);
        array_push(&writer->kinds, (struct written_kind){.kind = copy});
        add_row(writer, ROW_KIND, sql_int(id), sql_text(copy.name), sql_text(kind->unit),
                sql_text(sampling_names[kind->sampling]), sql_text(shape_names[kind->shape]));
    }
    struct written_kind *known = &writer->kinds.items[id];
    store_check_kind(writer->store, writer->source, &known->kind, kind, "");
    known->kind.period = known->in_recording ? MAX(known->kind.period, kind->period) : kind->period;
    known->in_recording = true;
    return id;
}

void store_loss(struct store_writer *writer, const struct reel_loss *loss, const char *meaning)
{
    if (loss->count > 0)
        add_row(writer, ROW_LOSS, sql_int(writer->recording_id), sql_text(loss->reason),
                sql_int(MIN(loss->count, INT64_MAX)),
                sql_text(meaning ?: reel_loss_meaning(loss->reason)),
                loss->to_ns ? sql_int(loss->from_ns) : sql_null, sql_int_unless(loss->to_ns, 0));
}

bool store_counts_loss(const char *reason)
{
    return strcmp(reason, "span_records_missing") == 0 ||
           strcmp(reason, "builtin_kinds_renamed") == 0;
}

void store_stack_losses(struct store_writer *writer, unsigned losses, uint64_t count)
{
    for (unsigned loss = 0; loss < STACK_LOSS_COUNT; loss++)
        if (losses & 1u << loss)
            writer->stack_losses[loss] += count;
}

uint32_t store_process(struct store_writer *writer, const struct reel_process *process)
{
    uint32_t id = ++writer->process_count;
    add_row(writer, ROW_PROCESS, sql_int(id), sql_int(writer->recording_id), sql_int(process->pid),
            sql_int(process->parent_pid), sql_text(process->command), sql_int(process->start_ns),
            sql_int_unless(process->end_ns, -1));
    return id;
}

void store_title(struct store_writer *writer, uint32_t process, const char *text,
                 struct window window)
{
    add_row(writer, ROW_TITLE, sql_int(process), sql_int(window.from_ns), sql_int(window.to_ns),
            sql_text(text));
}

void store_usage(struct store_writer *writer, uint32_t process, const struct reel_usage *usage)
{
    add_row(writer, ROW_USAGE, sql_int(process), sql_int(usage->time_ns), sql_int(usage->cpu_ns),
            sql_int_unless(usage->rss_bytes, 0), sql_int_unless(usage->anonymous_bytes, 0),
            sql_int_unless(usage->threads, 0));
}

void store_coverage(struct store_writer *writer, const struct coverage *coverage)
{
    add_row(writer, ROW_ACCOUNT, sql_int(writer->recording_id), sql_text(coverage->kind),
            sql_int(coverage->recorded), sql_int(coverage->expected));
}

void store_phase(struct store_writer *writer, const char *name, struct window window)
{
    add_row(writer, ROW_PHASE, sql_null, sql_int(writer->recording_id), sql_text(name),
            sql_int(window.from_ns), sql_int(window.to_ns));
}

static int by_key(const void *left, const void *right)
{
    const struct reel_label *a = left, *b = right;
    return strcmp(a->key, b->key) ?: strcmp(a->value, b->value);
}

uint32_t store_labels(struct store_writer *writer, const struct reel_label *labels, uint32_t count)
{
    if (count == 0)
        return 0;
    struct reel_label *sorted = must_copy(labels, count * sizeof *labels);
    qsort(sorted, count, sizeof *sorted, by_key);
    size_t size = 0, distinct = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (distinct > 0 && strcmp(sorted[i].key, sorted[distinct - 1].key) == 0)
            continue;
        size += strlen(sorted[i].key) + strlen(sorted[i].value) + 2;
        sorted[distinct++] = sorted[i];
    }
    char *joined = must_alloc(size, 1), *end = joined;
    for (size_t i = 0; i < distinct; i++)
        end = stpcpy(stpcpy(end, sorted[i].key) + 1, sorted[i].value) + 1;
    bool is_new;
    uint32_t id = intern(&writer->label_sets, joined, size, &is_new);
    for (size_t i = 0; is_new && i < distinct; i++)
        add_row(writer, ROW_LABEL, sql_int(id), sql_text(sorted[i].key), sql_text(sorted[i].value));
    free(joined);
    free(sorted);
    return id;
}

uint32_t store_activity(struct store_writer *writer, const struct activity *activity)
{
    struct activity copy = *activity;
    copy.reason = copy.reason && *copy.reason ? intern_string(&writer->texts, copy.reason) : NULL;
    uint32_t id = 1;
    for (; id < writer->activities.count; id++) {
        const struct activity *known = &writer->activities.items[id];
        if (known->state == copy.state && known->reason == copy.reason &&
            known->is_idle == copy.is_idle)
            return id;
    }
    array_push(&writer->activities, copy);
    add_row(writer, ROW_ACTIVITY, sql_int(id), sql_text(thread_state_names[copy.state]),
            sql_text(copy.reason), sql_int(copy.is_idle));
    return id;
}

struct span_writer *store_spans(struct store_writer *writer)
{
    return writer->spans;
}

uint32_t store_context(struct store_writer *writer, const struct context *context)
{
    const struct reel_thread *thread = context->thread;
    const struct kind *kind = &writer->kinds.items[context->key.kind].kind;
    const struct activity *activity = &writer->activities.items[context->key.activity];
    uint32_t id = ++writer->context_count;
    add_row(writer, ROW_CONTEXT, sql_int(id), sql_int(writer->recording_id), sql_text(kind->name),
            sql_text(sampling_names[kind->sampling]), thread ? sql_int(context->process) : sql_null,
            thread ? sql_int(thread->process->pid) : sql_null,
            thread ? sql_int(thread->tid) : sql_null, sql_text(thread ? thread->name : NULL),
            sql_text(context->phase), sql_int(context->key.label_set),
            sql_int(!!(context->flags & REEL_EVENT_CARRIED)),
            sql_int(!!(context->flags & REEL_EVENT_OPEN)), sql_int_unless(context->key.activity, 0),
            sql_text(activity->state ? thread_state_names[activity->state] : NULL),
            sql_text(activity->reason), sql_int(activity->is_idle));
    return id;
}

void store_event(struct store_writer *writer, const struct event_row *event, int64_t last_ns)
{
    writer->store->type->add_event(writer->store, event, last_ns);
}

void store_total(struct store_writer *writer, struct total_key key, const struct event_row *event)
{
    struct written_kind *written = &writer->kinds.items[key.kind];
    bool has_size = written->kind.sampling == REEL_SAMPLING_HEAP;
    struct run next = {key.kind + 1, key.label_set, has_size ? event->raw_value : 0,
                       event_amount(event), key.activity};
    if (writer->store->type->sums_by_stack)
        next.size = next.label_set = 0;
    amount_add(&written->sum, &next.amount);
    while (writer->runs.count <= event->stack)
        array_push(&writer->runs, (struct run){0});
    struct run *run = &writer->runs.items[event->stack];
    if (run->kind == next.kind && run->label_set == next.label_set && run->size == next.size &&
        run->activity == next.activity) {
        amount_add(&run->amount, &next.amount);
    } else {
        end_run(writer, event->stack);
        *run = next;
    }
}

void store_prefetch(const struct store_writer *writer, uint32_t stack)
{
    if (stack < writer->runs.count) {
        __builtin_prefetch(&writer->runs.items[stack].kind);
        __builtin_prefetch(&writer->runs.items[stack].activity);
    }
}

static void add_to_peak(void *argument, uint32_t label_set, const struct event_row *block)
{
    struct store_writer *writer = argument;
    store_total(writer, (struct total_key){writer->peak_kind, label_set, 0}, block);
}

void store_peak(struct store_writer *writer, uint32_t kind, uint32_t block_kind, int64_t time_ns)
{
    writer->peak_kind = kind;
    writer->store->type->add_peak(writer->store, &writer->kinds.items[block_kind].kind, time_ns,
                                  add_to_peak, writer);
}

void store_add_record(struct store_writer *writer, const struct record *record)
{
    struct context context = {
        .key = {record->kind, store_labels(writer, record->labels, record->label_count), 0}};
    uint64_t hash = reel_hash_word((uint64_t)context.key.kind << 32 | context.key.label_set);
    uintptr_t id = reel_table_find(&writer->record_contexts, hash);
    if (!id)
        table_add(&writer->record_contexts, hash, id = store_context(writer, &context));
    struct event_row event = {
        .context = (uint32_t)id,
        .stack = store_stack_id(record->resolved.stack),
        .time_ns = NO_TIME,
        .raw_value = record->raw_value,
        .end_ns = NO_TIME,
        .value = record->value,
        .count = record->count,
        .samples = record->samples,
    };
    store_event(writer, &event, NO_TIME);
    store_total(writer, context.key, &event);
    store_stack_losses(writer, record->resolved.losses, (uint64_t)MAX(record->samples, 1));
}

void store_writer_finish(struct store_writer *writer, const struct resolver *resolver)
{
    store_end_recording(writer);
    end_runs(writer);
    writer->store->type->finish(writer->store, resolver);
}
