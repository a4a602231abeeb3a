/* The journal against a model that forgets nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/write/writer.h"
#include "recorder/collector/journal.h"
#include "tests/unit/support/log_world.h"

enum {
    PROCESS_SLOTS = 3,
    ADDRESS_COUNT = 512,
    SPIKE_BLOCKS = 150,
};

struct true_block {
    uint64_t digest, serial;
    int64_t weight, time_ns, free_ns;
};

struct model {
    struct journal *journal;
    struct reel_catalog *catalog;
    struct reel_error error;
    uint64_t seed, period, serials;
    int64_t now_ns;
    struct reel_process *processes[PROCESS_SLOTS];
    uint64_t ids[PROCESS_SLOTS][ADDRESS_COUNT]; /* of the live blocks */
    REEL_ARRAY(struct true_block) blocks;       /* by id, from 1 */
    int64_t end_ns[1024];                       /* by serial; 0 while it runs */
    struct seen_log seen;
};

static void start_process(struct model *model, uint64_t slot)
{
    world_require(model->serials + 1 < REEL_COUNT_OF(model->end_ns));
    reel_release(model->processes[slot]);
    model->processes[slot] =
        journal_process_start(model->journal, world_process(model->catalog, ++model->serials));
    memset(model->ids[slot], 0, sizeof model->ids[slot]);
}

static struct model *start(uint64_t capacity, uint64_t seed, uint64_t period)
{
    struct model *model = calloc(1, sizeof *model);
    world_require(model);
    *model = (struct model){.seed = seed, .period = period, .now_ns = 2000};
    model->journal = journal_create(WORLD_LOG, capacity, &world_recording, "", &model->error);
    world_require(model->journal && reel_array_push(&model->blocks, (struct true_block){0}));
    model->catalog = journal_catalog(model->journal);
    for (uint64_t slot = 0; slot < PROCESS_SLOTS; slot++)
        start_process(model, slot);
    return model;
}

static void finish(struct model *model)
{
    assert_true(journal_finish(model->journal, model->now_ns, &model->error));
    seen_log_read(&model->seen, WORLD_LOG);
}

static void end(struct model *model)
{
    seen_log_close(&model->seen);
    journal_destroy(model->journal);
    free(model->blocks.items);
    free(model);
}

static int64_t tick(struct model *model)
{
    return model->now_ns += 1 + (int64_t)world_random(&model->seed, 3000);
}

static struct reel_event event_at(struct model *model, enum reel_sampling sampling, uint64_t slot,
                                  int64_t time_ns, int64_t value)
{
    uint64_t number = world_random(&model->seed, 12);
    return (struct reel_event){
        .kind = world_kind(model->catalog, sampling, model->period),
        .thread = world_thread(model->catalog, model->processes[slot], number % 2),
        .stack = world_deep_stack(model->catalog, number, 4),
        .time_ns = time_ns,
        .value = value,
        .skip = (uint32_t)number % 3,
    };
}

static void release(struct model *model, uint64_t slot, uint64_t address)
{
    journal_free(model->journal, model->processes[slot], address * 16, tick(model));
    model->blocks.items[model->ids[slot][address]].free_ns = model->now_ns;
    model->ids[slot][address] = 0;
}

static void allocate(struct model *model, uint64_t slot, uint64_t address, int64_t size)
{
    release(model, slot, address);
    struct reel_event event = event_at(model, REEL_SAMPLING_HEAP, slot, tick(model), size);
    journal_alloc(model->journal, &event, address * 16);
    model->ids[slot][address] = model->blocks.count;
    struct true_block block = {world_digest(&event), event.thread->process->serial,
                               reel_weigh(event.kind, size).value, event.time_ns, -1};
    world_require(reel_array_push(&model->blocks, block));
}

/* Most blocks are short-lived, some last for a few chunks, and a few for laps. */
static void step(struct model *model)
{
    uint64_t *seed = &model->seed, slot = world_random(seed, PROCESS_SLOTS);
    uint64_t choice = world_random(seed, 20000);
    uint64_t address = world_random(seed, choice < 400 ? 8 : 3);
    if (choice == 0) {
        int64_t end_ns = model->end_ns[model->processes[slot]->serial] = tick(model) + 9000;
        journal_process_end(model->journal, model->processes[slot], end_ns);
        start_process(model, slot);
    } else if (choice < 4) {
        journal_sweep(model->journal);
    } else if (choice < 7) {
        allocate(model, slot, 24 + world_random(seed, 40), 100);
    } else if (choice < 40) {
        assert_true(journal_flush(model->journal, model->now_ns, &model->error));
    } else if (choice % 2) {
        allocate(model, slot, address, (int64_t)world_random(seed, 5000));
    } else {
        release(model, slot, address);
    }
}

