/* The loop that all sources share, and that they hold exactly the definitions that they need. */
#include "recorder/common/messages.h"
#include "recorder/sources/perf/source.h"
#include "recorder/sources/slots/source.h"
#include "tests/unit/support/log_world.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct collector collector;
static struct reel_error error;

/* A source whose records are only times. */
struct scripted {
    struct source source;
    int64_t next_ns, step_ns, last_ns, horizon_ns;
    int forgotten_count;
};

static REEL_ARRAY(int64_t) decoded;

static void do_nothing(struct source *source)
{
    (void)source;
}

static void sleep_not(struct source *source, int64_t timeout_ns)
{
    (void)source, (void)timeout_ns;
}

static int64_t fetch(struct source *source, int64_t now_ns)
{
    int64_t horizon_ns = ((struct scripted *)source)->horizon_ns;
    return horizon_ns < now_ns ? horizon_ns : now_ns;
}

static int64_t decode(struct source *source, int64_t limit_ns, size_t *budget)
{
    struct scripted *script = (struct scripted *)source;
    for (; script->next_ns <= script->last_ns; script->next_ns += script->step_ns, --*budget) {
        if (script->next_ns > limit_ns || !*budget)
            return script->next_ns;
        world_require(reel_array_push(&decoded, script->next_ns));
    }
    return INT64_MAX;
}

static void forget(struct source *source, struct process *process, int64_t time_ns)
{
    (void)process, (void)time_ns;
    ((struct scripted *)source)->forgotten_count++;
}

static void review(struct source *source, int64_t time_ns, bool is_last)
{
    (void)source, (void)time_ns, (void)is_last;
}

static struct scripted *add_script(int64_t first_ns, int64_t step_ns, int64_t last_ns)
{
    static const struct source_type type = {do_nothing, sleep_not,  fetch,      decode, forget,
                                            review,     do_nothing, do_nothing, NULL};
    struct scripted *script = collector_add_source(&collector, &type, sizeof *script, &error);
    world_require(script);
    *script = (struct scripted){script->source, first_ns, step_ns, last_ns, INT64_MAX, 0};
    return script;
}

static int set_up(void **state)
{
    (void)state;
    struct record_options options = record_default_options();
    options.wait_threshold_ns = 0;
    return collector_init(&collector, &options, &error) ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    collector_deinit(&collector);
    free(decoded.items);
    memset(&decoded, 0, sizeof decoded);
    return 0;
}

static void start(void)
{
    world_require(collector_start(&collector, WORLD_LOG, "test", &error));
}

static size_t catalog_bytes_after_sweep(void)
{
    journal_sweep(collector.journal);
    return reel_catalog_bytes(journal_catalog(collector.journal));
}

static void sources_take_turns_in_the_order_of_time(void **state)
{
    (void)state;
    add_script(2, 3, 90000);
    add_script(0, 7, 70000);
    add_script(50000, 1, 60000);
    start();
    usleep(100); /* records from after the end are not decoded */
    assert_true(collector_finish(&collector, &error));
    assert_int_equal(decoded.count, 30000 + 10001 + 10001);
    for (size_t i = 1; i < decoded.count; i++)
        assert_true(decoded.items[i - 1] <= decoded.items[i]);
}

static void no_source_passes_the_horizon_of_another(void **state)
{
    (void)state;
    add_script(1, 1, 100);
    struct scripted *late = add_script(1000, 1, 0);
    late->horizon_ns = 40;
    start();
    assert_true(collector_step(&collector, &error));
    assert_int_equal(decoded.count, 40);
    assert_int_equal(collector.reached_ns, 40);
    late->horizon_ns = INT64_MAX;
    assert_true(collector_step(&collector, &error));
    assert_int_equal(decoded.count, 100);
}

static struct process *announce(const struct scripted *script, const char *command, int64_t time_ns)
{
    struct announcement news = {.source = script->source.index,
                                .state_size = 1,
                                .pid = 7,
                                .time_ns = time_ns,
                                .command = command};
    struct process *process = processes_announce(&collector.processes, &news);
    world_require(process);
    return process;
}

