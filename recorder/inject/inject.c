#include "recorder/inject/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/inject/search.h"
#include "recorder/launch/child.h"

/* For a safe point. */
#define PATIENCE_NS (5 * SECOND)
#define DESCENDANT_PATIENCE_NS (2 * SECOND)

#define QUICK_ANSWER_MS 5

/* A stop makes some calls fail, until the tracer has mended that. So the tracer is a process that
 * no signal for `record` or its group reaches. It ends once nobody waits for its answer. */
static _Noreturn void run_tracer(struct search *search)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGCHLD, SIG_DFL); /* with SA_NOCLDSTOP, stops would go unannounced */
    setsid();
    struct search_answer answer = {0};
    search_and_load(search, &answer);
    _exit(write(search->answer_pipe, &answer, sizeof answer) != sizeof answer);
}

static bool await_answer(struct collector *collector, int answer_pipe, struct search_answer *answer)
{
    struct reel_error *error = &answer->error;
    while (poll(&(struct pollfd){answer_pipe, POLLIN, 0}, 1, QUICK_ANSWER_MS) <= 0) {
        if (child_stop_requested())
            return reel_fail(error, EINTR, "the wait for it was interrupted");
        if (!collector_step(collector, error))
            return false;
    }
    if (read(answer_pipe, answer, sizeof *answer) != sizeof *answer)
        return reel_fail(error, ECHILD, "the process that traced it was killed");
    return !error->code;
}

static bool ask_tracer(struct injection *injection, pid_t pid, int64_t patience_ns,
                       struct search_answer *answer)
{
    struct reel_error *error = &answer->error;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return reel_fail_errno(error, "cannot make a pipe");
    pid_t tracer = fork();
    if (tracer == 0) {
        close(ends[0]);
        run_tracer(&(struct search){pid, injection->library, &injection->collector->contact,
                                    injection->collector->journal, patience_ns, ends[1]});
    }
    close(ends[1]);
    bool has_joined = tracer < 0 ? reel_fail_errno(error, "cannot start a process to trace it")
                                 : await_answer(injection->collector, ends[0], answer);
    close(ends[0]);
    while (tracer > 0 && waitpid(tracer, NULL, 0) < 0 && errno == EINTR)
        continue;
    return has_joined;
}

static bool refuse(pid_t pid, const struct search_answer *answer, struct reel_error *error)
{
    return reel_fail(error, answer->error.code, "cannot load the recorder into process %d: %s", pid,
                     answer->error.message);
}

static bool inject_one(struct injection *injection, pid_t pid, int64_t patience_ns,
                       struct reel_error *error)
{
    struct search_answer answer = {0};
    if (pid_list_has(&injection->joined, pid))
        return true;
    /* A child that was forked meanwhile is in this recording already. */
    bool is_in = ask_tracer(injection, pid, patience_ns, &answer) || answer.error.code == EALREADY;
    struct journal *journal = injection->collector->journal;
    journal_loss(journal, "inject_calls_cut_short", answer.cut_calls);
    if (answer.cut_calls)
        injection->warn("process %d was sent a signal that it ignores just as it was traced; a "
                        "call such as a write may have been cut short by that",
                        pid);
    if (answer.exposed_other_threads)
        injection->warn("a thread that the signals of process %d are sent to had to be stopped; if "
                        "one that it ignores came just then, another thread's call may have been "
                        "interrupted",
                        pid);
    if (!is_in)
        return refuse(pid, &answer, error);
    uint32_t events = injection->collector->options.events;
    journal_loss(journal, "heap_before_attach", events & RECORD_HEAP ? 1 : 0);
    journal_loss(journal, "mappings_before_attach", events & RECORD_MMAP ? 1 : 0);
    journal_loss(journal, "waits_before_attach", events & (RECORD_MUTEX | RECORD_BLOCK) ? 1 : 0);
    journal_loss(journal, "inject_old_static_library", answer.misses_own_events);
    if (answer.misses_own_events)
        injection->warn("process %d has an older static libstackreel, so its own events and labels "
                        "are not recorded; link it with this release's",
                        pid);
    return reel_array_push(&injection->joined, pid) || reel_fail(error, ENOMEM, "out of memory");
}

static bool is_alive(pid_t pid)
{
    struct proc_status status;
    return proc_status(pid, &status) && !status.has_ended;
}

/* They are listed once their ancestors have joined, whose later children then need no help. */
static void inject_descendants(struct injection *injection, const pid_t *pids, size_t count)
{
    struct journal *journal = injection->collector->journal;
    pid_list all = {0};
    journal_check_memory(journal, proc_descendants(pids, count, &all));
    for (size_t i = 0; i < all.count; i++) {
        struct reel_error error;
        if (child_stop_requested()) {
            journal_loss(journal, "inject_processes_refused",
                         !pid_list_has(&injection->joined, all.items[i]));
        } else if (!inject_one(injection, all.items[i], DESCENDANT_PATIENCE_NS, &error) &&
                   is_alive(all.items[i])) {
            injection->warn("%s", error.message);
            journal_loss(journal, "inject_processes_refused", 1);
        }
    }
    free(all.items);
}

/* A thread's id stands for its process. */
static pid_t process_of(pid_t id)
{
    struct proc_status status;
    return proc_status(id, &status) ? status.pid : id;
}

bool inject(struct injection *injection, const pid_t *pids, size_t count, struct reel_error *error)
{
    /* So that the first is not loaded in vain. */
    for (size_t i = 1; i < count; i++) {
        struct search_answer answer = {0};
        if (!ask_tracer(injection, process_of(pids[i]), SEARCH_ONLY_CHECKS, &answer))
            return refuse(process_of(pids[i]), &answer, error);
    }
    for (size_t i = 0; i < count; i++) {
        if (inject_one(injection, process_of(pids[i]), PATIENCE_NS, error))
            continue;
        for (size_t j = 0; j < injection->joined.count; j++)
            injection->warn("process %d had already loaded the recorder, and goes on unrecorded",
                            injection->joined.items[j]);
        return false;
    }
    inject_descendants(injection, pids, count);
    return true;
}

/* The collector learns late of a process that joins, and never of the end of one that is killed in
 * an inner pid namespace. */
bool injection_has_processes(const struct injection *injection)
{
    struct processes *processes = &injection->collector->processes;
    FOR_EACH_PROCESS (process, processes)
        if (process_is_visible(processes, process))
            return true;
    for (size_t i = 0; i < injection->joined.count; i++)
        if (is_alive(injection->joined.items[i]))
            return true;
    return false;
}

void injection_deinit(struct injection *injection)
{
    free(injection->joined.items);
}
