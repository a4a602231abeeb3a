#include "analyzer/store/store.h"

#include <errno.h>
#include <sys/param.h>

#include "analyzer/embedded.h"
#include "analyzer/store/database.h"
#include "analyzer/store/stack_tables.h"
#include "analyzer/store/totals.h"
#include "common/interner.h"
#include "common/memory.h"
#include "common/text/progress.h"
#include "format/read/reader.h"

struct stored_kind {
    const char *name;
    char *unit;
    bool is_heap;
    struct totals totals;
    bool in_recording; /* this and the next two describe the current recording */
    uint64_t period;
    struct amount sum;
};

/* A stack's events mostly share their kind, labels and size. Summing a run of them here, by stack
 * id, spares each event the cache misses of a hash table. */
struct run {
    uint32_t kind; /* plus 1; 0 if there is no run */
    uint32_t label_set;
    int64_t size;
    struct amount amount;
};

struct store {
    struct sql sql;
    const struct resolver *resolver;
    struct event_writer events;
    struct interner kind_names;
    REEL_ARRAY(struct stored_kind) kinds;
    struct interner label_sets;
    REEL_ARRAY(struct run) runs;
    uint32_t process_count, context_count;

    int64_t recording_id;
    char *source;
    uint64_t stack_losses[STACK_LOSS_COUNT];
    struct reel_table record_contexts; /* by kind and label set */
};

struct store *store_create(sqlite3 *database, const char *name, const struct resolver *resolver)
{
    struct store *store = must_alloc(1, sizeof *store);
    store->sql = (struct sql){.database = database, .name = name};
    store->resolver = resolver;
    /* A failed run discards the whole file, so there is nothing to roll back or to sync. */
    char *setup = must_format("pragma page_size = 16384; pragma journal_mode = off;"
                              "pragma synchronous = off; pragma cache_size = -16384; begin;"
                              "pragma application_id = %d; pragma user_version = %d",
                              DATABASE_APPLICATION_ID, DATABASE_VERSION);
    sql_script(&store->sql, setup);
    free(setup);
    sql_script(&store->sql, embedded_find("schema/tables.sql")->text);
    event_writer_begin(&store->events, &store->sql);
    intern(&store->label_sets, NULL, 0, NULL);
    return store;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    event_writer_end(&store->events);
    sql_end(&store->sql, NULL);
    for (size_t i = 0; i < store->kinds.count; i++) {
        free(store->kinds.items[i].unit);
        totals_deinit(&store->kinds.items[i].totals);
    }
    free(store->kinds.items);
    free(store->runs.items);
    interner_deinit(&store->kind_names);
    interner_deinit(&store->label_sets);
    reel_table_deinit(&store->record_contexts);
    free(store->source);
    free(store);
}

bool store_check(struct store *store, struct reel_error *error)
{
    return sql_check(&store->sql, error);
}

static void end_recording(struct store *store)
{
    event_writer_flush(&store->events);
    for (size_t id = 0; id < store->kinds.count; id++) {
        struct stored_kind *kind = &store->kinds.items[id];
        if (kind->in_recording)
            sql_run(&store->sql, "insert into recording_kind values (?, ?, ?, ?, ?, ?)",
                    sql_int(store->recording_id), sql_int(id), sql_int(kind->period),
                    sql_int(kind->sum.samples), sql_real(kind->sum.count),
                    sql_int(kind->sum.value));
        kind->in_recording = false;
        kind->sum = (struct amount){0};
    }
    for (enum stack_loss loss = 0; loss < STACK_LOSS_COUNT; loss++) {
        const char *reason = stack_loss_reason(loss);
        store_loss(store, reason, store->stack_losses[loss], stack_loss_meaning(reason));
        store->stack_losses[loss] = 0;
    }
    reel_table_deinit(&store->record_contexts);
    store->record_contexts = (struct reel_table){0};
}

