#include "recorder/launch/run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "recorder/common/environment.h"
#include "recorder/launch/child.h"
#include "recorder/launch/earlier_log.h"
#include "recorder/launch/perf_access.h"
#include "recorder/sources/perf/source.h"
#include "recorder/sources/slots/source.h"

/* How long descendants of an ended command get to load the library, before they count as not
 * recorded. */
#define JOINING_PATIENCE_NS SECOND

/* The summary explains a rate under this share of --hz, given enough CPU time to tell. */
#define LOW_RATE_SHARE 0.8
#define LOW_RATE_LEAST_NS (100 * MILLISECOND)

struct run {
    const struct record_job *job;
    const struct run_plan *plan;
    struct collector collector;
    struct slots_source *slots; /* NULL unless the library is preloaded */
    struct child child;         /* its pid is 0 or less unless there is one */
};

static bool seccomp_spares_perf(void)
{
    return prctl(PR_GET_SECCOMP) > 0 && perf_access_probe() != PERF_ACCESS_NONE;
}

/* AddressSanitizer ends a program in which it is not the first library. The library tells it not
 * to, but is not heard if the program has default options of its own. */
static void reassure_address_sanitizer(void)
{
    char *options;
    if (asprintf(&options, "verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: "") < 0)
        return;
    setenv("ASAN_OPTIONS", options, 1);
    free(options);
}

static bool add_slots(struct run *run, struct reel_error *error)
{
    struct slots_setup setup = {.events = run->job->options.events};
    if (run->plan->samples_from_outside)
        setup.events &= ~(uint32_t)RECORD_CPU;
    setup.seccomp_spares_perf = (setup.events & RECORD_CPU) && seccomp_spares_perf();
    return (run->slots = slots_source_add(&run->collector, &setup, error));
}

static bool fork_command(struct run *run, struct reel_error *error)
{
    const struct target *target = run->plan->target;
    if (run->slots && target->uses_address_sanitizer)
        reassure_address_sanitizer();
    if (!run->slots || target->kind == TARGET_FOREIGN)
        return child_fork(&run->child, target->path, run->job->argv, environ, error);
    char contact[CONTACT_TEXT_SIZE];
    contact_format(&run->collector.contact, contact);
    struct environment_plan plan = {environ, run->plan->library, contact};
    void *room = malloc(environment_room(&plan));
    if (!room)
        return reel_fail(error, ENOMEM, "out of memory");
    bool forked = child_fork(&run->child, target->path, run->job->argv,
                             environment_build(&plan, ENVIRONMENT_ADD, room), error);
    free(room);
    return forked;
}

static enum record_outcome abandon(struct run *run)
{
    if (run->child.pid > 0)
        child_abandon(&run->child);
    return RECORD_NO_START;
}

/* The command is forked after the slots, which its environment names, and before perf events, which
 * need its pid. It execs once the log exists. */
static enum record_outcome begin(struct run *run, struct reel_error *error)
{
    const struct record_job *job = run->job;
    if (!collector_init(&run->collector, &job->options, error) ||
        (run->plan->library && !add_slots(run, error)))
        return RECORD_NO_START;
    if (job->argv && !fork_command(run, error))
        return RECORD_NO_COMMAND;
    bool is_user_only = false;
    if (run->plan->samples_from_outside &&
        !perf_source_add(&run->collector, job->argv ? run->child.pid : job->pid,
                         job->argv ? run->plan->target->path : NULL, &is_user_only, error))
        return abandon(run);

    struct earlier_log earlier;
    earlier_log_keep(&earlier, job->path);
    if (!collector_start(&run->collector, job->path, run->plan->command, error)) {
        earlier_log_drop(&earlier);
        return abandon(run);
    }
    if (run->slots)
        child_ring_on_signal(slots_source_area(run->slots));
    if (is_user_only)
        job->warn("only user time is sampled; for kernel time, run as root or set "
                  "kernel.perf_event_paranoid to 1");
    if (job->argv && !child_release(&run->child, job->argv[0], error)) {
        earlier_log_restore(&earlier);
        return RECORD_NO_COMMAND;
    }
    earlier_log_drop(&earlier);
    return RECORD_DONE;
}

/* Perf events know a process from its start, but the slots only once it has loaded the library.
 * `busy_ns` is the last time at which there was one. */
static bool expects_processes(const struct run *run, int64_t now_ns, int64_t *busy_ns)
{
    bool has_processes = run->collector.processes.by_key.count;
    if (!run->slots)
        return has_processes;
    if (has_processes || !run->child.has_ended)
        *busy_ns = now_ns;
    return now_ns - *busy_ns < JOINING_PATIENCE_NS;
}

static bool collect(struct run *run, struct reel_error *error)
{
    struct collector *collector = &run->collector;
    int64_t now_ns = collector_now(collector), busy_ns = now_ns;
    int64_t deadline_ns = run->job->duration_ns ? now_ns + run->job->duration_ns : INT64_MAX;
    while ((!run->job->argv || child_reap(&run->child)) && !child_stop_requested() &&
           now_ns < deadline_ns && expects_processes(run, now_ns, &busy_ns)) {
        if (!collector_step(collector, error))
            return false;
        now_ns = collector_now(collector);
    }
    return collector_finish(collector, error);
}

static const char *cause_of_low_rate(const struct record_options *options)
{
    if (options->timer_only)
        return "timers fire only at the kernel's tick";
    switch (perf_access_probe()) {
    case PERF_ACCESS_NONE:
        return "perf events are denied here (by kernel.perf_event_paranoid or seccomp), and timers "
               "fire only at the kernel's tick";
    case PERF_ACCESS_USER_TIME:
        return "system time is sampled only at the kernel's tick, unless you are root or "
               "kernel.perf_event_paranoid is 1";
    default:
        return "the rate falls for short threads, for stacks that are slow to walk, and for the "
               "system time of a process that has dropped root";
    }
}

static void add_slots_totals(const struct run *run, struct record_summary *summary)
{
    const struct record_job *job = run->job;
    struct slots_totals totals = slots_source_totals(run->slots);
    if (!run->collector.processes.started_count && run->plan->target->kind == TARGET_DYNAMIC)
        job->warn("%s did not load libstackreel, so nothing of it was recorded", job->argv[0]);
    if (*totals.unfollowed_program)
        job->warn("%s could not be preloaded (it is static or setuid, or cannot read the library), "
                  "so it was not recorded; record it directly or with --pid",
                  totals.unfollowed_program);
    summary->sample_count = totals.sample_count;
    summary->sampled_cpu_ns = totals.sampled_cpu_ns;
    double expected_count = (double)totals.sampled_cpu_ns / 1e9 * job->options.hz;
    if ((double)totals.sample_count < LOW_RATE_SHARE * expected_count &&
        totals.sampled_cpu_ns > LOW_RATE_LEAST_NS)
        summary->low_rate_cause = cause_of_low_rate(&job->options);
}

static void summarize(const struct run *run)
{
    struct record_summary summary = {.log = journal_totals(run->collector.journal),
                                     .duration_ns = run->collector.reached_ns};
    if (run->slots)
        add_slots_totals(run, &summary);
    run->job->on_finish(run->job, &summary);
}

enum record_outcome run_recording(const struct record_job *job, const struct run_plan *plan,
                                  int *wait_status, struct reel_error *error)
{
    struct run run = {.job = job, .plan = plan};
    enum record_outcome outcome = begin(&run, error);
    if (outcome == RECORD_DONE && collect(&run, error)) {
        summarize(&run);
    } else if (outcome == RECORD_DONE) {
        job->warn("the recording has stopped: %s", error->message);
        outcome = RECORD_CUT_SHORT;
    }
    collector_deinit(&run.collector);
    if (run.child.pid > 0) {
        child_wait(&run.child);
        *wait_status = run.child.wait_status;
    }
    return outcome;
}
