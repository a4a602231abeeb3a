#include "format/read/tail.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/memory.h"
#include "format/read/block_tail.h"
#include "format/read/replay.h"
#include "format/write/sink.h"

/* A writer inside the program may lose its lock between two flushes. */
#define ABANDONED_AFTER SECOND

enum {
    SWEEP_STEP = 1 << 20
};

struct reel_tail {
    struct reel_reader *reader;
    struct reel_block_tail blocks;
    struct reel_replay replay;
    REEL_ARRAY(struct reel_mark) marks; /* by time; the reader's keep their order for its index */

    REEL_ARRAY(uint8_t) raw; /* the current chunk's records so far */
    size_t taken;
    bool is_in_chunk; /* else blocks are useless until the next one starts */

    bool was_overrun; /* since the last chunk began */
    int64_t unbroken_from_ns;
    struct reel_loss missed;
    int64_t last_sign_of_life; /* by the monotonic clock */
    size_t sweep_at;
};

static bool check_header(struct reel_tail *tail, struct reel_error *error)
{
    struct reel_source *source = &tail->reader->source;
    struct reel_file_header *header = &tail->reader->scan.header;
    if (source->size == 0)
        return reel_fail(error, ENOENT, "%s is empty", source->name);
    bool is_damaged;
    if (!reel_read_header(source, header, &is_damaged, error))
        return false;
    tail->blocks = (struct reel_block_tail){source, .log_id = header->log_id};
    tail->reader->summary.log_id = header->log_id;
    return !is_damaged ||
           reel_fail(error, EINVAL, "cannot follow %s: it %s", source->name,
                     header->version ? "has a damaged header" : "is not a Stackreel log");
}

struct reel_tail *reel_tail_open(const char *path, struct reel_error *error)
{
    struct reel_tail *tail = must_alloc(1, sizeof *tail);
    struct reel_reader *reader = reel_reader_create(path);
    *tail = (struct reel_tail){.reader = reader,
                               .replay = {reader, .unbroken_until_ns = INT64_MAX},
                               .missed.reason = "follow_missed_ns",
                               .last_sign_of_life = monotonic_ns(),
                               .sweep_at = SWEEP_STEP};
    reader->is_tail = reader->summary.being_written = true;
    if (reel_source_open(&reader->source, path, error) && check_header(tail, error))
        return tail;
    reel_tail_close(tail);
    return NULL;
}

void reel_tail_close(struct reel_tail *tail)
{
    if (!tail)
        return;
    reel_replay_reset(&tail->replay);
    reel_scan_deinit(&tail->blocks.scan);
    reel_reader_close(tail->reader);
    free(tail->marks.items);
    free(tail->raw.items);
    free(tail);
}

static void summarize(struct reel_tail *tail)
{
    struct reel_reader *reader = tail->reader;
    uint64_t chunk_count = reader->summary.chunk_count;
    reel_survey_summarize(reader);
    reel_survey_damage(reader);
    if (tail->marks.count < reader->marks.count) {
        for (size_t i = tail->marks.count; i < reader->marks.count; i++)
            array_push(&tail->marks, reader->marks.items[i]);
        reel_array_sort(&tail->marks, reel_marks_by_time);
    }
    reader->summary.marks = tail->marks.items;
    reader->summary.chunk_count = chunk_count;
}

static void hold_all(const reel_definitions *definitions, int change)
{
    for (size_t i = 0; i < definitions->count; i++)
        reel_count_holder(definitions->items[i], change);
}

/* The last chunk's stacks are likely to be the next one's too. */
static void hold_what_is_in_use(struct reel_tail *tail, int change)
{
    hold_all(&tail->reader->decoder.stacks, change);
    for (size_t i = 0; i < tail->replay.waits.count; i++) {
        reel_count_holder(tail->replay.waits.items[i].event.thread, change);
        reel_count_holder(tail->replay.waits.items[i].event.stack, change);
    }
}

/* Between two chunks, when no number refers to a definition. */
static bool tidy_up(struct reel_tail *tail, const struct reel_tail_visitor *visitor)
{
    struct reel_reader *reader = tail->reader;
    struct reel_catalog *catalog = reader->decoder.catalog;
    if (reel_catalog_bytes(catalog) < tail->sweep_at)
        return true;
    int64_t ended_by_ns = reader->summary.duration_ns - REEL_TAIL_GRACE_NS;
    if (!reel_replay_close_waits(&tail->replay, ended_by_ns))
        return false;
    if (visitor->forget_definitions)
        visitor->forget_definitions(visitor->events.context);
    reel_code_names_forget(&reader->code_names, ended_by_ns);
    hold_what_is_in_use(tail, 1);
    reel_catalog_sweep(catalog);
    hold_what_is_in_use(tail, -1);
    tail->sweep_at = 2 * reel_catalog_bytes(catalog) + SWEEP_STEP;
    return true;
}

