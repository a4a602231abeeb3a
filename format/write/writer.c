/* Decides when a block is written and when a chunk ends. The encoder makes the bytes, and the ring
 * stores them. */
#include "format/write/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/arch/unwinding.h"
#include "format/write/encoder.h"
#include "format/write/ring.h"

/* A chunk is what damage or the wrap takes at once, but each must define its stacks anew. */
#define CHUNK_DURATION_NS INT64_C(30000000000)
enum {
    CHUNK_PARTS = 32,      /* of the capacity */
    LINE_TABLE_PARTS = 16, /* of a chunk, which must repeat the tables of a whole stack */
    LARGEST_CHUNK = 4 << 20,
    MOST_BLOCKS_IN_CHUNK = 60000,
    BLOCK_SIZE = 64 << 10,
};

/* The share of the ring that each class may fill, as parts of it. */
static const unsigned class_parts[REEL_CARRY_CLASSES] = {2, 4, 8, 8};

struct reel_writer {
    struct reel_encoder encoder;
    bool failed;
    bool chunk_is_open;
    size_t block_limit;
    size_t chunk_limit;
    size_t chunk_size; /* raw bytes handed to the ring, less those that open every chunk */
    size_t opening_size;
    int64_t chunk_start_ns;
    int64_t latest_ns; /* no event reaches past this; -1 before the first */
    int64_t clock_ns;
    size_t carried[REEL_CARRY_CLASSES]; /* among the encoder's bytes */
    struct reel_code_observer code_observer;

    struct reel_recording recording;
    char host[REEL_MAX_NAME + 2], command[REEL_MAX_PATH + 2];
    REEL_ARRAY(struct reel_kind *) kinds;
    struct reel_loss losses[REEL_MAX_LOSS_REASONS];
    bool loss_changed[REEL_MAX_LOSS_REASONS];
    size_t loss_count;

    struct reel_error error;
    struct reel_ring ring;
};

void reel_writer_out_of_memory(struct reel_writer *writer)
{
    if (!writer->failed)
        reel_error_set(&writer->error, ENOMEM, "cannot write %s: out of memory",
                       writer->ring.sink.name);
    writer->failed = true;
    writer->chunk_is_open = false;
}

static void encode_losses(struct reel_writer *writer, bool all)
{
    for (size_t i = 0; i < writer->loss_count; i++) {
        if (all || writer->loss_changed[i])
            reel_encode_loss(&writer->encoder, &writer->losses[i]);
        writer->loss_changed[i] = false;
    }
}

static void advance_clock(struct reel_writer *writer, int64_t time_ns)
{
    if (time_ns > writer->clock_ns)
        writer->clock_ns = reel_clamp_time(time_ns);
}

static bool open_chunk(struct reel_writer *writer)
{
    if (writer->failed)
        return false;
    reel_ring_end_chunk(&writer->ring);
    reel_encode_chunk(&writer->encoder, &writer->recording, writer->latest_ns + 1);
    for (size_t i = 0; i < writer->kinds.count; i++)
        reel_encode_kind(&writer->encoder, writer->kinds.items[i]);
    encode_losses(writer, true);
    writer->opening_size = writer->encoder.bytes.count;
    writer->chunk_size = 0;
    writer->chunk_start_ns = writer->clock_ns;
    writer->chunk_is_open = true;
    return true;
}

static inline bool begin_records(struct reel_writer *writer)
{
    return writer->chunk_is_open || open_chunk(writer);
}

/* Every block ends with the time, so a log that is cut anywhere knows how long it is. */
static void write_block(struct reel_writer *writer, enum reel_record_type last)
{
    struct reel_encoder *encoder = &writer->encoder;
    advance_clock(writer, writer->latest_ns);
    encode_losses(writer, false);
    reel_encode_number(encoder, last, (uint64_t)writer->clock_ns);
    if (encoder->failed)
        reel_writer_out_of_memory(writer);
    else if (!reel_ring_append(&writer->ring, encoder->bytes.items, encoder->bytes.count,
                               writer->carried, &writer->error))
        writer->failed = true;
    writer->chunk_size += encoder->bytes.count - writer->opening_size;
    encoder->bytes.count = writer->opening_size = 0;
    memset(writer->carried, 0, sizeof writer->carried);
    writer->chunk_is_open = !writer->failed && writer->chunk_size < writer->chunk_limit &&
                            writer->ring.index < MOST_BLOCKS_IN_CHUNK &&
                            writer->clock_ns - writer->chunk_start_ns < CHUNK_DURATION_NS;
}

static inline void end_records(struct reel_writer *writer)
{
    size_t size = writer->encoder.bytes.count - writer->opening_size;
    if (size >= writer->block_limit || writer->chunk_size + size >= writer->chunk_limit)
        write_block(writer, REEL_RECORD_CLOCK);
}

