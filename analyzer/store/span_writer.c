/* Nearly all of a span's stretches are logged close together, so they are joined batch by batch. A
 * span that reaches over several batches gets a row in each. Fingerprints find those at the end,
 * and the store merges them. */
#include "analyzer/store/span_writer.h"

#include "common/interner.h"
#include "common/memory.h"

enum {
    BATCH_STRETCHES = 1 << 16,
    SERIAL_BITS = 44, /* five years at 100,000 a second; a later stretch counts as missing */
    BUCKETS = 1 << 12,
};

#define MAX_SERIAL ((UINT64_C(1) << SERIAL_BITS) - 1)

struct pending {
    int64_t stretch_id, parent_stretch_id;
    uint64_t id;
    struct window time;
    int64_t between_ns;
    uint32_t name_id;
    bool is_open;
};

/* A span's hash picks the bucket. A word there has more of the hash, above the span's serial. */
typedef REEL_ARRAY(uint64_t) bucket;

struct span_writer {
    struct store *store;
    int64_t recording_id;
    int64_t base, highest_id; /* of stretches: before this recording, and so far */
    struct interner names, loops;
    struct id_set referred, stored;
    REEL_ARRAY(struct pending) batch;
    bucket *fingerprints; /* NULL until there is one */
};

#define add_row(writer, row_type, ...)                                                             \
    (writer)->store->type->add_row((writer)->store, row_type, SQL_VALUES(__VA_ARGS__))

struct span_writer *span_writer_create(struct store *store)
{
    struct span_writer *writer = must_alloc(1, sizeof *writer);
    writer->store = store;
    return writer;
}

static void forget_recording(struct span_writer *writer)
{
    for (size_t i = 0; writer->fingerprints && i < BUCKETS; i++)
        free(writer->fingerprints[i].items);
    free(writer->fingerprints);
    writer->fingerprints = NULL;
    id_set_deinit(&writer->referred);
    id_set_deinit(&writer->stored);
}

void span_writer_destroy(struct span_writer *writer)
{
    forget_recording(writer);
    interner_deinit(&writer->names);
    interner_deinit(&writer->loops);
    free(writer->batch.items);
    free(writer);
}

int64_t span_writer_refer(struct span_writer *writer, uint64_t serial)
{
    if (!serial)
        return 0;
    int64_t id = writer->base + (int64_t)MIN(serial, MAX_SERIAL + 1);
    writer->highest_id = MAX(writer->highest_id, id);
    id_set_add(&writer->referred, id);
    return id;
}

static uint64_t hash_of(const struct pending *span)
{
    return reel_hash_word(span->id ^ reel_hash_word(span->name_id));
}

static void store_span(struct span_writer *writer, const struct pending *span)
{
    add_row(writer, ROW_SPAN, sql_int(span->stretch_id), sql_int_unless(span->parent_stretch_id, 0),
            sql_int(span->name_id), sql_int(span->time.from_ns),
            sql_int(span->time.to_ns - span->time.from_ns), sql_int(span->id),
            sql_int(span->is_open), sql_int(span->between_ns));
    if (!span->id || !writer->store->type->merge_spans)
        return;
    if (!writer->fingerprints)
        writer->fingerprints = must_alloc(BUCKETS, sizeof *writer->fingerprints);
    uint64_t hash = hash_of(span), serial = (uint64_t)(span->stretch_id - writer->base);
    array_push(&writer->fingerprints[hash % BUCKETS], (hash & ~MAX_SERIAL) | serial);
}

/* The span that a stretch continues; or NULL, and then it begins one. */
static struct pending *earlier_span(struct reel_table *spans, struct pending *stretch)
{
    if (!stretch->id)
        return NULL;
    struct reel_probe probe = reel_table_probe(spans, hash_of(stretch));
    for (struct pending *span; (span = (struct pending *)reel_table_next(spans, &probe));)
        if (span->id == stretch->id && span->name_id == stretch->name_id)
            return span;
    table_add(spans, probe.hash, stretch);
    return NULL;
}

static int by_stretch(const void *left, const void *right)
{
    const struct pending *a = left, *b = right;
    return REEL_COMPARE(a->stretch_id, b->stretch_id);
}