static void two_sources_share_a_process_until_one_tells_of_the_next(void **state)
{
    (void)state;
    struct scripted *one = add_script(1, 1, 0), *other = add_script(1, 1, 0);
    start();
    struct process *first = announce(one, "first", 10);
    assert_ptr_equal(announce(other, "first, again", 20), first);
    struct reel_process *definition = reel_hold(first->definition);
    assert_int_equal(one->forgotten_count + other->forgotten_count, 0);

    assert_string_equal(announce(other, "second", 30)->definition->command, "second");
    assert_int_equal(definition->end_ns, 30);
    assert_int_equal(one->forgotten_count, 1);
    assert_int_equal(other->forgotten_count, 1);
    assert_true(collector_finish(&collector, &error));
    assert_int_equal(one->forgotten_count, 1);
    assert_int_equal(other->forgotten_count, 2);
    assert_int_equal(collector.processes.started_count, 2);
}

static void a_region_lasts_where_nothing_covers_it(void **state)
{
    (void)state;
    struct reel_module library = {.bias = 0x1000}, same_library = library, other = {.bias = 0x2000};
    struct mapped_file *file = (struct mapped_file *)&collector; /* never read */
    struct address_space space = {0};
    assert_true(space_add(&space, (struct region){0x2000, 0x3000, &library, file, false}));
    assert_true(space_add(&space, (struct region){0x1000, 0x5000, &same_library, NULL, false}));
    assert_true(space_add(&space, (struct region){0x2000, 0x2800, &other, NULL, false}));

    assert_null(space_find(&space, 0xfff));
    assert_ptr_equal(space_find(&space, 0x1fff)->module, &same_library);
    assert_ptr_equal(space_find(&space, 0x2000)->module, &other);
    assert_null(space_find(&space, 0x2000)->file);
    assert_ptr_equal(space_find(&space, 0x2800)->file, file);
    assert_null(space_find(&space, 0x5000));
    assert_int_equal(library.object.holders, 0);
    assert_int_equal(same_library.object.holders, 2);
    space_deinit(&space);
    assert_int_equal(same_library.object.holders + other.object.holders, 0);
}

/* A definition that is used but not held fails this under AddressSanitizer. One that is held too
 * long fails it anywhere. */
static void the_perf_source_holds_what_it_needs_and_no_more(void **state)
{
    (void)state;
    int go[2];
    world_require(pipe(go) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(go[1]);
        if (read(go[0], &(char){0}, 1) == 1)
            execl("/bin/sh", "sh", "-c",
                  "spin='i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done';"
                  "eval $spin; printf renamed >/proc/self/comm; (eval $spin); sh -c \"$spin\"",
                  NULL);
        _exit(1);
    }
    struct perf_target target = {.pids = &child, .pid_count = 1, .program = "/bin/sh"};
    if (!perf_source_add(&collector, &target, &(bool){false}, &error))
        fail_msg("%s", error.message);
    start();
    size_t kind_bytes = sizeof(struct reel_kind) + 100;
    assert_int_equal(write(go[1], "", 1), 1);
    while (collector.processes.by_key.count) {
        assert_true(collector_step(&collector, &error));
        journal_sweep(collector.journal);
    }
    assert_true(collector_finish(&collector, &error));
    assert_int_equal(waitpid(child, NULL, 0), child);
    close(go[0]);
    close(go[1]);
    assert_true(collector.processes.started_count >= 3);
    assert_true(journal_totals(collector.journal).events > 10);
    assert_true(catalog_bytes_after_sweep() < kind_bytes);
}

/* Commits one message for the process with serial `serial`, decodes it, and sweeps. */
static void send_message(struct shared_area *area, uint32_t serial, const char *bytes, size_t size)
{
    uint32_t length;
    assert_true(slot_claim(area->slots, slot_state(serial, 0), SMALL_SLOT_SIZE / 2, &length));
    uint8_t *data = slot_data(area, 0), *at = data + length;
    if (*bytes == MESSAGE_CONTEXT) {
        *at++ = MESSAGE_CONTEXT;
        at = put_varint(put_varint(put_varint(at, (uint64_t)monotonic_ns()), serial), 7);
    } else {
        at = put_raw(at, bytes, size);
    }
    slot_commit(area->slots, (uint32_t)(at - data));
    shared_ring(area);
    assert_true(collector_step(&collector, &error));
    journal_sweep(collector.journal);
}

