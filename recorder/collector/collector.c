#include "recorder/collector/collector.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "recorder/collector/control_socket.h"
#include "recorder/collector/process_usage.h"
#include "recorder/common/shared.h"

/* Together these bound what a killed collector loses. */
#define SLEEP_NS (20 * MILLISECOND)
#define FLUSH_NS (150 * MILLISECOND)

/* More frequent looks would make threads on a crowded processor take turns so regularly that one of
 * them keeps falling between the scheduler's ticks. */
#define LEAST_LOOK_NS ((uint64_t)MILLISECOND)

#define RECORDS_PER_STEP 16384
#define NEGLIGIBLE_CPU_NS (20 * MILLISECOND)

#define FOR_EACH_SOURCE(name, collector)                                                           \
    for (struct source * (name), **place = (collector)->sources; ((name) = *place); place++)

/* A process does not read its own memory as it exits: a seccomp filter that the library has not
 * seen could kill it for that. */
static void log_last_usage(struct collector *collector, struct process *process)
{
    struct reel_usage usage = {.time_ns = process->last_heard_ns, .cpu_ns = process->cpu_ns};
    if (collector->add_to_last_usage)
        collector->add_to_last_usage(collector->context, process, &usage);
    process_usage_log(&collector->processes, process, usage);
}

static void on_leave(void *context, struct process *process, int64_t time_ns)
{
    struct collector *collector = context;
    FOR_EACH_SOURCE (source, collector)
        if (process->source_state[source->index] && source->type->forget)
            source->type->forget(source, process, time_ns);
    if (process->has_exited)
        log_last_usage(collector, process);
    process_title_finish(&collector->processes, process);
}

bool collector_init(struct collector *collector, const struct record_options *options,
                    struct reel_error *error)
{
    *collector = (struct collector){
        .options = *options,
        .contact = contact_create(),
        .socket = -1,
        .processes = {.pid_namespace = shared_pid_namespace(),
                      .omits_samples = options->omits_cpu,
                      .on_leave = on_leave,
                      .context = collector},
    };
    return processes_init(&collector->processes) ||
           reel_fail_errno(error, "cannot watch processes");
}

void collector_drop_source(struct collector *collector)
{
    struct source *source = collector->sources[--collector->source_count];
    collector->sources[collector->source_count] = NULL;
    if (source->type->deinit)
        source->type->deinit(source);
    free(source);
}

void collector_deinit(struct collector *collector)
{
    processes_deinit(&collector->processes);
    while (collector->source_count)
        collector_drop_source(collector);
    if (collector->socket >= 0)
        close(collector->socket);
    journal_destroy(collector->journal);
}

void *collector_add_source(struct collector *collector, const struct source_type *type, size_t size,
                           struct reel_error *error)
{
    struct source *source = collector->source_count < MAX_SOURCES ? calloc(1, size) : NULL;
    if (!source) {
        reel_error_set(error, ENOMEM, "out of memory");
        return NULL;
    }
    *source = (struct source){type, collector, collector->source_count};
    return collector->sources[collector->source_count++] = source;
}

struct reel_kind *collector_kind(struct collector *collector, enum record_event event)
{
    const struct record_options *options = &collector->options;
    uint64_t tick_ns = (uint64_t)SECOND / options->hz;
    uint64_t threshold_ns = (uint64_t)options->wait_threshold_ns;
    const struct {
        enum record_event event;
        enum reel_sampling sampling;
        uint64_t period;
        const char *name, *unit;
    } kinds[] = {
        {RECORD_CPU, REEL_SAMPLING_CPU, tick_ns, "cpu", "nanoseconds"},
        {RECORD_HEAP, REEL_SAMPLING_HEAP, options->heap_interval, "alloc", "bytes"},
        {RECORD_MMAP, REEL_SAMPLING_MAPPING, 1, "mapped", "bytes"},
        {RECORD_MUTEX, REEL_SAMPLING_WAIT, threshold_ns, "mutex", "nanoseconds"},
        {RECORD_BLOCK, REEL_SAMPLING_WAIT, threshold_ns, "block", "nanoseconds"},
        {RECORD_WALL, REEL_SAMPLING_WALL, MAX(tick_ns, LEAST_LOOK_NS), "wall", "nanoseconds"},
        {RECORD_HOLDER, REEL_SAMPLING_HOLD, threshold_ns, "holder", "nanoseconds"},
    };
    size_t i = 0;
    while (kinds[i].event != event)
        if (++i == REEL_COUNT_OF(kinds))
            return NULL;
    struct reel_kind kind = {.sampling = kinds[i].sampling,
                             .period = kinds[i].period,
                             .name = kinds[i].name,
                             .unit = kinds[i].unit,
                             .state = event == RECORD_WALL ? REEL_STATE_RUNNING : REEL_STATE_NONE};
    if (event == RECORD_CPU && options->omits_cpu)
        return reel_catalog_kind(journal_catalog(collector->journal), &kind);
    return journal_define_kind(collector->journal, &kind);
}