/* The ends of open waits may be in what is lost. */
static void note_damage(struct reel_tail *tail, uint64_t block_count)
{
    tail->reader->scan.damaged_blocks += block_count;
    tail->is_in_chunk = false;
    for (size_t i = 0; i < tail->replay.waits.count; i++) {
        int64_t *until_ns = &tail->replay.waits.items[i].known_until_ns;
        *until_ns = MIN(*until_ns, tail->reader->summary.duration_ns);
    }
}

/* Goes on as a reader would that opens the log now. */
static bool start_over(struct reel_tail *tail, const struct reel_tail_visitor *visitor,
                       struct reel_error *error)
{
    struct reel_reader *reader = tail->reader;
    if (!reel_replay_give_open_waits(&tail->replay))
        return false;
    reel_replay_reset(&tail->replay);
    if (visitor->forget_blocks)
        visitor->forget_blocks(visitor->events.context);
    tail->is_in_chunk = false;
    tail->was_overrun = reader->scan.wrapped = true;
    struct reel_scan *ring = &tail->blocks.scan;
    for (size_t i = 0; i < ring->chunks.count; i++) {
        struct cursor records;
        if (!reel_scan_load(ring, &reader->source, &ring->chunks.items[i], &records, error) ||
            !reel_survey_names(reader, records, error))
            return false;
    }
    reel_survey_forget(reader);
    return true;
}

static void note_missed_time(struct reel_tail *tail, int64_t known_ns)
{
    struct reel_reader *reader = tail->reader;
    tail->was_overrun = false;
    tail->unbroken_from_ns = MAX(reader->chunk_from_ns, MAX(known_ns, 1));
    if (reader->summary.chunk_count == 1)
        return;
    struct reel_loss more = {.count = (uint64_t)MAX(tail->unbroken_from_ns - known_ns, 1),
                             .from_ns = known_ns,
                             .to_ns = tail->unbroken_from_ns};
    reel_loss_widen(&tail->missed, &more);
    tail->missed.count += more.count;
    reel_survey_raise_loss(reader, tail->missed);
}

/* A record may go on in the next block, and then waits for it. */
static bool take_records(struct reel_tail *tail, const struct reel_tail_visitor *visitor,
                         struct reel_error *error)
{
    struct reel_reader *reader = tail->reader;
    int64_t known_ns = reader->summary.duration_ns;
    struct cursor records =
        cursor_over(tail->raw.items + tail->taken, tail->raw.count - tail->taken);
    if (!reel_survey_records(reader, &records, error))
        return false;
    tail->taken += cursor_left(&records);
    if (tail->was_overrun && tail->taken)
        note_missed_time(tail, known_ns);
    summarize(tail);
    if (visitor->begin_block)
        visitor->begin_block(visitor->events.context);
    bool is_damaged = records.failed;
    records.failed = false;
    if (!reel_replay_records(&tail->replay, &records))
        return false;
    if (is_damaged || records.failed)
        note_damage(tail, 1);
    return true;
}

static bool decompress(struct reel_tail *tail, const struct reel_next_block *block)
{
    if (block->header.index == 0)
        tail->raw.count = tail->taken = 0;
    size_t done = tail->raw.count, size = done + block->header.raw_size;
    if (size > REEL_MAX_CHUNK_RAW)
        return false;
    array_reserve(&tail->raw, size);
    tail->raw.count = size;
    return reel_block_decompress(block->bytes, &block->header, tail->raw.items, done);
}

