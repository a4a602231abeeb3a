/* The reader's first pass: all that is true of the log as a whole. It steps over events. */
#include "format/read/reading.h"

#include <errno.h>

#include "common/memory.h"

enum {
    OWN_LOSS_REASONS = 4, /* that the reader adds, beyond the limit */
    MARK_OVERHEAD = 64,
    /* A few bytes can define a stack of 65536 frames, so the limits grow with the log's size. */
    MEMORY_ALLOWED = 256 << 20,
    MEMORY_PER_BYTE = 256,
    FRAMES_ALLOWED = 256 << 20,
    FRAMES_PER_BYTE = 1024,
};

bool reel_reader_is_within_limits(const struct reel_reader *reader, struct reel_error *error)
{
    const char *name = reader->source.name;
    if (reader->kinds.count > REEL_MAX_KINDS)
        return reel_fail(error, E2BIG, "%s has more than %d kinds of event", name, REEL_MAX_KINDS);
    uint64_t size = reader->scan.stored_bytes;
    uint64_t memory =
        reel_catalog_bytes(reader->decoder.catalog) + reader->kept_bytes + reader->code_names.bytes;
    if (memory > MEMORY_ALLOWED + MEMORY_PER_BYTE * size ||
        reader->decoder.frames_expanded > FRAMES_ALLOWED + FRAMES_PER_BYTE * size)
        return reel_fail(error, E2BIG,
                         "%s unfolds to more stacks and definitions than the limit for a log of "
                         "its size; if it is a real recording, record with a lower --max-depth",
                         name);
    return true;
}

/* Counters only grow, so the highest total is the last. */
void reel_survey_raise_loss(struct reel_reader *reader, struct reel_loss total)
{
    for (size_t i = 0; i < reader->losses.count; i++) {
        struct reel_loss *loss = &reader->losses.items[i];
        if (strcmp(loss->reason, total.reason) == 0) {
            total.reason = loss->reason;
            *loss = total.count > loss->count ? total : *loss;
            return;
        }
    }
    if (total.count > 0) {
        total.reason = must_copy_text(total.reason);
        array_push(&reader->losses, total);
    }
}

static void survey_loss(struct reel_reader *reader, struct cursor *fields)
{
    char reason[REEL_MAX_NAME + 1];
    struct reel_loss total = {reason, .count = cursor_varint(fields)};
    cursor_text(fields, reason, sizeof reason);
    if (cursor_left(fields)) {
        total.from_ns = reel_decode_time(fields);
        total.to_ns = reel_decode_time(fields);
    }
    if (!fields->failed)
        reel_survey_raise_loss(reader, total);
}

static void survey_usage(struct reel_reader *reader, struct cursor *fields)
{
    struct reel_usage usage = {0};
    usage.process = reel_defined(&reader->surveyor.processes, cursor_varint(fields), fields);
    usage.time_ns = reel_decode_time(fields);
    usage.cpu_ns = reel_decode_time(fields);
    usage.rss_bytes = (int64_t)cursor_bounded(fields, REEL_MAX_TIME);
    usage.anonymous_bytes = (int64_t)cursor_bounded(fields, REEL_MAX_TIME);
    usage.threads = (uint32_t)cursor_bounded(fields, UINT32_MAX);
    if (fields->failed)
        return;
    array_push(&reader->usages, usage);
    reader->kept_bytes += sizeof usage;
}

static void survey_title(struct reel_reader *reader, struct cursor *fields)
{
    char text[REEL_MAX_NAME + 1];
    struct reel_title title = {0};
    title.process = reel_defined(&reader->surveyor.processes, cursor_varint(fields), fields);
    title.from_ns = reel_decode_time(fields);
    cursor_text(fields, text, sizeof text);
    if (fields->failed)
        return;
    title.text = must_copy_text(text);
    array_push(&reader->titles, title);
    reader->kept_bytes += strlen(text) + MARK_OVERHEAD;
}

/* Chunks repeat marks, so one with the same time and name is added only once. */
static void survey_mark(struct reel_reader *reader, struct cursor *fields)
{
    char name[REEL_MAX_NAME + 1];
    int64_t time_ns = reel_decode_time(fields);
    cursor_text(fields, name, sizeof name);
    if (fields->failed)
        return;
    uint64_t hash = reel_reader_hash(reader, reel_hash_text(name, (uint64_t)time_ns));
    struct reel_probe probe = reel_table_probe(&reader->mark_indexes, hash);
    for (uintptr_t item; (item = reel_table_next(&reader->mark_indexes, &probe));) {
        const struct reel_mark *mark = &reader->marks.items[item - 1];
        if (mark->time_ns == time_ns && strcmp(mark->name, name) == 0)
            return;
    }
    array_push(&reader->marks, (struct reel_mark){time_ns, must_copy_text(name)});
    reader->kept_bytes += strlen(name) + MARK_OVERHEAD;
    table_add(&reader->mark_indexes, hash, reader->marks.count);
}

