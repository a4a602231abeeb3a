/* The source that reads a perf.data file. It is the only one of its collector. */
#include <errno.h>
#include <sys/param.h>

#include "common/memory.h"
#include "common/text/progress.h"
#include "recorder/collector/collector.h"
#include "recorder/sources/perf_data/generated_code.h"
#include "recorder/sources/perf_data/header_reader.h"
#include "recorder/sources/perf_data/records.h"

#define LOG_CAPACITY (UINT64_C(1) << 50) /* so that it never wraps */
#define LATEST_NS (UINT64_C(1) << 61)    /* perf's mark for a sample with no time is later */

enum {
    MEMORY_FOR_CODE = 1 << 30,
    NEGLIGIBLE_DELAY_NS = 1000000,
};

struct file_source {
    struct source source;
    const struct perf_import *job;
    struct perf_header header;
    struct record_queue queue;
    struct file_decoder decoder;
    struct jit_pool code_pool;
    uint64_t origin_ns; /* on perf's clock; 0 until a record has a time */
    char *activity;
};

static void start(struct source *source)
{
    struct file_source *file = (struct file_source *)source;
    struct file_decoder *decoder = &file->decoder;
    decoder->journal = source->collector->journal;
    decoder->header = &file->header;
    decoder->tasks = (struct recorded_tasks){.processes = &source->collector->processes,
                                             .source = source->index};
    event_kinds_init(&decoder->kinds, decoder->journal, &file->queue);
    recorded_stacks_init(&decoder->stacks, decoder->journal, file->job, &file->header);
}

/* A record that has no time, or comes too late to be put in order, gets that of the one before. */
static int64_t time_of(struct file_source *file, const struct queued_record *record)
{
    int64_t reached_ns = file->source.collector->reached_ns;
    if (!record->time_ns || record->time_ns > LATEST_NS)
        return reached_ns;
    file->origin_ns = file->origin_ns ?: record->time_ns;
    return MAX(reached_ns, (int64_t)record->time_ns - (int64_t)file->origin_ns);
}

static bool has_lost_its_time(const struct file_source *file, const struct queued_record *record,
                              int64_t time_ns)
{
    return record->raw.header.type == PERF_RECORD_SAMPLE &&
           (!record->time_ns || record->time_ns > LATEST_NS ||
            record->time_ns + NEGLIGIBLE_DELAY_NS < file->origin_ns + (uint64_t)time_ns) &&
           fields_read_sample(record->event, &record->raw, &(struct recorded_sample){0});
}

static int64_t decode(struct source *source, int64_t limit_ns, size_t *budget)
{
    struct file_source *file = (struct file_source *)source;
    progress_show(file->activity, record_queue_progress(&file->queue));
    for (const struct queued_record *record; (record = record_queue_peek(&file->queue));
         --*budget) {
        int64_t time_ns = time_of(file, record);
        if (time_ns > limit_ns || !*budget)
            return time_ns;
        source->collector->reached_ns = time_ns;
        if (has_lost_its_time(file, record, time_ns))
            journal_loss(file->decoder.journal, "perf_times_unknown", 1);
        file_decoder_take(&file->decoder, record, time_ns);
        record_queue_drop(&file->queue);
    }
    return INT64_MAX;
}

static void stop(struct source *source)
{
    struct file_decoder *decoder = &((struct file_source *)source)->decoder;
    deferred_finish(&decoder->deferred, decoder->journal);
    recorded_tasks_finish(&decoder->tasks);
}

static void forget(struct source *source, struct process *process, int64_t time_ns)
{
    (void)time_ns;
    struct file_source *file = (struct file_source *)source;
    generated_code_name(&recorded_image_of(&file->decoder.tasks, process)->generated_code,
                        file->decoder.journal, &file->code_pool, process->definition,
                        file->header.status.st_uid);
}