void store_begin_recording(struct store *store, const struct recording *recording)
{
    end_recording(store);
    store->events.recording_id = ++store->recording_id;
    free(store->source);
    store->source = must_copy_text(recording->source);
    const struct reel_summary *log = recording->log;
    const char *state = !log || log->finished ? "finished" : log->being_written ? "running" : "cut";
    sql_run(&store->sql, "insert into recording values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, null)",
            sql_int(store->recording_id), sql_text(recording->source), sql_text(recording->format),
            sql_text(recording->host), sql_text(recording->command),
            sql_int_unless(recording->start_unix_ns, 0),
            sql_int_unless(recording->duration_ns, log ? NO_TIME : 0),
            log ? sql_int(log->complete_from_ns) : sql_null, sql_text(state),
            log ? sql_int(log->capacity) : sql_null, log ? sql_int(log->stored_bytes) : sql_null);
}

uint32_t store_kind(struct store *store, const struct kind *type)
{
    const char *name = type->name, *unit = type->unit;
    uint64_t period = (uint64_t)type->period;
    bool is_new;
    uint32_t id = intern_text(&store->kind_names, name, &is_new);
    if (is_new) {
        array_push(&store->kinds,
                   (struct stored_kind){.name = store->kind_names.entries.items[id].data,
                                        .unit = must_copy_text(unit),
                                        .is_heap = type->sampling == REEL_SAMPLING_HEAP,
                                        .totals.kind_id = id});
        sql_run(&store->sql, "insert into kind values (?, ?, ?)", sql_int(id), sql_text(name),
                sql_text(unit));
    }
    struct stored_kind *kind = &store->kinds.items[id];
    if (strcmp(kind->unit, unit) != 0)
        sql_fail(&store->sql, EINVAL,
                 "%s: kind '%s' comes in both '%s' and '%s', which cannot be added", store->source,
                 name, kind->unit, unit);
    kind->period = kind->in_recording ? MAX(kind->period, period) : period;
    kind->in_recording = true;
    return id;
}

void store_loss(struct store *store, const char *reason, uint64_t count, const char *meaning)
{
    if (count > 0)
        sql_run(&store->sql,
                "insert into loss values (?, ?, ?, ?) on conflict (recording_id, reason)"
                " do update set count = count + excluded.count",
                sql_int(store->recording_id), sql_text(reason), sql_int(MIN(count, INT64_MAX)),
                sql_text(meaning));
}

void store_stack_losses(struct store *store, unsigned losses, uint64_t count)
{
    for (unsigned loss = 0; loss < STACK_LOSS_COUNT; loss++)
        if (losses & 1u << loss)
            store->stack_losses[loss] += count;
}

uint32_t store_process(struct store *store, const struct reel_process *process)
{
    sql_run(&store->sql, "insert into process values (null, ?, ?, ?, ?, ?, ?)",
            sql_int(store->recording_id), sql_int(process->pid), sql_int(process->parent_pid),
            sql_text(process->command), sql_int(process->start_ns),
            sql_int_unless(process->end_ns, -1));
    return ++store->process_count;
}

void store_phase(struct store *store, const char *name, struct window window)
{
    sql_run(&store->sql, "insert into phase values (null, ?, ?, ?, ?)",
            sql_int(store->recording_id), sql_text(name), sql_int(window.from_ns),
            sql_int(window.to_ns));
}

static int by_key(const void *left, const void *right)
{
    const struct reel_label *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : strcmp(a->value, b->value);
}

uint32_t store_labels(struct store *store, const struct reel_label *labels, uint32_t count)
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
    uint32_t id = intern(&store->label_sets, joined, size, &is_new);
    for (size_t i = 0; is_new && i < distinct; i++)
        sql_run(&store->sql, "insert into label values (?, ?, ?)", sql_int(id),
                sql_text(sorted[i].key), sql_text(sorted[i].value));
    free(joined);
    free(sorted);
    return id;
}

