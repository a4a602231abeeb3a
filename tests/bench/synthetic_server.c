/* synthetic_server OUT.reel EVENTS STACKS [NUMBER]
 *
 * Writes an hour of a server, with at least EVENTS events over STACKS stacks, for measuring the
 * report. Four processes have 500 threads each, all with names of their own. A request is a span on
 * a random thread, with one of 12 routes and one of 4 tenants as labels, and has queries as spans
 * inside it. It runs, waits for a core, allocates, waits for locks and for reads, and reports what
 * it sent. Durations and sizes are random to the last digit. As in real programs, a stack's share
 * falls with its rank, and a stack passes through one route's handler, and through a query or not.
 * It says nothing of the process, the thread, the tenant, the time or the latency.
 *
 * With a NUMBER it is the host "webNUMBER" of a fleet, with 16 threads and one tenant. All such
 * logs have the same stacks, and each has other events. */
#include <math.h>

#include "tests/bench/synthetic.h"

enum {
    PROCESSES = 4,
    THREADS = 2000,
    ROUTES = 12,
    TENANTS = 4,
    THREADS_IN_FLEET = 16,
    PERIOD_NS = 1000000,
};

#define SECOND_NS INT64_C(1000000000)
#define HOUR_NS (3600 * SECOND_NS)

enum {
    CPU,
    ALLOC,
    MUTEX,
    SENT,
    RUNNING,
    RUNNABLE,
    READING,
    IDLE,
    KINDS
};

static struct reel_writer *writer;
static struct reel_kind *kinds[KINDS];
static struct reel_process *processes[PROCESSES];
static struct path *paths;
static uint64_t wanted_events, wanted_stacks, events, stretches;
static size_t route, is_in_query, thread_count = THREADS, tenant_count = TENANTS;
static int64_t idle_from_ns[THREADS];

/* From above 0 to 1. */
static double uniform(void)
{
    return (double)(1 + random_below(1 << 30)) / (1 << 30);
}

/* Log-normal, which has the long tail of real latencies. */
static int64_t around(double median)
{
    return 1 + llround(median * exp(sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform())));
}

/* Zipf's law. */
static size_t ranked_below(size_t limit)
{
    return (size_t)pow((double)limit + 1, 1 - uniform()) - 1;
}

/* Each route has its own stacks, and others in queries. First uses are spread over the log, and
 * leave no stack out. */
static size_t next_stack(void)
{
    static REEL_ARRAY(size_t) used[ROUTES][2];
    static size_t count = 1; /* the first is for idle threads */
    __typeof__(used[0][0]) *own = &used[route][is_in_query];
    bool is_due = !own->count || count * wanted_events * 9 / 10 <= events * wanted_stacks;
    if (!is_due || count == wanted_stacks)
        return own->count ? own->items[ranked_below(own->count)] : 0;
    allocated(reel_array_push(own, count) ? own : NULL);
    return count++;
}

static struct reel_thread *thread_with(size_t number, const struct reel_label *labels,
                                       uint32_t label_count)
{
    char name[16];
    snprintf(name, sizeof name, number < thread_count * 9 / 10 ? "worker-%zu" : "spare-%zu",
             number);
    return allocated(
        reel_catalog_thread(catalog, &(struct reel_thread){.process = processes[number % PROCESSES],
                                                           .tid = 1000 + (uint32_t)number,
                                                           .name = name,
                                                           .labels = labels,
                                                           .label_count = label_count}));
}

/* `at` has the thread, the time and the stretch. What lasts moves the time on. */
static void add(struct reel_event *at, int kind, size_t stack, int64_t value)
{
    struct reel_event event = *at;
    event.kind = kinds[kind];
    event.stack = paths[stack].stack;
    event.value = value;
    if (kind == ALLOC) {
        allocate(writer, &event, stack);
        event.value = stack % 3 ? event.value : around(4000); /* a third have no fixed size */
    }
    reel_writer_event(writer, &event);
    events++;
    if (event.kind->sampling == REEL_SAMPLING_WALL)
        at->time_ns += value;
}

static void work(struct reel_event *at, uint64_t samples)
{
    for (uint64_t i = 0; i < samples; i++) {
        size_t stack = next_stack();
        add(at, RUNNING, stack, PERIOD_NS);
        add(at, CPU, stack, PERIOD_NS);
        if (random_below(2))
            add(at, ALLOC, next_stack(), 0);
        if (!random_below(8))
            add(at, RUNNABLE, stack, around(200000));
        if (!random_below(8)) {
            int64_t wait_ns = around(150000);
            add(at, MUTEX, stack = next_stack(), wait_ns);
            add(at, READING, stack, wait_ns);
        }
    }
}

static struct reel_stretch enter(struct reel_event *at, const char *name)
{
    struct reel_stretch stretch = {at->thread, name, 0, ++stretches, at->stretch, at->time_ns};
    at->stretch = stretch.serial;
    return stretch;
}

static void leave(struct reel_event *at, struct reel_stretch stretch)
{
    stretch.duration_ns = at->time_ns - stretch.start_ns;
    reel_writer_stretch(writer, &stretch);
    at->stretch = stretch.parent_serial;
}

static void idle_until(size_t thread, int64_t time_ns)
{
    struct reel_event at = {.thread = thread_with(thread, NULL, 0),
                            .time_ns = idle_from_ns[thread]};
    if (time_ns > at.time_ns)
        add(&at, IDLE, 0, time_ns - at.time_ns);
    idle_from_ns[thread] = at.time_ns;
}