static bool report(const struct reel_writer *writer, struct reel_error *error)
{
    if (writer->failed)
        *error = writer->error;
    return !writer->failed;
}

bool reel_writer_flush(struct reel_writer *writer, int64_t now_ns, struct reel_error *error)
{
    advance_clock(writer, now_ns);
    if (begin_records(writer))
        write_block(writer, REEL_RECORD_CLOCK);
    return report(writer, error);
}

bool reel_writer_finish(struct reel_writer *writer, int64_t now_ns, struct reel_error *error)
{
    advance_clock(writer, now_ns);
    if (begin_records(writer))
        write_block(writer, REEL_RECORD_END);
    reel_sink_unlock(&writer->ring.sink);
    return report(writer, error);
}

/* Keeps a byte more than the log will, for the encoder to cut at a whole character. */
static const char *keep_text(char *room, size_t capacity, const char *text)
{
    return text ? memcpy(room, text, strnlen(text, capacity - 1)) : room;
}

struct reel_writer *reel_writer_create(const char *path, uint64_t capacity,
                                       const struct reel_recording *recording, const char *contact,
                                       struct reel_error *error)
{
    struct reel_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        reel_error_set(error, ENOMEM, "cannot write %s: out of memory", path);
        return NULL;
    }
    writer->recording = (struct reel_recording){
        .host = keep_text(writer->host, sizeof writer->host, recording->host),
        .command = keep_text(writer->command, sizeof writer->command, recording->command),
        .start_unix_ns = recording->start_unix_ns,
        .machine = machine_name(recording->machine) ? recording->machine : SAMPLED_MACHINE,
    };
    writer->latest_ns = -1;
    writer->chunk_limit = MIN(capacity / CHUNK_PARTS, LARGEST_CHUNK);
    writer->block_limit = MIN(writer->chunk_limit, BLOCK_SIZE);
    writer->encoder.max_depth = (uint32_t)MIN(capacity / CHUNK_PARTS, REEL_MAX_DEPTH);
    writer->encoder.max_line_table =
        (uint32_t)MIN(writer->chunk_limit / LINE_TABLE_PARTS, REEL_MAX_LINE_TABLE);
    writer->encoder.next_id = 1;
    if (reel_ring_init(&writer->ring, path, capacity, contact ? contact : "", error) &&
        reel_writer_flush(writer, 0, error) && reel_sink_publish(&writer->ring.sink, error))
        return writer;
    reel_writer_destroy(writer);
    return NULL;
}

void reel_writer_destroy(struct reel_writer *writer)
{
    if (!writer)
        return;
    reel_ring_deinit(&writer->ring);
    reel_encoder_deinit(&writer->encoder);
    free(writer->kinds.items);
    free(writer);
}

/* A reader would refuse the whole log for one kind too many. */
static inline bool is_beyond_limit(const struct reel_kind *kind)
{
    return kind->object.id >= REEL_MAX_KINDS;
}

void reel_writer_kind(struct reel_writer *writer, struct reel_kind *kind)
{
    if (is_beyond_limit(kind))
        return;
    for (size_t i = 0; i < writer->kinds.count; i++)
        if (writer->kinds.items[i] == kind)
            return;
    if (!reel_array_push(&writer->kinds, kind))
        reel_writer_out_of_memory(writer);
    if (!begin_records(writer))
        return;
    reel_encode_kind(&writer->encoder, kind);
    end_records(writer);
}

static inline void note_time(struct reel_writer *writer, int64_t time_ns)
{
    if (time_ns > writer->latest_ns)
        writer->latest_ns = reel_clamp_time(time_ns);
}

void reel_writer_process(struct reel_writer *writer, struct reel_process *process)
{
    if (!begin_records(writer))
        return;
    reel_encode_process(&writer->encoder, process);
    advance_clock(writer, process->start_ns);
    advance_clock(writer, process->end_ns);
    end_records(writer);
}

void reel_writer_observe_code(struct reel_writer *writer, struct reel_code_observer observer)
{
    writer->code_observer = observer;
}

static inline void show_code(const struct reel_writer *writer, const struct reel_event *event)
{
    const struct reel_code_observer *observer = &writer->code_observer;
    if (observer->see && (observer->sees_all || event->stack->has_generated_code))
        observer->see(observer->context, event);
}

void reel_writer_event(struct reel_writer *writer, const struct reel_event *event)
{
    if (is_beyond_limit(event->kind)) {
        reel_writer_add_loss(writer, "too_many_kinds", 1);
        return;
    }
    if (!begin_records(writer))
        return;
    if (event->stack->depth > writer->encoder.max_depth)
        reel_writer_add_loss(writer, "stack_cut_to_fit_log", 1);
    show_code(writer, event);
    reel_encode_event(&writer->encoder, event);
    int64_t length = reel_kind_lasts(event->kind) ? event->value : 0;
    note_time(writer, reel_clamp_time(event->time_ns) + reel_clamp_time(length));
    end_records(writer);
}

