#include "recorder/collector/collector.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/collector/reception.h"
#include "recorder/sources/slots/area.h"
#include "recorder/sources/slots/merger.h"

/* Together these bound what a killed collector loses. */
#define SLEEP_NS (20 * MILLISECOND)
#define FLUSH_NS (150 * MILLISECOND)

#define MESSAGES_PER_STEP 16384
#define BACKLOG_LIMIT (256 << 20)
#define LOSSLESS_BACKLOG_LIMIT (4 << 20) /* hosts wait instead */
#define EXEC_PATIENCE_NS (30 * SECOND)
#define SERIALS_PER_RECORDING (1u << 20)

struct collector {
    struct shared_settings settings;
    struct contact contact;
    int reception;
    bool in_host, is_behind;
    int64_t horizon_ns, next_flush_ns, duration_ns;
    struct journal *journal;
    struct intake intake;
    struct hosts hosts;
    struct decoder decoder;
    struct merger merger;
};

static void on_host_end(void *context, const struct host *host)
{
    struct collector *collector = context;
    merger_forget_host(&collector->merger, host);
    intake_reclaim(&collector->intake, (uint32_t)host->process->serial);
}

static struct reel_kind *declare(struct collector *collector, enum record_event event,
                                 const char *name, enum reel_sampling sampling, uint64_t period)
{
    if (!(collector->settings.options.events & event))
        return NULL;
    struct reel_kind wanted = {.sampling = sampling,
                               .period = period,
                               .name = name,
                               .unit = sampling == REEL_SAMPLING_HEAP ? "bytes" : "nanoseconds"};
    struct reel_kind *kind = reel_catalog_kind(collector->decoder.catalog, &wanted);
    if (kind)
        journal_kind(collector->journal, kind);
    collector->decoder.out_of_memory |= !kind;
    return kind;
}

static void declare_kinds(struct collector *collector)
{
    const struct record_options *options = &collector->settings.options;
    struct decoder *decoder = &collector->decoder;
    uint64_t threshold = (uint64_t)options->wait_threshold_ns;
    decoder->cpu =
        declare(collector, RECORD_CPU, "cpu", REEL_SAMPLING_CPU, (uint64_t)SECOND / options->hz);
    decoder->alloc =
        declare(collector, RECORD_HEAP, "alloc", REEL_SAMPLING_HEAP, options->heap_interval);
    decoder->waits[WAIT_MUTEX] =
        declare(collector, RECORD_MUTEX, "mutex", REEL_SAMPLING_WAIT, threshold);
    decoder->waits[WAIT_BLOCK] =
        declare(collector, RECORD_BLOCK, "block", REEL_SAMPLING_WAIT, threshold);
}

/* A thread may still be on its way with the serial that it had in an earlier recording. */
static uint32_t first_serial(void)
{
    static uint32_t recordings;
    return recordings++ % 2048 * SERIALS_PER_RECORDING + 1;
}

static bool acquire(struct collector *collector, const struct collector_setup *setup,
                    struct reel_error *error)
{
    if (!hosts_init(&collector->hosts))
        return reel_fail_errno(error, "cannot watch processes");
    collector->intake.area = setup->in_host ? area_create_in_host(setup->earlier_area, error)
                                            : area_create(&collector->contact, error);
    if (!collector->intake.area)
        return false;
    collector->reception = reception_open(&collector->contact);
    collector->journal =
        reception_start_journal(setup->path, setup->options.capacity, setup->command,
                                &collector->contact, &collector->decoder.origin_ns, error);
    return collector->journal;
}