static void serve(int64_t time_ns, bool is_slow)
{
    char path[16], tenant[16];
    snprintf(path, sizeof path, "/api/%zu", route = ranked_below(ROUTES));
    snprintf(tenant, sizeof tenant, "t%d", (int)random_below(tenant_count));
    size_t thread = random_below(thread_count);
    idle_until(thread, time_ns);
    const struct reel_label labels[] = {{"route", path}, {"tenant", tenant}};
    struct reel_event at = {.thread = thread_with(thread, labels, 2),
                            .time_ns = idle_from_ns[thread]};
    struct reel_stretch request = enter(&at, "request");
    work(&at, (uint64_t)around(is_slow ? 20 : 3));
    for (uint64_t queries = random_below(3); queries > 0; queries--) {
        struct reel_stretch query = enter(&at, "query");
        is_in_query = 1;
        work(&at, 1);
        add(&at, READING, next_stack(), around(5000000));
        is_in_query = 0;
        leave(&at, query);
    }
    add(&at, SENT, next_stack(), around(2000));
    leave(&at, request);
    idle_from_ns[thread] = at.time_ns;
}

static void read_usage(int64_t time_ns)
{
    for (size_t i = 0; i < PROCESSES; i++)
        reel_writer_usage(writer,
                          &(struct reel_usage){processes[i], time_ns,
                                               .threads = (uint32_t)(thread_count / PROCESSES),
                                               .rss_bytes = (INT64_C(7) << 30) + time_ns / 4000 +
                                                            around(1 << 20) / 4096 * 4096});
}

static void write_hour(void)
{
    static const char *const phases[] = {"warm-up", "steady", "drain"};
    size_t phase = 0;
    uint64_t due = 0;
    for (int64_t second = 0; second < HOUR_NS / SECOND_NS - 10; second++) {
        if (second >= (int64_t)phase * 1200)
            reel_writer_mark(writer, &(struct reel_mark){second * SECOND_NS, phases[phase++]});
        read_usage(second * SECOND_NS);
        bool is_spike = second >= 2000 && second < 2040;
        uint64_t share = 1 + wanted_events / (3590 + 40 * 3) * (is_spike ? 4 : 1);
        /* A request is many events. In a fleet's small logs, what it has too many counts later. */
        due = (thread_count == THREADS ? events : due) + share;
        for (uint64_t first = events; events < due;)
            serve(second * SECOND_NS + (int64_t)((events - first) * SECOND_NS / share), is_spike);
    }
    for (size_t thread = 0; thread < thread_count; thread++)
        idle_until(thread, HOUR_NS);
}

static struct reel_kind *plain_kind(enum reel_sampling sampling, uint64_t period, const char *name,
                                    const char *unit)
{
    return make_kind(writer, (struct reel_kind){.sampling = sampling, period, name, unit});
}

static struct reel_kind *wall_kind(enum reel_state state, const char *reason)
{
    return make_kind(
        writer,
        (struct reel_kind){
            .sampling = REEL_SAMPLING_WALL, PERIOD_NS, "wall", "nanoseconds", state, reason});
}

static void make_kinds(void)
{
    kinds[CPU] = plain_kind(REEL_SAMPLING_CPU, PERIOD_NS, "cpu", "nanoseconds");
    kinds[ALLOC] = plain_kind(REEL_SAMPLING_HEAP, 512 << 10, "alloc", "bytes");
    kinds[MUTEX] = plain_kind(REEL_SAMPLING_WAIT, 100000, "mutex", "nanoseconds");
    kinds[SENT] = plain_kind(REEL_SAMPLING_NONE, 0, "sent", "bytes");
    kinds[RUNNING] = wall_kind(REEL_STATE_RUNNING, NULL);
    kinds[RUNNABLE] = wall_kind(REEL_STATE_RUNNABLE, NULL);
    kinds[READING] = wall_kind(REEL_STATE_BLOCKED, "read");
    kinds[IDLE] = wall_kind(REEL_STATE_BLOCKED, "epoll_wait");
}

int main(int argc, char **argv)
{
    uint64_t number = 0;
    if (argc < 4 || argc > 5 || (argc == 5 && !reel_parse_count(argv[4], 0, 1000000, &number)) ||
        !reel_parse_count(argv[2], 1, 1000000000, &wanted_events) ||
        !reel_parse_count(argv[3], 1, wanted_events, &wanted_stacks)) {
        fputs("usage: synthetic_server OUT.reel EVENTS STACKS [NUMBER]\n", stderr);
        return 2;
    }
    if (argc == 5) {
        snprintf(host, sizeof host, "web%d", (int)number);
        thread_count = THREADS_IN_FLEET;
        tenant_count = 1;
    }
    writer = begin_log(argv[1], wanted_events);
    make_kinds();
    for (uint32_t i = 0; i < PROCESSES; i++) {
        processes[i] = allocated(reel_catalog_process(
            catalog, &(struct reel_process){
                         .serial = i + 1, .pid = 1000 + i, .end_ns = -1, .command = "server"}));
        reel_writer_process(writer, processes[i]);
    }
    paths = make_paths(wanted_stacks);
    if (argc == 5)
        random_state = (number + 1) * 0x9e3779b97f4a7c15u;
    write_hour();
    free(paths);
    end_log(writer, HOUR_NS);
    return 0;
}