static void store_batch(struct span_writer *writer)
{
    struct reel_table spans = {0};
    reel_array_sort(&writer->batch, by_stretch);
    for (size_t i = 0; i < writer->batch.count; i++) {
        struct pending *stretch = &writer->batch.items[i], *span = earlier_span(&spans, stretch);
        if (!span)
            continue;
        span->between_ns =
            saturating_add(span->between_ns, MAX(0, stretch->time.from_ns - span->time.to_ns));
        span->time = (struct window){MIN(span->time.from_ns, stretch->time.from_ns),
                                     MAX(span->time.to_ns, stretch->time.to_ns)};
        span->is_open |= stretch->is_open;
        add_row(writer, ROW_LATER_STRETCH, sql_int(stretch->stretch_id),
                sql_int_unless(stretch->parent_stretch_id, 0), sql_int(span->stretch_id),
                sql_int(span->name_id), sql_int(span->id));
        stretch->stretch_id = 0;
    }
    for (size_t i = 0; i < writer->batch.count; i++)
        if (writer->batch.items[i].stretch_id)
            store_span(writer, &writer->batch.items[i]);
    reel_table_deinit(&spans);
    writer->batch.count = 0;
}

static uint32_t name_id(struct span_writer *writer, const struct reel_stretch *stretch)
{
    const struct reel_process *process = stretch->thread->process;
    uint64_t key[] = {(uint64_t)writer->recording_id, process->serial, (uintptr_t)stretch->name};
    bool is_new;
    uint32_t id = intern(&writer->names, key, sizeof key, &is_new);
    if (is_new)
        add_row(writer, ROW_SPAN_NAME, sql_int(id), sql_int(writer->recording_id),
                sql_int(process->pid), sql_text(stretch->name), sql_int(process->serial));
    return id;
}

static void store_stall(struct span_writer *writer, const struct reel_stretch *stall)
{
    const struct reel_thread *thread = stall->thread;
    uint64_t key[] = {(uint64_t)writer->recording_id, (uintptr_t)thread};
    bool is_new;
    uint32_t id = intern(&writer->loops, key, sizeof key, &is_new);
    if (is_new)
        add_row(writer, ROW_LOOP, sql_int(id), sql_int(writer->recording_id),
                sql_int(thread->process->pid), sql_int(thread->tid), sql_text(thread->name));
    add_row(writer, ROW_STALL, sql_int(id), sql_int(stall->start_ns), sql_int(stall->duration_ns),
            sql_int(!!(stall->flags & REEL_STRETCH_OPEN)));
}

void span_writer_add(struct span_writer *writer, const struct reel_stretch *stretch)
{
    if (stretch->flags & REEL_STRETCH_STALL) {
        store_stall(writer, stretch);
        return;
    }
    int64_t id = span_writer_refer(writer, stretch->serial);
    if (stretch->serial > MAX_SERIAL || !id_set_add(&writer->stored, id))
        return;
    struct pending pending = {
        .stretch_id = id,
        .parent_stretch_id = span_writer_refer(writer, stretch->parent_serial),
        .id = stretch->id,
        .time = {stretch->start_ns, saturating_add(stretch->start_ns, stretch->duration_ns)},
        .name_id = name_id(writer, stretch),
        .is_open = stretch->flags & REEL_STRETCH_OPEN,
    };
    array_push(&writer->batch, pending);
    if (writer->batch.count == BATCH_STRETCHES)
        store_batch(writer);
}

static void merge_across_batches(struct span_writer *writer)
{
    struct id_set suspects = {0};
    for (size_t i = 0; writer->fingerprints && i < BUCKETS; i++) {
        const bucket *words = &writer->fingerprints[i];
        struct reel_table firsts = {0};
        for (size_t j = 0; j < words->count; j++) {
            uint64_t hash = reel_hash_word(words->items[j] >> SERIAL_BITS);
            uint64_t serial = words->items[j] & MAX_SERIAL, first = reel_table_find(&firsts, hash);
            if (first) {
                id_set_add(&suspects, writer->base + (int64_t)first);
                id_set_add(&suspects, writer->base + (int64_t)serial);
            } else {
                table_add(&firsts, hash, serial);
            }
        }
        reel_table_deinit(&firsts);
    }
    if (suspects.pages.count)
        writer->store->type->merge_spans(writer->store, &suspects);
    id_set_deinit(&suspects);
}

uint64_t span_writer_end_recording(struct span_writer *writer)
{
    store_batch(writer);
    merge_across_batches(writer);
    uint64_t missing = id_set_count_missing(&writer->referred, &writer->stored);
    forget_recording(writer);
    writer->base = writer->highest_id;
    writer->recording_id++;
    return missing;
}