static void review(struct source *source, int64_t time_ns, bool is_last)
{
    (void)time_ns, (void)is_last;
    struct file_source *file = (struct file_source *)source;
    struct file_decoder *decoder = &file->decoder;
    const struct record_queue *queue = &file->queue;
    event_kinds_complete(&decoder->kinds);
    struct journal *journal = decoder->journal;
    journal_loss(journal, "perf_samples_lost",
                 MAX(decoder->overflow_count, decoder->lost_sample_count));
    journal_loss(journal, "perf_cut_short", file->header.is_cut || queue->is_cut);
    journal_loss(journal, "perf_header_cut_short", file->header.lacks_features);
    journal_loss(journal, "perf_rest_damaged", queue->is_damaged);
    journal_loss(journal, "perf_records_damaged", queue->stray_count);
    journal_loss(journal, "perf_trace_not_decoded", queue->trace_count);
}

static void deinit(struct source *source)
{
    struct file_source *file = (struct file_source *)source;
    event_kinds_deinit(&file->decoder.kinds);
    recorded_tasks_deinit(&file->decoder.tasks);
    recorded_stacks_deinit(&file->decoder.stacks);
    reel_table_deinit_items(&file->decoder.counters);
    record_queue_deinit(&file->queue);
    perf_header_deinit(&file->header);
    free(file->activity);
}

/* `perf record --threads` writes data, data.0, data.1 and so on. */
static bool add_other_files(struct file_source *file, struct reel_error *error)
{
    for (unsigned number = 0;; number++) {
        char *path = must_format("%s.%u", file->job->path, number);
        struct stat status;
        bool exists = stat(path, &status) == 0;
        errno = exists ? EINVAL : errno; /* opening a pipe would wait for ever */
        FILE *part = exists && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
        bool ok = part || (errno == ENOENT && number > 0) ||
                  reel_fail_errno(
                      error, "%s has its samples in other files: cannot read %s as a regular file",
                      file->job->name, path);
        free(path);
        if (!part)
            return ok;
        record_queue_add_file(&file->queue, part, 0, (uint64_t)status.st_size);
    }
}

static bool open_files(struct file_source *file, struct reel_error *error)
{
    struct perf_header *header = &file->header;
    FILE *main = fopen(file->job->path, "re");
    if (!main)
        return reel_fail_errno(error, "cannot open %s", file->job->name);
    if (!perf_header_read(header, main, file->job->name, error)) {
        fclose(main);
        return false;
    }
    file->queue.header = header;
    record_queue_add_file(&file->queue, main, header->records_start, header->records_end);
    return !header->is_split || add_other_files(file, error);
}

/* Only `perf record -k` tells the time of day. */
static int64_t find_start(struct file_source *file)
{
    const struct perf_header *header = &file->header;
    if (!header->clock_unix_ns || !header->clock_ns || header->clock_ns > LATEST_NS)
        return 0;
    bool has_first = header->first_sample_ns && header->first_sample_ns <= LATEST_NS;
    file->origin_ns = has_first ? header->first_sample_ns : header->clock_ns;
    uint64_t start_ns = header->clock_unix_ns + file->origin_ns - header->clock_ns;
    return start_ns < 2 * LATEST_NS ? (int64_t)start_ns : 0;
}

static bool replay(struct collector *collector, const struct perf_import *job,
                   struct reel_error *error)
{
    static const struct source_type type = {.start = start,
                                            .decode = decode,
                                            .forget = forget,
                                            .review = review,
                                            .stop = stop,
                                            .deinit = deinit};
    struct file_source *file = collector_add_source(collector, &type, sizeof *file, error);
    if (!file)
        return false;
    file->job = job;
    file->code_pool.room = MEMORY_FOR_CODE;
    file->activity = must_format("Reading %s", job->name);
    if (!open_files(file, error))
        return false;
    struct reel_recording recording = {file->header.host, file->header.command, find_start(file),
                                       file->header.machine};
    if (!collector_replay(collector, job->log_path, &recording, error))
        return false;
    errno = file->queue.read_errno;
    return !errno || reel_fail_errno(error, "cannot read %s", job->name);
}

bool recorder_is_perf_data(const void *start, size_t size)
{
    return perf_header_starts(start, size);
}

bool recorder_import_perf(const struct perf_import *job, struct reel_error *error)
{
    struct collector collector;
    bool ok =
        collector_init(&collector, &(struct record_options){.capacity = LOG_CAPACITY}, error) &&
        replay(&collector, job, error);
    collector_deinit(&collector);
    return ok;
}
