#include "recorder/sources/slots/source.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "recorder/collector/unseen_filters.h"
#include "recorder/common/proc_file.h"
#include "recorder/sources/slots/area.h"
#include "recorder/sources/slots/merger.h"

#define BACKLOG_LIMIT (256 << 20)
#define LOSSLESS_BACKLOG_LIMIT (4 << 20) /* the processes wait instead */
#define EXEC_PATIENCE_NS (30 * SECOND)
#define THREAD_EXIT_NS SECOND /* other sources may need a note until the thread has gone */
#define SERIALS_PER_RECORDING (1u << 20)

struct slots_source {
    struct source source;
    struct slots_setup setup;
    struct shared_settings settings;
    bool is_open;
    bool has_survivors; /* processes that keep the area mapped after the recording */
    int64_t losses_read_ns;
    struct intake intake;
    struct decoder decoder;
    struct merger merger;
};

/* A thread may still be on its way with the serial that it had in an earlier recording. */
static uint32_t first_serial(void)
{
    static uint32_t recordings;
    return recordings++ % 2048 * SERIALS_PER_RECORDING + 1;
}

/* The kernel offers the processor's counter as a clock only while it finds it so. */
static bool cycles_are_steady(void)
{
    char clocks[256];
    read_proc_file("/sys/devices/system/clocksource/clocksource0/available_clocksource", clocks,
                   sizeof clocks);
    for (char *rest, *name = strtok_r(clocks, " \n", &rest); name;
         name = strtok_r(NULL, " \n", &rest))
        if (strcmp(name, "tsc") == 0 || strcmp(name, "arch_sys_counter") == 0)
            return true;
    return false;
}

static struct reel_kind *kind_if_on(struct slots_source *slots, enum record_event event)
{
    struct collector *collector = slots->source.collector;
    return collector->options.events & event ? collector_kind(collector, event) : NULL;
}

static void start(struct source *source)
{
    struct slots_source *slots = (struct slots_source *)source;
    struct collector *collector = source->collector;
    struct decoder *decoder = &slots->decoder;
    decoder->journal = decoder->execs.journal = collector->journal;
    decoder->processes = &collector->processes;
    decoder->source = source->index;
    collector->processes.needing_ticks = &slots->intake.area->needing_ticks;
    collector->processes.lacking_stacks = &slots->intake.area->lacking_stacks;
    unseen_filters_start(&collector->processes, slots->intake.area);
    decoder->first_serial = first_serial();
    decoder->cpu = kind_if_on(slots, RECORD_CPU);
    decoder->alloc = kind_if_on(slots, RECORD_HEAP);
    decoder->mapped = kind_if_on(slots, RECORD_MMAP);
    decoder->waits[WAIT_MUTEX] = kind_if_on(slots, RECORD_MUTEX);
    decoder->waits[WAIT_BLOCK] = kind_if_on(slots, RECORD_BLOCK);
    decoder->holders.journal = collector->journal;
    decoder->holders.kind = kind_if_on(slots, RECORD_HOLDER);
    decoder->holders.random = reel_hash_word((uint64_t)monotonic_ns());
    decoder->stall_threshold_ns = collector->options.wait_threshold_ns;
    decoder->records_wall = collector->options.events & RECORD_WALL;
    slots->intake.backlog_limit =
        collector->options.lossless ? LOSSLESS_BACKLOG_LIMIT : BACKLOG_LIMIT;
    slots->merger.intake = &slots->intake;
    slots->merger.decoder = decoder;
    slots->merger.origin_ns = collector->processes.origin_ns;

    slots->settings.layout = SHARED_LAYOUT;
    slots->settings.token = collector->contact.token;
    slots->settings.pid_namespace = collector->processes.pid_namespace;
    slots->settings.options = collector->options;
    slots->settings.may_use_perf = slots->setup.may_use_perf;
    slots->settings.is_injected = slots->setup.is_injected;
    slots->settings.is_sampled_from_outside |= slots->setup.is_injected;
    slots->settings.may_patch = slots->setup.may_patch;
    slots->settings.cycles_are_steady = cycles_are_steady();
    area_open(slots->intake.area, &slots->settings, decoder->first_serial);
    slots->is_open = true;
}