uint32_t store_context(struct store *store, const struct context *context)
{
    const struct reel_thread *thread = context->thread;
    sql_run(&store->sql, "insert into context values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            sql_int(store->recording_id), sql_text(store->kinds.items[context->kind].name),
            thread ? sql_int(context->process) : sql_null,
            thread ? sql_int(thread->process->pid) : sql_null,
            thread ? sql_int(thread->tid) : sql_null, sql_text(thread ? thread->name : NULL),
            sql_text(context->phase), sql_int(context->label_set),
            sql_int(!!(context->flags & REEL_EVENT_CARRIED)),
            sql_int(!!(context->flags & REEL_EVENT_OPEN)));
    return ++store->context_count;
}

void store_event(struct store *store, const struct event_row *event, int64_t last_ns)
{
    event_writer_add(&store->events, event, last_ns);
}

static void end_run(struct store *store, uint32_t stack)
{
    const struct run *run = &store->runs.items[stack];
    if (run->kind)
        totals_add(&store->kinds.items[run->kind - 1].totals, &store->sql,
                   (struct tally_key){stack, run->label_set, run->size}, &run->amount);
}

void store_total(struct store *store, uint32_t kind_id, uint32_t label_set,
                 const struct event_row *event)
{
    struct stored_kind *kind = &store->kinds.items[kind_id];
    struct run next = {kind_id + 1, label_set, kind->is_heap ? event->raw_value : 0,
                       event_amount(event)};
    amount_add(&kind->sum, &next.amount);
    while (store->runs.count <= event->stack)
        array_push(&store->runs, (struct run){0});
    struct run *run = &store->runs.items[event->stack];
    if (run->kind == next.kind && run->label_set == next.label_set && run->size == next.size) {
        amount_add(&run->amount, &next.amount);
    } else {
        end_run(store, event->stack);
        *run = next;
    }
}

void store_prefetch(const struct store *store, uint32_t stack)
{
    if (stack < store->runs.count) {
        __builtin_prefetch(&store->runs.items[stack].kind);
        __builtin_prefetch(&store->runs.items[stack].amount.squares);
    }
}

void store_peak(struct store *store, int64_t time_ns, const struct event_scan *scan)
{
    event_writer_flush(&store->events);
    sql_run(&store->sql, "update recording set peak_ns = ? where recording_id = ?",
            sql_int(time_ns), sql_int(store->recording_id));
    events_live_at(&store->sql, store->recording_id, time_ns, scan);
}

void store_add_record(struct store *store, const struct record *record)
{
    struct context context = {.kind = record->kind,
                              .label_set =
                                  store_labels(store, record->labels, record->label_count)};
    uint64_t hash = reel_hash_word((uint64_t)context.kind << 32 | context.label_set);
    uintptr_t id = reel_table_find(&store->record_contexts, hash);
    if (!id)
        table_add(&store->record_contexts, hash, id = store_context(store, &context));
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
    store_event(store, &event, NO_TIME);
    store_total(store, context.kind, context.label_set, &event);
    store_stack_losses(store, record->resolved.losses, (uint64_t)MAX(record->samples, 1));
}

bool store_finish(struct store *store, struct reel_error *error)
{
    end_recording(store);
    for (uint32_t stack = 0; stack < store->runs.count; stack++)
        end_run(store, stack);
    progress_show("Writing stacks", -1);
    struct profile *stacks = write_stack_tables(&store->sql, store->resolver);
    progress_show("Writing totals", -1);
    for (size_t i = 0; i < store->kinds.count; i++)
        totals_write(&store->kinds.items[i].totals, &store->sql, stacks);
    progress_show("Indexing", -1);
    write_call_tree(&store->sql, stacks);
    profile_close(stacks);
    sql_script(&store->sql, embedded_find("schema/indexes.sql")->text);
    sql_script(&store->sql, embedded_find("schema/views.sql")->text);
    sql_script(&store->sql, "commit");
    progress_clear();
    return store_check(store, error);
}
