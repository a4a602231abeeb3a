#include "recorder/launch/run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recorder/common/environment.h"
#include "recorder/inject/inject.h"
#include "recorder/launch/child.h"
#include "recorder/launch/earlier_log.h"
#include "recorder/launch/probes.h"
#include "recorder/launch/short_command.h"
#include "recorder/launch/unfollowed.h"
#include "recorder/sources/jit/source.h"
#include "recorder/sources/perf/source.h"
#include "recorder/sources/slots/source.h"
#include "recorder/sources/tree/source.h"
#include "recorder/sources/wall/source.h"

/* How long descendants of an ended command get to load the library, before they count as not
 * recorded. */
#define JOINING_PATIENCE_NS SECOND

/* The summary explains a rate under this share of --hz, given enough CPU time to tell. */
#define LOW_RATE_SHARE 0.8
#define LOW_RATE_LEAST_NS (100 * MILLISECOND)

/* The summary mentions --kernel above this share of the CPU time, and this much. */
#define LARGE_SYSTEM_SHARE 0.3
#define LARGE_SYSTEM_NS (200 * MILLISECOND)

/* Beyond this the kernel may skip samples, whose time is then lost. A tick carries all the time
 * since the last one. */
#define MOST_OUTSIDE_HZ 10000

struct run {
    const struct record_job *job;
    const struct run_plan *plan;
    struct collector collector;
    struct slots_source *slots; /* NULL unless the library is preloaded or injected */
    struct child child;         /* its pid is 0 or less unless there is one */
    enum perf_access access;    /* known only if the library is to record CPU time */
    struct perf_source *perf;   /* NULL unless CPU time is sampled from outside */
    struct injection injection;
    struct wall_source *wall;
    struct kernel_frames *kernel;
    bool is_user_only; /* perf events may not sample the kernel's time */
    struct cpu_account earlier_children;
    struct short_command short_command;
};

/* It has what every process used that has been reaped, whether a source knew of it or not. */
static struct cpu_account children_cpu_since(struct cpu_account earlier)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    int64_t user_ns = usage.ru_utime.tv_sec * SECOND + usage.ru_utime.tv_usec * 1000;
    int64_t system_ns = usage.ru_stime.tv_sec * SECOND + usage.ru_stime.tv_usec * 1000;
    return (struct cpu_account){.used_ns = user_ns + system_ns - earlier.used_ns,
                                .system_ns = system_ns - earlier.system_ns};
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
    const struct record_options *options = &run->job->options;
    if (run->job->argv && (options->events & RECORD_CPU) && options->clock != RECORD_CLOCK_TIMER)
        run->access = perf_access_probe();
    struct slots_setup setup = {.may_use_perf = run->access != PERF_ACCESS_NONE,
                                .is_injected = !run->job->argv};
    setup.may_patch = run->job->argv && (options->events & RECORD_HEAP) && !patching_may_kill();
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

static bool add_perf(struct run *run, struct reel_error *error)
{
    const struct record_job *job = run->job;
    struct perf_target target = {.pids = job->argv ? &run->child.pid : job->pids,
                                 .pid_count = job->argv ? 1 : job->pid_count,
                                 .cgroup = job->cgroup,
                                 .is_system = job->is_system,
                                 .program = job->argv ? run->plan->target->path : NULL,
                                 .is_preloaded = job->argv && run->slots};
    run->perf = perf_source_add(&run->collector, &target, &run->is_user_only, error);
    return run->perf;
}

/* For when perf events are denied. Whoever asked for CPU time too gets the refusal. */
static bool add_tree(struct run *run, struct reel_error *error)
{
    const struct record_job *job = run->job;
    return job->options.omits_cpu && (job->argv || job->pid_count) &&
           tree_source_add(&run->collector, job->argv ? &run->child.pid : job->pids,
                           job->argv ? 1 : job->pid_count, job->argv ? run->plan->command : NULL,
                           error);
}

/* Its threads take ticks for their frames, so each sample from outside would be paid for in vain.
 */
static bool python_takes_ticks(const struct run *run)
{
    const struct record_options *options = &run->job->options;
    return run->plan->target->is_python && !options->omits_python && !options->kernel_frames;
}

/* Without the kernel's time, or if this fails, the library sends itself signals. It does so for
 * --lossless too, as the kernel never waits for a reader. */