static bool survey_opening(struct reel_reader *reader, struct cursor *fields,
                           struct reel_error *error)
{
    struct reel_summary *summary = &reader->summary;
    int64_t from_ns = reader->chunk_from_ns = reel_decode_time(fields);
    if (summary->recording.host)
        return true;
    char processor[REEL_MAX_NAME + 1] = "x86_64"; /* version 1 knew no other */
    int64_t start_unix_ns = cursor_zigzag(fields);
    cursor_text(fields, reader->host, sizeof reader->host);
    cursor_text(fields, reader->command, sizeof reader->command);
    if (cursor_left(fields))
        cursor_text(fields, processor, sizeof processor);
    if (fields->failed)
        return true;
    uint16_t machine = reader->decoder.machine = machine_named(processor);
    if (!machine)
        return reel_fail(error, ENOTSUP,
                         "%s was recorded on the processor '%.32s', and this release reads only "
                         "logs of " KNOWN_MACHINES,
                         reader->source.name, processor);
    summary->recording =
        (struct reel_recording){reader->host, reader->command, start_unix_ns, machine};
    if (reader->scan.wrapped)
        summary->complete_from_ns = from_ns > 0 ? from_ns : 1;
    return true;
}

static void survey_definition(struct reel_reader *reader, struct reel_record *record)
{
    struct reel_object *object = reel_decode_definition(&reader->surveyor, record);
    if (!object)
        return;
    if (record->type == REEL_RECORD_KIND && object->id == reader->kinds.count)
        array_push(&reader->kinds, (struct reel_kind *)object);
    if (record->type == REEL_RECORD_PROCESS &&
        (reader->is_tail || object->id == reader->processes.count))
        array_push(&reader->processes, (struct reel_process *)object);
}

static void survey_clock(struct reel_summary *summary, struct reel_record *record)
{
    int64_t time_ns = reel_decode_time(&record->fields);
    if (time_ns > summary->duration_ns)
        summary->duration_ns = time_ns;
    summary->finished = record->type == REEL_RECORD_END && !record->fields.failed;
}

static bool survey_record(struct reel_reader *reader, struct reel_record *record,
                          struct reel_error *error)
{
    switch (record->type) {
    case REEL_RECORD_CHUNK:
        if (!survey_opening(reader, &record->fields, error))
            return false;
        break;
    case REEL_RECORD_CLOCK:
    case REEL_RECORD_END:
        survey_clock(&reader->summary, record);
        break;
    case REEL_RECORD_KIND:
    case REEL_RECORD_PROCESS:
        survey_definition(reader, record);
        break;
    case REEL_RECORD_MARK:
        survey_mark(reader, &record->fields);
        break;
    case REEL_RECORD_LOSS:
        survey_loss(reader, &record->fields);
        break;
    case REEL_RECORD_TITLE:
        survey_title(reader, &record->fields);
        break;
    case REEL_RECORD_USAGE:
        survey_usage(reader, &record->fields);
        break;
    case REEL_RECORD_CODE:
        reel_code_names_add(&reader->code_names, &reader->surveyor, &record->fields);
        break;
    case REEL_RECORD_CPU_USED:
        reader->summary.cpu_used_ns = reel_decode_time(&record->fields);
        break;
    default:
        return true;
    }
    if (reader->losses.count > REEL_MAX_LOSS_REASONS)
        return reel_fail(error, E2BIG, "%s has more than %d reasons for losses",
                         reader->source.name, REEL_MAX_LOSS_REASONS);
    return reel_reader_is_within_limits(reader, error);
}

bool reel_survey_records(struct reel_reader *reader, struct cursor *records,
                         struct reel_error *error)
{
    struct cursor rest = *records;
    records->end = records->at;
    for (struct reel_record record; reel_next_record(&rest, &record); records->end = rest.at) {
        if (record.type <= REEL_RECORD_CARRY)
            continue;
        if (!survey_record(reader, &record, error))
            return false;
        if ((records->failed = record.fields.failed))
            break;
    }
    return true;
}

bool reel_survey_names(struct reel_reader *reader, struct cursor records, struct reel_error *error)
{
    reel_decoder_start_chunk(&reader->surveyor);
    struct reel_record record = {0};
    while (!record.fields.failed && reel_next_record(&records, &record)) {
        bool is_wanted = record.type == REEL_RECORD_MARK || record.type == REEL_RECORD_CODE ||
                         record.type == REEL_RECORD_PROCESS;
        if (is_wanted && !survey_record(reader, &record, error))
            return false;
    }
    return true;
}

void reel_survey_forget(struct reel_reader *reader)
{
    for (size_t i = 0; i < reader->titles.count; i++)
        free((char *)reader->titles.items[i].text);
    reader->processes.count = reader->usages.count = reader->titles.count = 0;
}