static void sleep_until_rung(struct source *source, int64_t timeout_ns)
{
    area_sleep(((struct slots_source *)source)->intake.area, timeout_ns);
}

static int64_t fetch(struct source *source, int64_t now_ns)
{
    struct slots_source *slots = (struct slots_source *)source;
    if (slots->is_open && !area_verify(slots->intake.area, &slots->settings))
        slots->intake.damage_count++;
    /* A free that is yet to begin could share a time before the horizon, and be collected while
     * its allocation, in a slot that was looked at earlier, is not. */
    while (collector_now(source->collector) < now_ns + MOST_SHARED_TIME_NS)
        continue;
    if (intake_collect(&slots->intake))
        slots->merger.horizon_ns = now_ns;
    journal_check_memory(slots->decoder.journal, !slots->intake.out_of_memory);
    return slots->merger.horizon_ns;
}

static int64_t decode(struct source *source, int64_t limit_ns, size_t *budget)
{
    return merger_run(&((struct slots_source *)source)->merger, limit_ns, budget);
}

static void forget(struct source *source, struct process *process, int64_t time_ns)
{
    struct slots_source *slots = (struct slots_source *)source;
    struct sender *sender = process->source_state[source->index];
    merger_forget_sender(&slots->merger, sender);
    decoder_forget_sender(&slots->decoder, sender, time_ns);
    if (slots->is_open)
        intake_reclaim(&slots->intake, sender->serial);
    else if (process->gone_ns == INT64_MAX)
        slots->has_survivors = true;
}

static void count_losses(struct slots_source *slots, int64_t settled_ns)
{
    static const char *const reasons[PROGRAM_LOSS_COUNT] = {
        [LOSS_EVENTS_DROPPED] = "events_dropped",
        [LOSS_FREES_DROPPED] = "frees_dropped",
        [LOSS_CALLS_REFUSED] = "calls_refused",
        [LOSS_THREADS_NOT_SAMPLED] = "threads_not_sampled",
        [LOSS_HEAP_NOT_INTERPOSED] = "heap_not_interposed",
        [LOSS_HEAP_CALLS_NOT_FOLLOWED] = "heap_calls_not_followed",
        [LOSS_MAPPINGS_DROPPED] = "mapping_calls_dropped",
        [LOSS_MAPPINGS_NOT_INTERPOSED] = "mappings_not_interposed",
        [LOSS_WAITS_NOT_INTERPOSED] = "waits_not_interposed",
        [LOSS_SANDBOXED] = "processes_sandboxed",
        [LOSS_NO_MEMORY] = "recorder_out_of_memory",
        [LOSS_SIGNAL_ORDER] = "signal_order_uncertain",
        [LOSS_INTERRUPTION] = "interruption_uncertain",
        [LOSS_SPANS_DROPPED] = "spans_dropped",
        [LOSS_SPANS_TOO_DEEP] = "spans_too_deep",
        [LOSS_POLLS_DROPPED] = "polls_dropped",
        [LOSS_PYTHON_UNKNOWN] = "python_build_unknown",
        [LOSS_PYTHON_MISSING] = "python_frames_missing",
    };
    struct journal *journal = slots->decoder.journal;
    struct intake *intake = &slots->intake;
    /* A writer counts a drop just after it, and may have been preempted in between. */
    int64_t from_ns = MAX(0, slots->losses_read_ns - 20 * MILLISECOND);
    slots->losses_read_ns = collector_now(slots->source.collector);
    for (int i = 0; i < PROGRAM_LOSS_COUNT; i++) {
        uint64_t count = atomic_exchange(&intake->area->losses[i], 0);
        if (count >> 40) /* more than the processes can have counted since the last look */
            intake->damage_count++;
        else if (i == LOSS_EVENTS_DROPPED || i == LOSS_FREES_DROPPED)
            journal_timed_loss(journal,
                               &(struct reel_loss){reasons[i], count, from_ns,
                                                   collector_now(slots->source.collector)});
        else
            journal_loss(journal, reasons[i], count);
    }
    journal_loss(journal, "shared_memory_damaged", intake->damage_count);
    intake->damage_count = 0;
    journal_loss(journal, "exec_not_followed", execs_settle(&slots->decoder.execs, settled_ns));
}