static void run_laps(struct model *model, uint64_t capacity, double laps)
{
    double until = (double)journal_totals(model->journal).bytes_written + laps * (double)capacity;
    while ((double)journal_totals(model->journal).bytes_written < until)
        step(model);
}

static void spike(struct model *model, int64_t size)
{
    for (uint64_t i = 0; i < SPIKE_BLOCKS; i++)
        allocate(model, i % PROCESS_SLOTS, 100 + i, size);
    for (uint64_t i = 0; i < SPIKE_BLOCKS; i++)
        release(model, i % PROCESS_SLOTS, 100 + i);
}

struct change {
    int64_t time_ns, bytes;
};

typedef REEL_ARRAY(struct change) change_list;

static void add_life(change_list *changes, int64_t weight, int64_t from_ns, int64_t free_ns,
                     int64_t end_ns)
{
    int64_t until_ns = free_ns >= 0 ? free_ns : end_ns;
    world_require(reel_array_push(changes, (struct change){from_ns, weight}));
    if (until_ns > 0)
        world_require(reel_array_push(changes, (struct change){until_ns, -weight}));
}

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static struct change highest_sum(change_list *changes)
{
    struct change peak = {0};
    world_require(changes->items);
    qsort(changes->items, changes->count, sizeof *changes->items, by_time);
    for (int64_t i = 0, sum = 0; i < (int64_t)changes->count; i++)
        if ((sum += changes->items[i].bytes) > peak.bytes)
            peak = (struct change){changes->items[i].time_ns, sum};
    free(changes->items);
    return peak;
}

static void check_heap(const struct model *model, const struct seen_log *seen)
{
    int64_t from_ns = seen->summary->complete_from_ns;
    bool has_history = !seen_log_loss(seen, "freed_blocks_not_carried");
    assert_int_equal(seen->summary->loss_count, !has_history);
    change_list truth = {0}, found = {0};
    for (uint64_t id = 1; id < model->blocks.count; id++) {
        const struct true_block *block = &model->blocks.items[id];
        add_life(&truth, block->weight, block->time_ns, block->free_ns,
                 model->end_ns[block->serial]);
        const struct seen_event *kept = seen_log_allocation(seen, id);
        if (!kept) {
            world_require(block->free_ns >= 0 && block->time_ns < from_ns);
            world_require(!has_history || block->free_ns < from_ns);
            continue;
        }
        const struct reel_event *event = &kept->event;
        world_require(world_digest(event) == block->digest && kept->free_ns == block->free_ns);
        world_require((event->flags == REEL_EVENT_CARRIED) == (block->time_ns < from_ns));
        add_life(&found, reel_weigh(event->kind, event->value).value, event->time_ns, kept->free_ns,
                 event->thread->process->end_ns);
    }
    struct change true_peak = highest_sum(&truth), found_peak = highest_sum(&found);
    assert_int_equal(found_peak.bytes, true_peak.bytes);
    assert_int_equal(found_peak.time_ns, true_peak.time_ns);
}

static void leaks_and_the_peak_outlive_many_wraps(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 4; round++) {
        uint64_t capacity = 150000 + 10007 * round;
        struct model *model = start(capacity, round, round % 2 ? 4096 : 1);
        allocate(model, 0, ADDRESS_COUNT - 1, 12345);
        journal_mark(model->journal, "warm-up", tick(model));
        for (int stage = 0; stage < 8; stage++) {
            /* The highest spike comes first, in the middle or never. */
            if (stage < 6 && round < 3)
                spike(model, (uint64_t)stage == 2 * round ? 90000 : 20000 + stage);
            run_laps(model, capacity, 0.9);
            assert_true(journal_flush(model->journal, model->now_ns, &model->error));
            seen_log_read(&model->seen, WORLD_LOG);
            check_heap(model, &model->seen);
            seen_log_close(&model->seen);
        }
        finish(model);
        check_heap(model, &model->seen);
        assert_int_equal(model->seen.summary->loss_count, 0);
        assert_true(journal_totals(model->journal).wrapped &&
                    world_file_size(WORLD_LOG) <= capacity);
        assert_int_equal(seen_log_allocation(&model->seen, 1)->free_ns, -1);
        assert_int_equal(model->seen.summary->mark_count, 1);
        end(model);
    }
}

