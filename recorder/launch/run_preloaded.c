#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/common/environment.h"
#include "recorder/launch/child.h"
#include "recorder/launch/earlier_log.h"
#include "recorder/launch/perf_access.h"
#include "recorder/launch/run.h"

/* How long descendants of an ended command get to join, before they count as not recorded. */
#define JOINING_PATIENCE_NS SECOND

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

static bool start_command(const struct run *run, const char *library,
                          const struct collector *collector, struct child *child,
                          struct reel_error *error)
{
    if (run->target->uses_address_sanitizer)
        reassure_address_sanitizer();
    char contact[CONTACT_TEXT_SIZE];
    contact_format(collector_contact(collector), contact);
    struct environment_plan plan = {environ, library, contact};
    void *room = malloc(environment_room(&plan));
    if (!room)
        return reel_fail(error, ENOMEM, "out of memory");
    char **envp = run->target->kind == TARGET_FOREIGN
                      ? environ
                      : environment_build(&plan, ENVIRONMENT_ADD, room);
    bool started = child_fork(child, run->target->path, run->argv, envp, error) &&
                   child_release(child, run->argv[0], error);
    free(room);
    return started;
}

static bool collect(const struct run *run, struct collector *collector, struct child *child,
                    struct reel_error *error)
{
    int64_t now_ns = monotonic_ns(), needed_ns = now_ns;
    int64_t deadline_ns = run->duration_ns ? now_ns + run->duration_ns : INT64_MAX;
    while (child_reap(child) && !child_stop_requested() && now_ns < deadline_ns &&
           now_ns - needed_ns < JOINING_PATIENCE_NS) {
        if (!collector_step(collector, error))
            return false;
        now_ns = monotonic_ns();
        if (!child->has_ended || collector_living_hosts(collector))
            needed_ns = now_ns;
    }
    return collector_finish(collector, error);
}

enum run_outcome run_preloaded(const struct run *run, int *wait_status, struct reel_error *error)
{
    char library[PATH_MAX];
    if (!target_find_library(library, error))
        return RUN_NO_LOG;
    struct collector_setup setup = {
        .path = run->path,
        .command = run->command,
        .options = run->options,
        .seccomp_spares_perf = (run->options.events & RECORD_CPU) && seccomp_spares_perf(),
    };
    struct earlier_log earlier;
    earlier_log_keep(&earlier, run->path);
    struct collector *collector = collector_create(&setup, error);
    if (!collector) {
        earlier_log_drop(&earlier);
        return RUN_NO_LOG;
    }
    child_ring_on_signal(collector_area(collector));
    struct child child;
    if (!start_command(run, library, collector, &child, error)) {
        collector_destroy(collector);
        earlier_log_restore(&earlier);
        return RUN_NO_EXEC;
    }
    earlier_log_drop(&earlier);

    bool recorded = collect(run, collector, &child, error);
    struct collector_totals totals = collector_totals(collector);
    run->on_end(run, &totals, recorded ? NULL : error);
    collector_destroy(collector);
    child_wait(&child);
    *wait_status = child.wait_status;
    return recorded ? RUN_RECORDED : RUN_LOG_FAILED;
}