static void count_misplaced(const struct slots_source *slots, const char *reason, uint64_t ns)
{
    ns = MIN(ns, (uint64_t)slots->decoder.sampled_cpu_ns);
    if (collector_cpu_matters(slots->source.collector, (int64_t)ns))
        journal_loss(slots->decoder.journal, reason, ns);
}

static void count_cpu(const struct slots_source *slots)
{
    const struct decoder *decoder = &slots->decoder;
    if (!decoder->cpu)
        return;
    struct cpu_account account = {.sample_count = decoder->sample_count,
                                  .sampled_ns = decoder->sampled_cpu_ns};
    if (!slots->settings.is_sampled_from_outside)
        account.used_ns = decoder->used_cpu_ns;
    if (slots->setup.is_in_process)
        account.used_ns -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
    collector_count_cpu(slots->source.collector, account);
    count_misplaced(slots, "system_time_misplaced_ns", slots->intake.area->misplaced_system_ns);
    count_misplaced(slots, "cpu_between_ticks_ns", slots->intake.area->between_ticks_ns);
}

static bool is_alive(void *decoder, uint32_t serial)
{
    return decoder_find_sender(decoder, serial);
}

static void review(struct source *source, int64_t time_ns, bool is_last)
{
    struct slots_source *slots = (struct slots_source *)source;
    if (is_last) {
        count_cpu(slots);
        holders_check(&slots->decoder.holders);
        count_losses(slots, INT64_MAX);
        return;
    }
    intake_reclaim_strays(&slots->intake, monotonic_ns(), is_alive, &slots->decoder);
    FOR_EACH_PROCESS (process, slots->decoder.processes) {
        struct sender *sender = process->source_state[source->index];
        if (!sender)
            continue;
        waits_publish(&sender->waits, time_ns);
        thread_notes_expire(&process->thread_notes, time_ns - THREAD_EXIT_NS);
        unseen_filters_poll(slots->decoder.processes, process);
    }
    holders_review(&slots->decoder.holders, time_ns);
    count_losses(slots, time_ns - EXEC_PATIENCE_NS);
}

static void stop(struct source *source)
{
    struct slots_source *slots = (struct slots_source *)source;
    area_close(slots->intake.area);
    slots->is_open = false;
}

static void deinit(struct source *source)
{
    struct slots_source *slots = (struct slots_source *)source;
    struct shared_area *area = slots->intake.area;
    bool has_started = slots->decoder.journal;
    if (area && !has_started && area != slots->setup.earlier_area) {
        munmap(area, sizeof *area);
    } else if (area) {
        area_close(area);
        if (slots->setup.is_in_process || slots->has_survivors)
            area_release(area);
    }
    if (source->collector->contact.memory_descriptor >= 0)
        close(source->collector->contact.memory_descriptor);
    merger_deinit(&slots->merger);
    decoder_deinit(&slots->decoder);
    intake_deinit(&slots->intake);
}

struct slots_source *slots_source_add(struct collector *collector, const struct slots_setup *setup,
                                      struct reel_error *error)
{
    static const struct source_type type = {start, sleep_until_rung, fetch, decode, forget, review,
                                            stop,  deinit,           NULL};
    struct slots_source *slots = collector_add_source(collector, &type, sizeof *slots, error);
    if (!slots)
        return NULL;
    slots->setup = *setup;
    slots->intake.area = setup->is_in_process ? area_create_private(setup->earlier_area, error)
                                              : area_create(&collector->contact, error);
    return slots->intake.area ? slots : NULL;
}

struct shared_area *slots_source_area(const struct slots_source *slots)
{
    return slots->intake.area;
}

void slots_source_leave_cpu_to_others(struct slots_source *slots)
{
    slots->settings.is_sampled_from_outside = true;
}

bool slots_source_has_senders(const struct slots_source *slots)
{
    return slots->decoder.has_had_sender;
}

struct missed_allocators *slots_source_missed_allocators(struct slots_source *slots)
{
    return &slots->decoder.missed_allocators;
}

const struct execs *slots_source_execs(const struct slots_source *slots)
{
    return &slots->decoder.execs;
}
