#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/clock.h"
#include "recorder/sources/perf/missed_time.h"

#define PERIOD_NS MILLISECOND
#define NEVER INT64_MAX

/* Takes a reading every ten samples, of which `percent` are too many. Returns after how many
 * samples that was found. */
static int64_t samples_until_found(struct missed_time *missed, int64_t most, int64_t percent)
{
    for (int64_t samples = 10; samples <= most; samples += 10) {
        missed->read_at_ns += 10 * PERIOD_NS;
        missed->excess_ns += 10 * PERIOD_NS * percent / 100;
        if (missed_time_shows_excess(missed, PERIOD_NS))
            return samples;
    }
    return NEVER;
}

static void an_excess_is_found_once(void **state)
{
    (void)state;
    struct missed_time missed = {0};
    assert_in_range(samples_until_found(&missed, 1000, 30), 100, 130); /* (3 / 0.28)^2 is 115 */
    assert_int_equal(samples_until_found(&missed, 1000000, 0), NEVER);
}

static void only_an_excess_above_two_percent_is_found(void **state)
{
    (void)state;
    assert_int_equal(samples_until_found(&(struct missed_time){0}, 1000000, 1), NEVER);
    assert_in_range(samples_until_found(&(struct missed_time){0}, 1000000, 3), 89000, 91000);
}

static void neither_a_clean_hour_nor_lost_samples_hide_a_later_excess(void **state)
{
    (void)state;
    struct missed_time missed = {.excess_ns = -10 * SECOND};
    assert_int_equal(samples_until_found(&missed, 3600000, 0), NEVER);
    assert_in_range(samples_until_found(&missed, 1000000, 30), 1, 3000);
}

struct thread {
    struct missed_time missed;
    struct proc_schedule schedule;
    int64_t charged_ns;
};

/* Runs for eleven periods, of which ten are sampled. Returns whether an excess is seen. */
static bool run_briefly(struct thread *thread, uint64_t switches, bool is_claimed)
{
    thread->charged_ns += 10 * PERIOD_NS;
    thread->schedule.cpu_ns += 11 * PERIOD_NS;
    thread->schedule.switches += switches;
    missed_time_review(&thread->missed, &thread->schedule, thread->charged_ns, 0, is_claimed);
    return missed_time_shows_excess(&thread->missed, PERIOD_NS);
}

static void missed_time_that_is_paid_late_is_no_excess(void **state)
{
    (void)state;
    struct thread thread = {0};
    for (int reading = 0; reading < 6000; reading++) {
        if (reading >= 4000)
            thread.charged_ns += missed_time_claim(&thread.missed, PERIOD_NS);
        assert_false(run_briefly(&thread, 100, true));
    }
    assert_in_range(thread.schedule.cpu_ns - thread.charged_ns, 0, 50 * PERIOD_NS);
}

static void missed_time_that_is_never_paid_is_no_excess(void **state)
{
    (void)state;
    struct thread thread = {0};
    for (int reading = 0; reading < 6000; reading++)
        assert_false(run_briefly(&thread, reading < 4000 ? 0 : 500, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_excess_is_found_once),
        cmocka_unit_test(only_an_excess_above_two_percent_is_found),
        cmocka_unit_test(neither_a_clean_hour_nor_lost_samples_hide_a_later_excess),
        cmocka_unit_test(missed_time_that_is_paid_late_is_no_excess),
        cmocka_unit_test(missed_time_that_is_never_paid_is_no_excess),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
