/* Messages may share a reading of the clock, and yet a free must sort after its allocation. Here
 * one writer is interrupted by another on either side of its reading. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/arch/arch.h"
#include "common/clock.h"

static int64_t read_clock(void);
#define monotonic_ns read_clock
#define sr_cycles() UINT64_C(0) /* no reading ever grows too old to be shared */

#include "recorder/host/message.h"

struct sr_ordering sr_ordering;

static struct sr_writer first, second;
static void (*before_reading)(void), (*after_reading)(void);

static void run_once(void (**interruption)(void))
{
    void (*run)(void) = *interruption;
    *interruption = NULL;
    if (run)
        run();
}

static int64_t read_clock(void)
{
    static int64_t now_ns;
    run_once(&before_reading);
    int64_t reading = ++now_ns;
    run_once(&after_reading);
    return reading;
}

static int64_t write_message(struct sr_writer *writer, enum sr_order order)
{
    return writer->last_ns = sr_message_time(writer, order, writer->last_ns);
}

static int64_t second_ns;

static void second_writes(void)
{
    second_ns = write_message(&second, SR_AFTER_HEAP);
}

static int set_up(void **state)
{
    (void)state;
    first = second = (struct sr_writer){0};
    return 0;
}

static void a_lone_writer_shares_its_reading(void **state)
{
    (void)state;
    int64_t time_ns = write_message(&first, SR_AFTER_HEAP);
    assert_int_equal(write_message(&first, SR_AFTER_HEAP), time_ns);
    assert_int_equal(write_message(&first, SR_AFTER_NOTICES), time_ns);
}

static void a_free_follows_an_allocation_that_read_the_clock_late(void **state)
{
    (void)state;
    before_reading = second_writes;
    int64_t allocation_ns = write_message(&first, SR_AFTER_HEAP);
    assert_true(write_message(&second, SR_AFTER_HEAP) > allocation_ns);
}

static void a_free_follows_an_allocation_that_overtook_its_writer(void **state)
{
    (void)state;
    after_reading = second_writes;
    write_message(&first, SR_AFTER_HEAP);
    assert_true(write_message(&first, SR_AFTER_HEAP) > second_ns);
}

static void a_free_follows_an_allocation_that_came_after_an_event(void **state)
{
    (void)state;
    write_message(&first, SR_AFTER_HEAP);
    before_reading = second_writes;
    write_message(&first, SR_AFTER_ALL);
    int64_t allocation_ns = write_message(&first, SR_AFTER_HEAP);
    assert_true(write_message(&second, SR_AFTER_HEAP) > allocation_ns);
}

static void the_next_use_of_an_address_follows_the_start_of_a_resize(void **state)
{
    (void)state;
    write_message(&second, SR_AFTER_HEAP);
    int64_t resize_ns = sr_heap_time();
    assert_true(write_message(&second, SR_AFTER_HEAP) > resize_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_lone_writer_shares_its_reading, set_up),
        cmocka_unit_test_setup(a_free_follows_an_allocation_that_read_the_clock_late, set_up),
        cmocka_unit_test_setup(a_free_follows_an_allocation_that_overtook_its_writer, set_up),
        cmocka_unit_test_setup(a_free_follows_an_allocation_that_came_after_an_event, set_up),
        cmocka_unit_test_setup(the_next_use_of_an_address_follows_the_start_of_a_resize, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
