/* The order in which the collector decodes, and that it always gets on. */
#include "common/clock.h"
#include "recorder/sources/slots/merger.h"
#include "tests/unit/support/log_world.h"

#include <stdlib.h>

static struct intake intake;
static struct merger merger;

static void commit_mark(uint32_t index, int64_t time_ns, const char *name)
{
    struct slot *slot = &intake.area->slots[index];
    uint32_t length;
    assert_true(slot_claim(slot, slot_state(1, 0), SMALL_SLOT_SIZE / 2, &length));
    uint8_t *data = slot_data(intake.area, index), *at = data + length;
    *at++ = MESSAGE_CONTEXT;
    at = put_varint(put_varint(put_varint(at, (uint64_t)time_ns), 1), 0);
    *at++ = MESSAGE_MARK;
    at = put_text(put_varint(at, 0), name, REEL_MAX_NAME);
    slot_commit(slot, (uint32_t)(at - data));
}

static size_t pending(uint32_t index)
{
    return intake.streams[index].bytes.count - intake.streams[index].decoded;
}

/* Whether all messages up to the horizon were within the budget. */
static bool run(int64_t horizon_ns, size_t budget)
{
    merger.horizon_ns = horizon_ns;
    return merger_run(&merger, horizon_ns, &budget) > horizon_ns;
}

static int set_up(void **state)
{
    (void)state;
    static struct decoder decoder;
    intake = (struct intake){.area = aligned_alloc(4096, sizeof *intake.area), .backlog_limit = 10};
    memset(intake.area, 0, offsetof(struct shared_area, small_data));
    merger = (struct merger){.intake = &intake, .decoder = &decoder};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    merger_deinit(&merger);
    intake_deinit(&intake);
    free(intake.area);
    return 0;
}

static void messages_are_taken_by_time_across_slots(void **state)
{
    (void)state;
    static const uint32_t slots_by_time[] = {5, 0, 300, 2, 447, 1, 9};
    for (size_t i = REEL_COUNT_OF(slots_by_time); i-- > 0;)
        commit_mark(slots_by_time[i], 100 + (int64_t)i, "name");
    assert_true(intake_collect(&intake));
    for (size_t taken = 0; taken < REEL_COUNT_OF(slots_by_time); taken++) {
        run(1000, 2);
        for (size_t i = 0; i < REEL_COUNT_OF(slots_by_time); i++)
            assert_int_equal(pending(slots_by_time[i]) == 0, i <= taken);
    }
}

static void a_backlog_that_lies_past_the_horizon_does_not_stop_collection(void **state)
{
    (void)state;
    commit_mark(0, 500, "more than the backlog's limit");
    assert_true(intake_collect(&intake));
    assert_false(intake_collect(&intake));
    assert_true(run(499, 100));
    assert_true(pending(0) > 0);
    assert_true(intake_collect(&intake));
}

static void a_message_from_the_future_is_damage(void **state)
{
    (void)state;
    commit_mark(0, monotonic_ns() + 3600 * SECOND, "name");
    assert_true(intake_collect(&intake));
    assert_true(run(1000, 100));
    assert_int_equal(intake.damage_count, 1);
    assert_int_equal(pending(0), 0);
}

#define MERGER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MERGER_TEST(messages_are_taken_by_time_across_slots),
        MERGER_TEST(a_backlog_that_lies_past_the_horizon_does_not_stop_collection),
        MERGER_TEST(a_message_from_the_future_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
