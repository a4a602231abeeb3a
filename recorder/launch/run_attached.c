#include <poll.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/collector/reception.h"
#include "recorder/launch/child.h"
#include "recorder/launch/earlier_log.h"
#include "recorder/launch/run.h"
#include "recorder/sources/perf/attach.h"

#define SLEEP_MS 20
#define FLUSH_NS (150 * MILLISECOND)

struct sampling {
    struct attachment *attachment;
    struct journal *journal;
    struct contact contact;
    int reception;
    int64_t origin_ns, elapsed_ns;
    struct child *child; /* NULL for a process that was running */
};

static bool sample(struct sampling *sampling, int64_t duration_ns, struct reel_error *error)
{
    struct pollfd sources[] = {{attach_descriptor(sampling->attachment), POLLIN, 0},
                               {sampling->reception, POLLIN, 0}};
    int64_t next_flush_ns = 0;
    bool is_writing = true;
    while (is_writing && attach_drain(sampling->attachment) && !child_stop_requested() &&
           (!duration_ns || sampling->elapsed_ns < duration_ns)) {
        poll(sources, 2, SLEEP_MS);
        reception_serve(sampling->reception, &sampling->contact, sampling->journal,
                        sampling->origin_ns);
        if (sampling->child)
            child_reap(sampling->child);
        sampling->elapsed_ns = monotonic_ns() - sampling->origin_ns;
        if (sampling->elapsed_ns >= next_flush_ns) {
            next_flush_ns = sampling->elapsed_ns + FLUSH_NS;
            is_writing = journal_flush(sampling->journal, sampling->elapsed_ns, error);
        }
    }
    attach_end(sampling->attachment);
    sampling->elapsed_ns = monotonic_ns() - sampling->origin_ns;
    return is_writing && journal_finish(sampling->journal, sampling->elapsed_ns, error);
}

static enum run_outcome record(const struct run *run, struct sampling *sampling,
                               struct reel_error *error)
{
    struct earlier_log earlier;
    earlier_log_keep(&earlier, run->path);
    sampling->journal = reception_start_journal(run->path, run->options.capacity, run->command,
                                                &sampling->contact, &sampling->origin_ns, error);
    if (!sampling->journal) {
        earlier_log_drop(&earlier);
        if (sampling->child)
            child_abandon(sampling->child);
        return RUN_NO_LOG;
    }
    if (!attach_sees_kernel_time(sampling->attachment))
        run->warn("only user time is sampled; for kernel time, run as root or set "
                  "kernel.perf_event_paranoid to 1");
    attach_begin(sampling->attachment, sampling->journal, sampling->origin_ns);
    if (sampling->child && !child_release(sampling->child, run->argv[0], error)) {
        earlier_log_restore(&earlier);
        return RUN_NO_EXEC;
    }
    earlier_log_drop(&earlier);

    bool recorded = sample(sampling, run->duration_ns, error);
    struct collector_totals totals = {.log = journal_totals(sampling->journal),
                                      .duration_ns = sampling->elapsed_ns,
                                      .process_count = 1,
                                      .unfollowed_program = ""};
    run->on_end(run, &totals, recorded ? NULL : error);
    return recorded ? RUN_RECORDED : RUN_LOG_FAILED;
}

enum run_outcome run_attached(const struct run *run, int *wait_status, struct reel_error *error)
{
    struct child child;
    struct sampling sampling = {.contact = contact_create(), .child = run->argv ? &child : NULL};
    if (sampling.child && !child_fork(&child, run->target->path, run->argv, environ, error))
        return RUN_NO_EXEC;
    sampling.attachment =
        attach_to(sampling.child ? child.pid : run->pid, sampling.child ? run->target->path : NULL,
                  &run->options, error);
    if (!sampling.attachment) {
        if (sampling.child)
            child_abandon(&child);
        return RUN_NO_SAMPLING;
    }
    sampling.reception = reception_open(&sampling.contact);
    enum run_outcome outcome = record(run, &sampling, error);
    attach_close(sampling.attachment);
    if (sampling.journal)
        journal_destroy(sampling.journal);
    if (sampling.reception >= 0)
        close(sampling.reception);
    if (sampling.child) {
        child_wait(&child);
        *wait_status = child.wait_status;
    }
    return outcome;
}