static void connect_parts(struct collector *collector, const struct collector_setup *setup)
{
    collector->settings = (struct shared_settings){
        SHARED_LAYOUT,  collector->contact.token,   shared_pid_namespace(),
        setup->options, setup->seccomp_spares_perf,
    };
    collector->in_host = setup->in_host;
    collector->intake.backlog_limit =
        setup->options.lossless ? LOSSLESS_BACKLOG_LIMIT : BACKLOG_LIMIT;
    collector->hosts.journal = collector->decoder.journal = collector->journal;
    collector->hosts.pid_namespace = collector->settings.pid_namespace;
    collector->hosts.on_end = on_host_end;
    collector->hosts.context = collector;
    collector->decoder.catalog = journal_catalog(collector->journal);
    collector->decoder.hosts = &collector->hosts;
    collector->decoder.first_serial = first_serial();
    collector->merger.intake = &collector->intake;
    collector->merger.decoder = &collector->decoder;
    collector->merger.reached_ns = collector->horizon_ns = collector->decoder.origin_ns;
}

struct collector *collector_create(const struct collector_setup *setup, struct reel_error *error)
{
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector) {
        reel_error_set(error, ENOMEM, "out of memory");
        return NULL;
    }
    collector->contact = contact_create();
    collector->reception = -1;
    if (!acquire(collector, setup, error)) {
        if (collector->intake.area && collector->intake.area != setup->earlier_area) {
            area_unmap(collector->intake.area);
            collector->intake.area = NULL;
        }
        collector_destroy(collector);
        return NULL;
    }
    connect_parts(collector, setup);
    declare_kinds(collector);
    area_open(collector->intake.area, &collector->settings, collector->decoder.first_serial);
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (collector->intake.area) {
        area_close(collector->intake.area);
        if (collector->in_host || collector_living_hosts(collector) || !collector->journal)
            area_release(collector->intake.area);
    }
    if (collector->contact.memory_descriptor >= 0)
        close(collector->contact.memory_descriptor);
    if (collector->reception >= 0)
        close(collector->reception);
    merger_deinit(&collector->merger);
    execs_deinit(&collector->decoder.execs);
    hosts_deinit(&collector->hosts);
    intake_deinit(&collector->intake);
    if (collector->journal)
        journal_destroy(collector->journal);
    free(collector);
}

struct shared_area *collector_area(const struct collector *collector)
{
    return collector->intake.area;
}

const struct contact *collector_contact(const struct collector *collector)
{
    return &collector->contact;
}

size_t collector_living_hosts(const struct collector *collector)
{
    return collector->hosts.by_serial.count;
}

static void count_losses(struct collector *collector, int64_t settled_ns)
{
    static const char *const reasons[HOST_LOSS_COUNT] = {
        [LOSS_EVENTS_DROPPED] = "events_dropped",
        [LOSS_FREES_DROPPED] = "frees_dropped",
        [LOSS_CALLS_REFUSED] = "calls_refused",
        [LOSS_THREADS_NOT_SAMPLED] = "threads_not_sampled",
        [LOSS_HEAP_NOT_INTERPOSED] = "heap_not_interposed",
        [LOSS_WAITS_NOT_INTERPOSED] = "waits_not_interposed",
    };
    struct intake *intake = &collector->intake;
    for (int i = 0; i < HOST_LOSS_COUNT; i++) {
        uint64_t count = atomic_exchange(&intake->area->losses[i], 0);
        if (count >> 40) /* more than hosts can have counted since the last look */
            intake->damage_count++;
        else if (count)
            journal_loss(collector->journal, reasons[i], count);
    }
    if (intake->damage_count)
        journal_loss(collector->journal, "shared_memory_damaged", intake->damage_count);
    intake->damage_count = 0;
    uint64_t unfollowed = execs_settle(&collector->decoder.execs, settled_ns);
    if (unfollowed)
        journal_loss(collector->journal, "exec_not_followed", unfollowed);
}