static void the_slots_source_holds_what_it_needs_and_no_more(void **state)
{
    (void)state;
    struct slots_setup setup = {0};
    struct slots_source *slots = slots_source_add(&collector, &setup, &error);
    world_require(slots);
    start();
    size_t kind_bytes = catalog_bytes_after_sweep();
    struct shared_area *area = slots_source_area(slots);
    uint32_t serial = area->next_serial;
    /* A flush would hand the last wait to the journal, which keeps it until it is destroyed. */
    collector.next_flush_ns = INT64_MAX;

    /* As in messages.h. Each has its type, a nanosecond since the last, and its fields. */
#define SEND(message) send_message(area, serial, message, sizeof(message) - 1)
#define FRESH_STACK(low_byte) "\0\1" low_byte "\0\0\0"
#define SAME_STACK "\4\0"
    SEND("\1");
    SEND("\11\1\7\1\1\0\0\0\0\0\1\1a"); /* process 7, in another pid namespace */
    SEND("\1");
    SEND("\15\1\1\177\0\0\0\1\1b\2/m");  /* a module */
    SEND("\2\1\1t\0");                   /* a thread's name */
    SEND("\4\1\144" FRESH_STACK("\20")); /* CPU samples */
    SEND("\4\1\144" SAME_STACK);
    SEND("\7\1\0\0" FRESH_STACK("\30")); /* a wait, which outlasts the next stacks and name */
    SEND("\5\1\100AAAAAAAA" FRESH_STACK("\40")); /* an allocation, which does too */
    SEND("\4\1\144" FRESH_STACK("\20"));
    SEND("\2\1\1u\0");
    SEND("\15\1\1\177\0\0\0\1\1c\2/n"); /* another module in its place */
    SEND("\4\1\144" SAME_STACK);
    SEND("\10\1");                       /* the wait's end */
    SEND("\6\1AAAAAAAA\0");              /* the free */
    SEND("\7\1\0\0" FRESH_STACK("\50")); /* a wait that never ends */
    assert_true(collector_finish(&collector, &error));

    struct seen_log seen;
    seen_log_read(&seen, WORLD_LOG);
    static const struct {
        uint64_t pc;
        const char *thread, *module;
    } expected[] = {{020, "t", "/m"}, {020, "t", "/m"}, {040, "t", "/m"}, {020, "t", "/m"},
                    {020, "u", "/n"}, {030, "t", "/m"}, {050, "u", "/n"}};
    assert_int_equal(seen.summary->loss_count, 0);
    assert_int_equal(seen.events.count, REEL_COUNT_OF(expected));
    for (size_t i = 0; i < seen.events.count; i++) {
        const struct reel_event *event = &seen.events.items[i].event;
        assert_int_equal(event->stack->frames[0]->pc, expected[i].pc);
        assert_string_equal(event->stack->frames[0]->module->path, expected[i].module);
        assert_string_equal(event->thread->name, expected[i].thread);
    }
    seen_log_close(&seen);

    /* The journal keeps the block that made the peak: its process, thread, stack, frame and module.
     * Any other stack or thread would add more than the bytes that this allows for their texts. */
    size_t block_bytes = sizeof(struct reel_process) + sizeof(struct reel_thread) +
                         sizeof(struct reel_stack) + sizeof(struct reel_frame) +
                         sizeof(struct reel_module) + (size_t)5 * 48;
    assert_in_range(catalog_bytes_after_sweep() - kind_bytes, block_bytes, block_bytes + 24);
}

#define COLLECTOR_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        COLLECTOR_TEST(sources_take_turns_in_the_order_of_time),
        COLLECTOR_TEST(no_source_passes_the_horizon_of_another),
        COLLECTOR_TEST(two_sources_share_a_process_until_one_tells_of_the_next),
        COLLECTOR_TEST(a_region_lasts_where_nothing_covers_it),
        COLLECTOR_TEST(the_perf_source_holds_what_it_needs_and_no_more),
        COLLECTOR_TEST(the_slots_source_holds_what_it_needs_and_no_more),
    };
    return cmocka_run_group_tests(tests, world_enter_folder, world_leave_folder);
}