void reel_writer_stretch(struct reel_writer *writer, const struct reel_stretch *stretch)
{
    if (!begin_records(writer))
        return;
    reel_encode_stretch(&writer->encoder, stretch);
    note_time(writer, reel_clamp_time(stretch->start_ns) + reel_clamp_time(stretch->duration_ns));
    end_records(writer);
}

void reel_writer_free(struct reel_writer *writer, uint64_t id, int64_t time_ns)
{
    if (id == 0 || id >= writer->encoder.next_id || !begin_records(writer))
        return;
    reel_encode_free(&writer->encoder, id, time_ns);
    note_time(writer, time_ns);
    end_records(writer);
}

static bool is_full(const struct reel_writer *writer, enum reel_carry_class class)
{
    const uint64_t *carried = writer->ring.carried, lap = writer->ring.lap;
    if (carried[class] >= lap / class_parts[class])
        return true;
    return class <= REEL_CARRY_ENDED && carried[REEL_CARRY_LIVE] + carried[REEL_CARRY_ENDED] >=
                                            lap / class_parts[REEL_CARRY_LIVE];
}

bool reel_writer_try_carry(struct reel_writer *writer, enum reel_carry_class class,
                           const struct reel_event *event, int64_t free_ns)
{
    if (is_full(writer, class))
        return false;
    size_t before = writer->encoder.bytes.count;
    if (!begin_records(writer))
        return true;
    show_code(writer, event);
    if (reel_kind_has_blocks(event->kind))
        reel_encode_carry(&writer->encoder, event, free_ns);
    else
        reel_encode_event(&writer->encoder, event);
    writer->carried[class] += writer->encoder.bytes.count - before;
    end_records(writer);
    return true;
}

bool reel_writer_try_code(struct reel_writer *writer, const struct reel_code *code)
{
    if (is_full(writer, REEL_CARRY_CODE))
        return false;
    if (!begin_records(writer))
        return true;
    size_t before = writer->encoder.bytes.count;
    reel_encode_code(&writer->encoder, code);
    writer->carried[REEL_CARRY_CODE] += writer->encoder.bytes.count - before;
    end_records(writer);
    return true;
}

void reel_writer_mark(struct reel_writer *writer, const struct reel_mark *mark)
{
    if (!begin_records(writer))
        return;
    reel_encode_mark(&writer->encoder, mark);
    advance_clock(writer, mark->time_ns);
    end_records(writer);
}

void reel_writer_title(struct reel_writer *writer, const struct reel_title *title)
{
    if (!begin_records(writer))
        return;
    reel_encode_title(&writer->encoder, title);
    end_records(writer);
}

void reel_writer_usage(struct reel_writer *writer, const struct reel_usage *usage)
{
    if (!begin_records(writer))
        return;
    reel_encode_usage(&writer->encoder, usage);
    end_records(writer);
}

void reel_writer_cpu_used(struct reel_writer *writer, int64_t cpu_ns)
{
    if (!begin_records(writer))
        return;
    reel_encode_number(&writer->encoder, REEL_RECORD_CPU_USED, (uint64_t)reel_clamp_time(cpu_ns));
    end_records(writer);
}

/* Reasons are literals, so there are never more than there is room for. */
void reel_writer_add_timed_loss(struct reel_writer *writer, const struct reel_loss *loss)
{
    size_t i = 0;
    while (i < writer->loss_count && strcmp(writer->losses[i].reason, loss->reason) != 0)
        i++;
    if (!loss->count || i == REEL_MAX_LOSS_REASONS)
        return;
    if (i == writer->loss_count)
        writer->losses[writer->loss_count++].reason = loss->reason;
    writer->loss_changed[i] = true;
    struct reel_loss *total = &writer->losses[i];
    reel_loss_widen(total, loss);
    if (__builtin_add_overflow(total->count, loss->count, &total->count))
        total->count = UINT64_MAX;
}

void reel_writer_forget(struct reel_writer *writer)
{
    reel_table_deinit(&writer->encoder.roots); /* its only pointers to definitions */
}

uint32_t reel_writer_chunk(const struct reel_writer *writer)
{
    return writer->encoder.chunk;
}

uint32_t reel_writer_expiring_chunk(const struct reel_writer *writer)
{
    return writer->ring.expiring;
}

uint32_t reel_writer_overwritten_chunk(const struct reel_writer *writer)
{
    return writer->ring.overwritten;
}

struct reel_totals reel_writer_totals(const struct reel_writer *writer)
{
    return (struct reel_totals){.bytes_written = writer->ring.bytes_written,
                                .wrapped = writer->ring.overwritten > 0,
                                .losses = writer->losses,
                                .loss_count = writer->loss_count};
}

bool reel_writer_has_failed(const struct reel_writer *writer)
{
    return writer->failed;
}