/* Sampling leaves up to a period of each thread over; only more than that is a loss. */
static void count_unsampled_cpu(struct collector *collector)
{
    int64_t unsampled_ns = collector->hosts.unsampled_cpu_ns;
    if (collector->in_host)
        unsampled_ns -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (collector->decoder.cpu && unsampled_ns > collector->decoder.sampled_cpu_ns / 100 &&
        unsampled_ns > 20 * MILLISECOND + (int64_t)collector->decoder.cpu->period)
        journal_loss(collector->journal, "cpu_unsampled_ns", (uint64_t)unsampled_ns);
}

static int64_t reached(const struct collector *collector)
{
    return collector->merger.reached_ns - collector->decoder.origin_ns;
}

static void take_messages(struct collector *collector)
{
    int64_t now_ns = monotonic_ns();
    hosts_watch(&collector->hosts, now_ns - collector->decoder.origin_ns);
    now_ns = monotonic_ns();
    bool has_all = intake_collect(&collector->intake);
    if (has_all)
        collector->horizon_ns = now_ns;
    bool is_done = merger_run(&collector->merger, collector->horizon_ns, MESSAGES_PER_STEP);
    collector->is_behind = !is_done || !has_all;
    collector->decoder.out_of_memory |= collector->intake.out_of_memory;
    hosts_bury(&collector->hosts, reached(collector));
    if (journal_wants_sweep(collector->journal)) {
        merger_hold(&collector->merger);
        hosts_hold(&collector->hosts);
        journal_sweep(collector->journal);
    }
}

static bool is_alive(void *hosts, uint32_t serial)
{
    return hosts_find(hosts, serial);
}

static bool flush(struct collector *collector, struct reel_error *error)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns < collector->next_flush_ns)
        return true;
    collector->next_flush_ns = now_ns + FLUSH_NS;
    intake_reclaim_strays(&collector->intake, now_ns, is_alive, &collector->hosts);
    hosts_review(&collector->hosts, reached(collector));
    count_losses(collector, reached(collector) - EXEC_PATIENCE_NS);
    collector->duration_ns = reached(collector);
    return journal_flush(collector->journal, collector->duration_ns, error);
}

static bool check_memory(const struct collector *collector, struct reel_error *error)
{
    return !collector->decoder.out_of_memory || reel_fail(error, ENOMEM, "out of memory");
}

bool collector_step(struct collector *collector, struct reel_error *error)
{
    struct shared_area *area = collector->intake.area;
    if (!collector->is_behind)
        area_sleep(area, SLEEP_NS);
    collector->intake.damage_count += !area_verify(area, &collector->settings);
    reception_serve(collector->reception, &collector->contact, collector->journal,
                    collector->decoder.origin_ns);
    take_messages(collector);
    if (flush(collector, error) && check_memory(collector, error))
        return true;
    area_close(area);
    return false;
}

bool collector_finish(struct collector *collector, struct reel_error *error)
{
    collector->intake.damage_count += !area_verify(collector->intake.area, &collector->settings);
    take_messages(collector); /* frees the slots of the dead, which closing would wait for */
    area_close(collector->intake.area);
    int64_t closed_ns = monotonic_ns();
    while (collector->merger.reached_ns < closed_ns && !collector->decoder.out_of_memory)
        take_messages(collector);
    hosts_watch(&collector->hosts, reached(collector));

    collector->duration_ns = closed_ns - collector->decoder.origin_ns;
    hosts_finish(&collector->hosts, collector->duration_ns);
    count_unsampled_cpu(collector);
    count_losses(collector, INT64_MAX);
    return journal_finish(collector->journal, collector->duration_ns, error) &&
           check_memory(collector, error);
}

struct collector_totals collector_totals(const struct collector *collector)
{
    return (struct collector_totals){
        .log = journal_totals(collector->journal),
        .duration_ns = collector->duration_ns,
        .process_count = collector->hosts.joined_count,
        .sample_count = collector->decoder.sample_count,
        .sampled_cpu_ns = collector->decoder.sampled_cpu_ns,
        .unfollowed_program = collector->decoder.execs.first_unfollowed,
    };
}