static void spare_command_signals(struct run *run)
{
    const struct record_options *options = &run->job->options;
    if (options->clock == RECORD_CLOCK_AUTO && !options->lossless &&
        options->hz <= MOST_OUTSIDE_HZ && run->access == PERF_ACCESS_ALL_TIME &&
        !python_takes_ticks(run) && add_perf(run, &(struct reel_error){0}))
        slots_source_leave_cpu_to_others(run->slots);
}

static void add_kernel_frames(struct run *run)
{
    const struct record_job *job = run->job;
    struct journal *journal = run->collector.journal;
    kernel_frames_use_journal(run->kernel, journal);
    if (run->perf)
        perf_source_use_kernel(run->perf, run->kernel);
    if (run->wall)
        wall_source_use_kernel(run->wall, run->kernel);
    unsigned hidden = kernel_frames_hidden(run->kernel);
    if (!run->perf || run->is_user_only) {
        journal_loss(journal, "kernel_time_not_sampled", 1);
    } else if (hidden & KERNEL_HIDES_SYMBOLS) {
        job->warn(
            "--kernel: the kernel hides its symbols from this user, so running threads get one "
            "frame for all of it; run as root, with kernel.kptr_restrict below 2");
    }
    if (run->wall && (hidden & KERNEL_HIDES_SLEEPERS))
        job->warn(
            "--kernel: a blocked thread shows only the function that it waits in; run as root "
            "for all its frames");
}

static bool inject_targets(struct run *run, struct reel_error *error)
{
    const struct record_job *job = run->job;
    run->injection = (struct injection){&run->collector, run->plan->library, .warn = job->warn};
    return inject(&run->injection, job->pids, job->pid_count, error);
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
    run->earlier_children = children_cpu_since((struct cpu_account){0});
    if (job->argv && !fork_command(run, error))
        return RECORD_NO_COMMAND;
    if (run->slots && job->argv)
        spare_command_signals(run);
    else if ((!run->slots || (job->options.events & RECORD_CPU)) && !add_perf(run, error) &&
             !add_tree(run, error))
        return abandon(run);
    if ((job->options.events & RECORD_WALL) &&
        !(run->wall = wall_source_add(&run->collector, error)))
        return abandon(run);
    if (!jit_source_add(&run->collector, error))
        return abandon(run);
    if (job->options.kernel_frames && !(run->kernel = kernel_frames_create())) {
        reel_error_set(error, ENOMEM, "out of memory");
        return abandon(run);
    }

    struct earlier_log earlier;
    earlier_log_keep(&earlier, job->path);
    if (!collector_start(&run->collector, job->path, run->plan->command, error)) {
        earlier_log_drop(&earlier);
        return abandon(run);
    }
    if (run->slots)
        child_ring_on_signal(slots_source_area(run->slots));
    if (run->slots && job->argv)
        short_command_watch(&run->short_command, &run->collector, &run->child,
                            slots_source_execs(run->slots));
    if (run->kernel)
        add_kernel_frames(run);
    if (run->is_user_only)
        job->warn("only user time is sampled; for kernel time, run as root or set "
                  "kernel.perf_event_paranoid to 1");
    if (job->argv && !child_release(&run->child, job->argv[0], error)) {
        earlier_log_restore(&earlier);
        return RECORD_NO_COMMAND;
    }
    if (run->slots && !job->argv && !inject_targets(run, error)) {
        earlier_log_restore(&earlier);
        return RECORD_NO_START;
    }
    earlier_log_drop(&earlier);
    return RECORD_DONE;
}

/* Perf events know a process from its start, but the slots only once it has loaded the library.
 * `busy_ns` is the last time at which there was one. */
static bool expects_processes(const struct run *run, int64_t now_ns, int64_t *busy_ns)
{
    if (run->job->cgroup || run->job->is_system)
        return !perf_source_has_lost_cgroup(run->perf);
    bool has_processes = run->collector.processes.by_key.count;
    if (!run->slots)
        return has_processes;
    if (!run->job->argv)
        return injection_has_processes(&run->injection);
    if (has_processes || !run->child.has_ended)
        *busy_ns = now_ns;
    return now_ns - *busy_ns < JOINING_PATIENCE_NS;
}