static bool take_block(struct reel_tail *tail, const struct reel_next_block *block,
                       const struct reel_tail_visitor *visitor, struct reel_error *error)
{
    struct reel_reader *reader = tail->reader;
    bool starts_chunk = block->header.index == 0;
    bool is_sound =
        (starts_chunk || (tail->is_in_chunk && !block->skipped)) && decompress(tail, block);
    reader->scan.stored_bytes += REEL_BLOCK_HEADER_SIZE + (uint64_t)block->header.stored_size;
    reel_survey_forget(reader);
    if (block->was_overwritten && !start_over(tail, visitor, error))
        return false;
    if (!tail->was_overrun && (block->skipped || !is_sound))
        note_damage(tail, block->skipped + !is_sound);
    if (!is_sound)
        return true;
    if (starts_chunk) {
        if (!tidy_up(tail, visitor))
            return false;
        reel_decoder_start_chunk(&reader->surveyor);
        reel_replay_start_chunk(&tail->replay);
        reader->summary.chunk_count++;
        tail->is_in_chunk = true;
    }
    return take_records(tail, visitor, error);
}

/* By another file, or by other bytes in this one. */
static bool is_replaced(struct reel_tail *tail, const struct stat *ours)
{
    struct reel_source *source = &tail->reader->source;
    struct stat named;
    if (stat(source->name, &named) == 0 &&
        (named.st_dev != ours->st_dev || named.st_ino != ours->st_ino))
        return true;
    struct reel_file_header header;
    const uint8_t *bytes =
        reel_source_reread(source, 0, REEL_FILE_HEADER_SIZE, &(struct reel_error){0});
    return ours->st_size == 0 || (bytes && reel_file_header_decode(bytes, &header) &&
                                  header.log_id != tail->blocks.log_id);
}

static enum reel_tail_state end(struct reel_tail *tail, struct reel_error *error)
{
    struct reel_reader *reader = tail->reader;
    if (!reader->summary.recording.host) {
        reel_error_set(error, EINVAL, "%s is cut short or damaged: no chunk of it can be read",
                       reader->source.name);
        return REEL_TAIL_FAILED;
    }
    reader->summary.being_written = false;
    reel_survey_damage(reader);
    bool ok = reel_replay_give_open_waits(&tail->replay);
    reel_replay_reset(&tail->replay);
    return ok ? REEL_TAIL_ENDED : REEL_TAIL_FAILED;
}

/* A writer stops when its file is removed, but may keep the lock. */
static bool has_writer(const struct reel_tail *tail, const struct stat *status)
{
    return status->st_nlink > 0 && reel_is_being_written(tail->reader->source.descriptor);
}

enum reel_tail_state reel_tail_read(struct reel_tail *tail, const struct reel_tail_visitor *visitor,
                                    struct reel_error *error)
{
    tail->replay.visitor = &visitor->events;
    tail->replay.error = error;
    if (tail->reader->summary.finished)
        return end(tail, error);
    int64_t now = monotonic_ns(); /* first, so that no pause of ours can pass for the writer's */
    struct reel_next_block block;
    bool ok = reel_block_tail_next(&tail->blocks, &block, error);
    if (ok && block.bytes) {
        tail->last_sign_of_life = monotonic_ns();
        return take_block(tail, &block, visitor, error) ? REEL_TAIL_READ : REEL_TAIL_FAILED;
    }
    struct stat status;
    if (fstat(tail->reader->source.descriptor, &status) != 0)
        ok = reel_fail_errno(error, "cannot read %s", tail->reader->source.name);
    else if (is_replaced(tail, &status))
        return REEL_TAIL_REPLACED;
    if (!ok)
        return REEL_TAIL_FAILED;
    if (has_writer(tail, &status))
        tail->last_sign_of_life = monotonic_ns();
    return now - tail->last_sign_of_life < ABANDONED_AFTER ? REEL_TAIL_IDLE : end(tail, error);
}

bool reel_tail_peek_open_waits(struct reel_tail *tail, const struct reel_visitor *visitor,
                               struct reel_error *error)
{
    tail->replay.visitor = visitor;
    tail->replay.error = error;
    return reel_replay_give_open_waits(&tail->replay);
}

const struct reel_summary *reel_tail_summary(const struct reel_tail *tail)
{
    return &tail->reader->summary;
}

uint64_t reel_tail_position(const struct reel_tail *tail)
{
    return tail->blocks.sequence;
}

bool reel_tail_has_writer(const struct reel_tail *tail)
{
    struct stat status;
    return fstat(tail->reader->source.descriptor, &status) == 0 && has_writer(tail, &status);
}

int64_t reel_tail_unbroken_from(const struct reel_tail *tail)
{
    return tail->unbroken_from_ns;
}

bool reel_tail_has_late_names(const struct reel_tail *tail)
{
    return tail->reader->code_names.has_late_code;
}