static void blocks_that_outlast_their_chunks_cost_history_but_not_the_peak(void **state)
{
    (void)state;
    struct model *model = start(REEL_MIN_CAPACITY, 7, 1);
    for (uint64_t i = 0; i < 30000; i++)
        allocate(model, i % PROCESS_SLOTS, i / PROCESS_SLOTS % 400,
                 (int64_t)world_random(&model->seed, 1 << 20));
    finish(model);
    assert_true(seen_log_loss(&model->seen, "freed_blocks_not_carried") > 0);
    check_heap(model, &model->seen);
    end(model);
}

static void a_live_set_too_large_for_the_log_is_counted(void **state)
{
    (void)state;
    struct model *model = start(REEL_MIN_CAPACITY, 1, 1);
    const uint64_t count = 30000;
    for (uint64_t i = 0; i < count; i++) {
        struct reel_event event = event_at(model, REEL_SAMPLING_HEAP, 0, tick(model), 64);
        journal_alloc(model->journal, &event, 16 * i);
    }
    finish(model);
    uint64_t dropped = seen_log_loss(&model->seen, "live_set_outgrew_log"), fresh = 0;
    for (size_t i = 0; i < model->seen.events.count; i++)
        fresh += !model->seen.events.items[i].event.flags;
    /* A dropped block stays readable until its chunk is overwritten. */
    assert_in_range(dropped + model->seen.events.count, count, count + count / 20);
    assert_true(dropped > 0 && fresh > model->seen.events.count / 4);
    assert_true(world_file_size(WORLD_LOG) <= REEL_MIN_CAPACITY);
    end(model);
}

static void what_ended_processes_left_does_not_crowd_out_a_running_ones_leaks(void **state)
{
    (void)state;
    struct model *model = start(REEL_MIN_CAPACITY, 1, 1);
    for (uint64_t round = 0; round < 400; round++) {
        allocate(model, 0, round, 1000);
        for (uint64_t address = 0; address < 50; address++)
            allocate(model, 1, address, 10);
        journal_process_end(model->journal, model->processes[1], tick(model));
        start_process(model, 1);
    }
    finish(model);
    assert_true(seen_log_loss(&model->seen, "live_set_outgrew_log") > 0);
    for (uint64_t round = 0; round < 400; round++)
        assert_non_null(seen_log_allocation(&model->seen, model->ids[0][round]));
    end(model);
}

static void heap_times_are_distinct_and_late_frees_are_ignored(void **state)
{
    (void)state;
    struct model *model = start(REEL_MIN_CAPACITY, 1, 1);
    struct reel_event event = event_at(model, REEL_SAMPLING_HEAP, 0, 100, 8);
    struct reel_process *process = model->processes[0];
    for (uint64_t address = 1; address <= 4; address++)
        journal_alloc(model->journal, &event, address);
    journal_free(model->journal, process, 4, 100);
    journal_free(model->journal, process, 1, 99);
    journal_free(model->journal, process, 77, 200);
    journal_free(model->journal, model->processes[1], 2, 200);
    journal_alloc(model->journal, &event, 3);
    journal_process_end(model->journal, process, 50);
    finish(model);

    static const int64_t lives[][2] = {{100, -1}, {101, -1}, {102, 105}, {103, 104}, {106, -1}};
    assert_int_equal(model->seen.events.count, REEL_COUNT_OF(lives));
    for (size_t i = 0; i < REEL_COUNT_OF(lives); i++) {
        assert_int_equal(model->seen.events.items[i].event.time_ns, lives[i][0]);
        assert_int_equal(model->seen.events.items[i].free_ns, lives[i][1]);
    }
    assert_int_equal(model->seen.events.items[0].event.thread->process->end_ns, 107);
    end(model);
}