static bool open_log(struct collector *collector, const char *path,
                     const struct reel_recording *recording, const char *contact,
                     struct reel_error *error)
{
    collector->processes.journal = collector->journal =
        journal_create(path, collector->options.capacity, recording, contact, error);
    if (!collector->journal)
        return false;
    FOR_EACH_SOURCE (source, collector)
        source->type->start(source);
    return true;
}

bool collector_start(struct collector *collector, const char *path, const char *command,
                     struct reel_error *error)
{
    collector->socket = control_socket_open(&collector->contact);
    struct utsname system = {0};
    uname(&system);
    char contact[CONTACT_TEXT_SIZE];
    contact_format(&collector->contact, contact);
    collector->processes.origin_ns = monotonic_ns();
    struct reel_recording recording = {
        .host = system.nodename, .command = command, .start_unix_ns = clock_ns(CLOCK_REALTIME)};
    return open_log(collector, path, &recording, contact, error);
}

/* Lets the source with the oldest record decode until another has an older one, again and again.
 * Returns the time of the oldest record that is left. */
static int64_t merge(struct collector *collector, int64_t horizon_ns)
{
    int64_t next_ns[MAX_SOURCES];
    for (unsigned i = 0; i < MAX_SOURCES; i++)
        next_ns[i] = -1; /* older than any record, so each source is asked first */
    for (size_t budget = RECORDS_PER_STEP;;) {
        unsigned oldest = 0;
        for (unsigned i = 1; i < collector->source_count; i++)
            if (next_ns[i] < next_ns[oldest])
                oldest = i;
        if (next_ns[oldest] > horizon_ns || !budget)
            return next_ns[oldest];
        int64_t limit_ns = horizon_ns;
        for (unsigned i = 0; i < collector->source_count; i++)
            if (i != oldest)
                limit_ns = MIN(limit_ns, next_ns[i]);
        struct source *source = collector->sources[oldest];
        next_ns[oldest] =
            source->type->decode ? source->type->decode(source, limit_ns, &budget) : INT64_MAX;
    }
}

static void take_records(struct collector *collector)
{
    processes_watch(&collector->processes);
    int64_t now_ns = collector_now(collector), horizon_ns = now_ns;
    FOR_EACH_SOURCE (source, collector) {
        int64_t own_ns = source->type->fetch ? source->type->fetch(source, now_ns) : now_ns;
        horizon_ns = MIN(horizon_ns, own_ns);
    }
    int64_t next_ns = merge(collector, horizon_ns);
    int64_t reached_ns = MIN(horizon_ns, next_ns - 1);
    collector->reached_ns = MAX(collector->reached_ns, reached_ns);
    collector->is_behind = reached_ns < now_ns;
    processes_end_gone(&collector->processes, collector->reached_ns);
    journal_sweep_if_due(collector->journal);
}

static void stop_sources(struct collector *collector)
{
    FOR_EACH_SOURCE (source, collector)
        if (source->type->stop)
            source->type->stop(source);
}

static bool flush_if_due(struct collector *collector, struct reel_error *error)
{
    int64_t now_ns = collector_now(collector);
    if (now_ns < collector->next_flush_ns && !journal_has_failed(collector->journal))
        return true;
    collector->next_flush_ns = now_ns + FLUSH_NS;
    processes_read_clocks(&collector->processes);
    FOR_EACH_SOURCE (source, collector)
        if (source->type->review)
            source->type->review(source, collector->reached_ns, false);
    process_usage_poll(&collector->processes, collector->options.capacity);
    return journal_flush(collector->journal, collector->reached_ns, error);
}