/* Not only at the end, as a probe may be set meanwhile. */
static void warn_of_entry_jumps(const struct run *run)
{
    if (run->slots)
        allocator_warnings_tell(&slots_source_missed_allocators(run->slots)->entry_jumps,
                                run->job->warn);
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
        warn_of_entry_jumps(run);
        now_ns = collector_now(collector);
    }
    if (run->job->cgroup && perf_source_has_lost_cgroup(run->perf))
        run->job->warn("the cgroup %s has been removed, and no new one of that path could be "
                       "sampled, which ends the recording",
                       run->job->cgroup);
    if (run->perf || (run->job->options.events & RECORD_CPU))
        collector_count_cpu(collector, children_cpu_since(run->earlier_children));
    return collector_finish(collector, error);
}

static const char *cause_of_low_rate(const struct run *run)
{
    if (run->job->options.clock == RECORD_CLOCK_TIMER)
        return "timers fire only at the kernel's tick";
    if (run->access == PERF_ACCESS_NONE)
        return "perf events are denied here (by kernel.perf_event_paranoid or seccomp), and timers "
               "fire only at the kernel's tick";
    if (run->perf)
        return "some threads were sampled by signals, because they ran Python, were short, had "
               "large stacks or outran the collector";
    if (run->job->options.hz > MOST_OUTSIDE_HZ)
        return "this rate needs signals, and they may take only a quarter of a thread's time";
    if (run->slots && python_takes_ticks(run))
        return "Python frames need signals, which sample system time and short threads only at the "
               "kernel's tick";
    return "signals sample system time, short threads and threads that block or handle SIGTRAP "
           "only at the "
           "kernel's tick; --cpu-clock auto needs none as root or with kernel.perf_event_paranoid "
           "1";
}

static void add_slots_totals(const struct run *run, struct record_summary *summary)
{
    const struct record_job *job = run->job;
    const struct execs *execs = slots_source_execs(run->slots);
    if (job->argv && !slots_source_has_senders(run->slots) &&
        run->plan->target->kind == TARGET_DYNAMIC)
        unfollowed_explain(job, job->argv[0], run->plan->outlook, run->perf);
    for (unsigned i = 0; i < execs->named_count; i++)
        unfollowed_explain(job, execs->named[i].path, execs->named[i].outlook, run->perf);
    allocator_warnings_tell(&slots_source_missed_allocators(run->slots)->missed, job->warn);
    if (job->options.omits_cpu || !job->argv)
        return;
    const struct cpu_account *cpu = &run->collector.cpu;
    summary->sample_count = cpu->sample_count;
    summary->sampled_cpu_ns = cpu->sampled_ns;
    double expected_count = (double)(cpu->sampled_ns - cpu->added_ns) / 1e9 * job->options.hz;
    if ((double)cpu->sample_count < LOW_RATE_SHARE * expected_count &&
        cpu->sampled_ns > LOW_RATE_LEAST_NS)
        summary->low_rate_cause = cause_of_low_rate(run);
}

static void summarize(const struct run *run)
{
    struct record_summary summary = {.log = journal_totals(run->collector.journal),
                                     .duration_ns = run->collector.reached_ns};
    if (run->slots)
        add_slots_totals(run, &summary);
    const struct cpu_account *cpu = &run->collector.cpu;
    double system_share =
        (double)cpu->system_ns / (double)MAX(1, MAX(cpu->used_ns, cpu->sampled_ns));
    if (!run->job->options.kernel_frames && cpu->system_ns > LARGE_SYSTEM_NS &&
        system_share > LARGE_SYSTEM_SHARE)
        summary.system_share = system_share;
    run->job->on_finish(run->job, &summary);
}

enum record_outcome run_recording(const struct record_job *job, const struct run_plan *plan,
                                  int *wait_status, struct reel_error *error)
{
    struct run run = {.job = job, .plan = plan};
    enum record_outcome outcome = begin(&run, error);
    if (outcome == RECORD_DONE && collect(&run, error)) {
        warn_of_entry_jumps(&run);
        summarize(&run);
    } else if (outcome == RECORD_DONE) {
        job->warn("the recording has stopped: %s", error->message);
        outcome = RECORD_CUT_SHORT;
    }
    injection_deinit(&run.injection);
    kernel_frames_destroy(run.kernel);
    collector_deinit(&run.collector);
    if (run.child.pid > 0) {
        child_wait(&run.child);
        *wait_status = run.child.wait_status;
    }
    return outcome;
}