static void an_end_that_is_noticed_late_adds_nothing_to_the_peak(void **state)
{
    (void)state;
    struct model *model = start(REEL_MIN_CAPACITY, 1, 1);
    allocate(model, 0, 1, 1000000);
    int64_t end_ns = model->end_ns[model->processes[0]->serial] = tick(model);
    allocate(model, 1, 1, 900000);
    journal_process_end(model->journal, model->processes[0], end_ns);
    allocate(model, 1, 2, 200000);
    release(model, 1, 1);
    release(model, 1, 2);
    while (!journal_totals(model->journal).wrapped)
        allocate(model, 2, 1, 100);
    finish(model);
    check_heap(model, &model->seen);
    assert_int_equal(seen_log_allocation(&model->seen, 1)->event.thread->process->end_ns, end_ns);
    end(model);
}

static void check_wait(const struct seen_log *seen, int64_t start_ns, int64_t end_ns,
                       uint32_t flags)
{
    int count = 0;
    for (size_t i = 0; i < seen->events.count; i++) {
        const struct reel_event *event = &seen->events.items[i].event;
        if (event->kind->sampling == REEL_SAMPLING_WAIT && event->time_ns == start_ns) {
            assert_int_equal(event->value, end_ns - start_ns);
            assert_int_equal(event->flags, flags);
            count++;
        }
    }
    assert_int_equal(count, 1);
}

static void open_waits_outlive_the_wrap_and_count_once(void **state)
{
    (void)state;
    struct model *model = start(REEL_MIN_CAPACITY, 1, 1);
    uint64_t ids[3];
    for (uint64_t slot = 0; slot < 3; slot++) {
        struct reel_event wait = event_at(model, REEL_SAMPLING_WAIT, slot, (int64_t)slot + 10, 500);
        ids[slot] = journal_wait_begin(model->journal, &wait);
    }
    journal_sweep(model->journal);
    while (journal_totals(model->journal).bytes_written < UINT64_C(3) * REEL_MIN_CAPACITY)
        allocate(model, 0, 1, 100);
    int64_t woke_ns = tick(model), died_ns = tick(model);
    journal_wait_end(model->journal, ids[0], woke_ns);
    journal_wait_end(model->journal, ids[0], died_ns);
    journal_process_end(model->journal, model->processes[1], died_ns);
    assert_true(journal_flush(model->journal, tick(model), &model->error));
    seen_log_read(&model->seen, WORLD_LOG);
    check_wait(&model->seen, 12, model->now_ns, REEL_EVENT_OPEN);
    seen_log_close(&model->seen);

    tick(model);
    finish(model);
    check_wait(&model->seen, 10, woke_ns, 0);
    check_wait(&model->seen, 11, died_ns, REEL_EVENT_OPEN);
    check_wait(&model->seen, 12, model->now_ns, REEL_EVENT_OPEN);
    end(model);
}

static void floods_of_marks_and_open_waits_are_counted(void **state)
{
    (void)state;
    struct model *model = start(REEL_MIN_CAPACITY, 1, 1);
    char name[32];
    for (int i = 0; i < 10000; i++) {
        snprintf(name, sizeof name, "phase %d", i);
        journal_mark(model->journal, name, tick(model));
        struct reel_event wait = event_at(model, REEL_SAMPLING_WAIT, 0, tick(model), 5);
        journal_wait_begin(model->journal, &wait);
    }
    finish(model);
    const struct reel_summary *summary = model->seen.summary;
    assert_in_range(summary->mark_count + seen_log_loss(&model->seen, "marks_outgrew_log"), 10000,
                    11000);
    assert_in_range(model->seen.events.count +
                        seen_log_loss(&model->seen, "open_waits_outgrew_log"),
                    10000, 11000);
    assert_string_equal(summary->marks[summary->mark_count - 1].name, name);
    for (size_t i = 0; i < summary->loss_count; i++)
        assert_non_null(reel_loss_meaning(summary->losses[i].reason));
    end(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaks_and_the_peak_outlive_many_wraps),
        cmocka_unit_test(blocks_that_outlast_their_chunks_cost_history_but_not_the_peak),
        cmocka_unit_test(a_live_set_too_large_for_the_log_is_counted),
        cmocka_unit_test(what_ended_processes_left_does_not_crowd_out_a_running_ones_leaks),
        cmocka_unit_test(heap_times_are_distinct_and_late_frees_are_ignored),
        cmocka_unit_test(an_end_that_is_noticed_late_adds_nothing_to_the_peak),
        cmocka_unit_test(open_waits_outlive_the_wrap_and_count_once),
        cmocka_unit_test(floods_of_marks_and_open_waits_are_counted),
    };
    return cmocka_run_group_tests(tests, world_enter_folder, world_leave_folder);
}