static bool survey_chunk(struct reel_reader *reader, struct reel_found_chunk *chunk, bool last,
                         struct reel_error *error)
{
    struct cursor records;
    if (!reel_scan_load(&reader->scan, &reader->source, chunk, &records, error))
        return false;
    reel_decoder_start_chunk(&reader->surveyor);
    size_t size = cursor_left(&records);
    if (!reel_survey_records(reader, &records, error))
        return false;
    chunk->surveyed_size = cursor_left(&records);
    /* A record may go on in the next block, which is missing or was not written yet. */
    bool may_be_cut = chunk->gap_follows || (last && !reader->summary.finished);
    if (records.failed || (chunk->surveyed_size < size && !may_be_cut))
        reel_scan_note_damage(&reader->scan, chunk);
    chunk->unbroken_until_ns = reader->summary.duration_ns;
    return true;
}

int reel_marks_by_time(const void *left, const void *right)
{
    const struct reel_mark *a = left, *b = right;
    return REEL_COMPARE(a->time_ns, b->time_ns) ?: strcmp(a->name, b->name);
}

static int by_process(const void *left, const void *right)
{
    const struct reel_usage *a = left, *b = right;
    return REEL_COMPARE(a->process->object.id, b->process->object.id)
               ?: REEL_COMPARE(a->time_ns, b->time_ns);
}

static int by_titled_process(const void *left, const void *right)
{
    const struct reel_title *a = left, *b = right;
    return REEL_COMPARE(a->process->object.id, b->process->object.id)
               ?: REEL_COMPARE(a->from_ns, b->from_ns);
}

/* The collector reads a process before it has decoded all that came earlier, such as an exec. */
static void summarize_usages(struct reel_reader *reader)
{
    struct reel_summary *summary = &reader->summary;
    reel_array_sort(&reader->usages, by_process);
    summary->usages = reader->usages.items;
    summary->usage_count = 0;
    for (size_t i = 0; i < reader->usages.count; i++) {
        struct reel_usage usage = reader->usages.items[i];
        int64_t end_ns = usage.process->end_ns;
        bool is_in_log = reader->is_tail || /* whose clock may come in the next block */
                         usage.time_ns <= summary->duration_ns;
        if (is_in_log && (end_ns < 0 || usage.time_ns <= end_ns))
            reader->usages.items[summary->usage_count++] = usage;
    }
}

void reel_survey_summarize(struct reel_reader *reader)
{
    struct reel_summary *summary = &reader->summary;
    summary->log_id = reader->scan.header.log_id;
    summary->capacity = reader->scan.header.capacity;
    summary->stored_bytes = reader->scan.stored_bytes;
    summary->chunk_count = reader->scan.chunks.count;
    summary->being_written = summary->being_written && !summary->finished;
    if (summary->duration_ns < summary->complete_from_ns)
        summary->duration_ns = summary->complete_from_ns;
    summary->marks = reader->marks.items;
    summary->mark_count = reader->marks.count;
    summary->processes = reader->processes.items;
    summary->process_count = reader->processes.count;
    summary->kinds = reader->kinds.items;
    summary->kind_count = reader->kinds.count;
    summarize_usages(reader);
    reel_array_sort(&reader->titles, by_titled_process);
    summary->titles = reader->titles.items;
    summary->title_count = reader->titles.count;
}

void reel_survey_damage(struct reel_reader *reader)
{
    struct reel_summary *summary = &reader->summary;
    /* The list must not move under a caller who holds the summary's pointer to it. */
    array_reserve(&reader->losses, REEL_MAX_LOSS_REASONS + OWN_LOSS_REASONS);
    reel_survey_raise_loss(
        reader, (struct reel_loss){"damaged_log_header", .count = reader->scan.header_damaged});
    reel_survey_raise_loss(
        reader, (struct reel_loss){"damaged_log_blocks", .count = reader->scan.damaged_blocks});
    reel_survey_raise_loss(
        reader, (struct reel_loss){"log_not_finished",
                                   .count = !summary->finished && !summary->being_written});
    summary->losses = reader->losses.items;
    summary->loss_count = reader->losses.count;
}

bool reel_survey(struct reel_reader *reader, struct reel_error *error)
{
    struct reel_found_chunk *chunks = reader->scan.chunks.items;
    size_t count = reader->scan.chunks.count;
    for (size_t i = 0; i < count; i++)
        if (!survey_chunk(reader, &chunks[i], i + 1 == count, error))
            return false;
    if (!reader->summary.recording.host)
        return reel_fail(error, EINVAL, "%s is cut short or damaged: no chunk of it can be read",
                         reader->source.name);
    for (size_t i = count - 1; i-- > 0;)
        if (!chunks[i].gap_follows)
            chunks[i].unbroken_until_ns = chunks[i + 1].unbroken_until_ns;
    reel_array_sort(&reader->marks, reel_marks_by_time);
    reel_survey_summarize(reader);
    reel_survey_damage(reader);
    return true;
}