/* Returns when the next is due. */
static int64_t poll_sources(struct collector *collector)
{
    int64_t due_ns = INT64_MAX;
    FOR_EACH_SOURCE (source, collector) {
        int64_t own_ns =
            source->type->poll ? source->type->poll(source, collector_now(collector)) : INT64_MAX;
        due_ns = MIN(due_ns, own_ns);
    }
    return due_ns;
}

/* Ends early if records are due, or if polling leaves no time to sleep. */
static void sleep_between_polls(struct collector *collector)
{
    int64_t end_ns = collector_now(collector) + SLEEP_NS;
    for (;;) {
        int64_t due_ns = poll_sources(collector), until_ns = MIN(due_ns, end_ns);
        int64_t now_ns = collector_now(collector);
        if (collector->is_behind || until_ns <= now_ns)
            return;
        collector->sources[0]->type->sleep(collector->sources[0], until_ns - now_ns);
        if (until_ns == end_ns || collector_now(collector) < until_ns)
            return;
    }
}

bool collector_step(struct collector *collector, struct reel_error *error)
{
    sleep_between_polls(collector);
    control_socket_serve(collector->socket, &collector->contact, collector->journal,
                         collector->processes.origin_ns);
    take_records(collector);
    process_titles_poll(&collector->processes,
                        process_usage_period(&collector->processes, collector->options.capacity),
                        collector->reached_ns);
    if (flush_if_due(collector, error))
        return true;
    stop_sources(collector);
    return false;
}

void collector_count_cpu(struct collector *collector, struct cpu_account part)
{
    collector->cpu.sample_count += part.sample_count;
    collector->cpu.sampled_ns += part.sampled_ns;
    collector->cpu.added_ns += part.added_ns;
    collector->cpu.used_ns = MAX(collector->cpu.used_ns, part.used_ns);
    collector->cpu.uncertain_ns += part.uncertain_ns;
    collector->cpu.system_ns = MAX(collector->cpu.system_ns, part.system_ns);
}

/* Sampling leaves up to a period of each thread over. */
bool collector_cpu_matters(const struct collector *collector, int64_t cpu_ns)
{
    return cpu_ns > collector->cpu.sampled_ns / 100 &&
           cpu_ns > NEGLIGIBLE_CPU_NS + SECOND / collector->options.hz;
}

static void end_processes(struct collector *collector)
{
    processes_finish(&collector->processes, collector->reached_ns);
    FOR_EACH_SOURCE (source, collector)
        if (source->type->review)
            source->type->review(source, collector->reached_ns, true);
}

bool collector_replay(struct collector *collector, const char *path,
                      const struct reel_recording *recording, struct reel_error *error)
{
    if (!open_log(collector, path, recording, "", error))
        return false;
    while (merge(collector, INT64_MAX - 1) != INT64_MAX && !journal_has_failed(collector->journal))
        journal_sweep_if_due(collector->journal);
    stop_sources(collector);
    end_processes(collector);
    return journal_finish(collector->journal, collector->reached_ns, error);
}

bool collector_finish(struct collector *collector, struct reel_error *error)
{
    take_records(collector); /* ends the processes that have gone, which stopping would wait for */
    stop_sources(collector);
    int64_t stopped_ns = collector_now(collector);
    process_usage_finish(&collector->processes, stopped_ns);
    while (collector->reached_ns < stopped_ns && !journal_has_failed(collector->journal))
        take_records(collector);
    processes_watch(&collector->processes);

    collector->reached_ns = stopped_ns;
    end_processes(collector);
    int64_t unsampled_ns = collector->cpu.used_ns - collector->cpu.sampled_ns;
    if (unsampled_ns > collector->cpu.uncertain_ns &&
        collector_cpu_matters(collector, unsampled_ns))
        journal_loss(collector->journal, "cpu_unsampled_ns", (uint64_t)unsampled_ns);
    if (collector->cpu.used_ns > 0)
        journal_cpu_used(collector->journal, collector->cpu.used_ns);
    return journal_finish(collector->journal, stopped_ns, error);
}
