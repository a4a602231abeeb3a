/* The slot protocol, with the hosts' real writing code and the collector's real intake.
 * e2e/test_slots_tsan.py runs this under ThreadSanitizer too. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "recorder/host/message.c" /* NOLINT(bugprone-suspicious-include): it is the library's */
#include "recorder/sources/slots/intake.h"

#define WRITERS 4
#define MESSAGES_EACH 40000

struct sr_session sr_session = {.small_slot_count = SMALL_SLOT_COUNT};

bool sr_session_check(void)
{
    return true;
}

enum step {
    BEFORE_CLAIM,
    CLAIMED,
    HALF_WRITTEN,
    WRITTEN,
    COMMITTED,
    NEVER,
};

static struct intake intake;
static uint8_t times_seen[WRITERS + 1][MESSAGES_EACH];
static uint32_t run_serials[SLOT_COUNT];

static int set_up(void **state)
{
    (void)state;
    sr_session.area = mmap(NULL, sizeof *sr_session.area, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sr_session.settings.options.lossless = true;
    intake = (struct intake){.area = sr_session.area, .backlog_limit = SIZE_MAX};
    memset(times_seen, 0, sizeof times_seen);
    return sr_session.area == MAP_FAILED;
}

static int tear_down(void **state)
{
    (void)state;
    intake_deinit(&intake);
    return munmap(sr_session.area, sizeof *sr_session.area);
}

static void pass(enum step step, enum step fatal)
{
    if (step == fatal)
        raise(SIGKILL);
}

/* Most are small, and a few need a large slot. */
static uint32_t size_of(uint32_t number)
{
    return number % 4999 == 4998 ? 100000 : 2 + number * 7 % 300;
}

static bool send_number(struct sr_writer *writer, uint32_t number, enum step fatal)
{
    struct sr_message message;
    uint32_t size = size_of(number);
    pass(BEFORE_CLAIM, fatal);
    if (!sr_message_begin(&message, writer, size + VARINT_ROOM, SR_WAIT_IF_LOSSLESS, SR_AFTER_HEAP))
        return false;
    pass(CLAIMED, fatal);
    sr_message_head(&message, writer, MESSAGE_EVENT);
    message.at = put_varint(message.at, number);
    pass(HALF_WRITTEN, fatal);
    memset(message.at, (uint8_t)(number + writer->serial), size);
    message.at += size;
    pass(WRITTEN, fatal);
    sr_message_commit(&message);
    pass(COMMITTED, fatal);
    return true;
}

static void read_message(struct cursor *bytes, uint32_t *serial)
{
    uint8_t type = cursor_byte(bytes);
    cursor_varint(bytes);
    uint64_t number = cursor_varint(bytes);
    if (type == MESSAGE_CONTEXT) {
        assert_in_range(number, 1, WRITERS);
        *serial = (uint32_t)number;
        cursor_varint(bytes);
        return;
    }
    assert_int_equal(type, MESSAGE_EVENT);
    assert_true(number < MESSAGES_EACH);
    struct cursor body = cursor_take(bytes, size_of((uint32_t)number));
    assert_false(body.failed);
    assert_int_equal(body.at[0], (uint8_t)(number + *serial));
    assert_true(memcmp(body.at, body.at + 1, cursor_left(&body) - 1) == 0);
    times_seen[*serial][number]++;
}

static size_t collect(void)
{
    size_t total = 0;
    assert_true(intake_collect(&intake));
    for (uint32_t i = 0; i < SLOT_COUNT; i++) {
        struct cursor bytes = intake_pending(&intake.streams[i]);
        total += intake.streams[i].bytes.count - intake.streams[i].decoded;
        while (bytes.at != bytes.end)
            read_message(&bytes, &run_serials[i]);
        intake.streams[i].decoded = intake.streams[i].bytes.count;
    }
    assert_int_equal(intake.damage_count, 0);
    return total;
}

static int held_slots(void)
{
    int count = 0;
    for (uint32_t i = 0; i < SLOT_COUNT; i++)
        count += slot_owner(slot_observe(&intake.area->slots[i])) != 0;
    return count;
}

static void kill_writer_at(enum step fatal, uint32_t earlier_messages)
{
    pid_t child = fork();
    if (child == 0) {
        struct sr_writer writer = {.serial = 1};
        for (uint32_t number = 0;; number++)
            send_number(&writer, number, number == earlier_messages ? fatal : NEVER);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WTERMSIG(status), SIGKILL);
}

static void check_kill_at(enum step fatal, uint32_t earlier_messages)
{
    kill_writer_at(fatal, earlier_messages);
    collect();
    assert_int_equal(held_slots(), fatal != BEFORE_CLAIM && fatal != COMMITTED);
    intake_reclaim(&intake, 1);
    assert_int_equal(held_slots(), 0);

    /* A successor in every slot must not bring the dead writer's bytes to light. */
    for (uint32_t i = 0; i < SMALL_SLOT_COUNT; i++)
        assert_true(send_number(&(struct sr_writer){.serial = 2, .slot_number = i + 1}, i, NEVER));
    collect();
    for (uint32_t number = 0; number < MESSAGES_EACH; number++) {
        assert_int_equal(times_seen[1][number], number < earlier_messages + (fatal == COMMITTED));
        assert_int_equal(times_seen[2][number], number < SMALL_SLOT_COUNT);
    }
}

static void a_writer_killed_at_any_step_leaves_what_it_committed(void **state)
{
    static const uint32_t moments[] = {0, 1, 1000, 4998};
    for (enum step fatal = BEFORE_CLAIM; fatal < NEVER; fatal++) {
        for (size_t i = 0; i < REEL_COUNT_OF(moments); i++) {
            check_kill_at(fatal, moments[i]);
            assert_int_equal(tear_down(state) | set_up(state), 0);
        }
    }
}

static void a_message_that_interrupts_another_takes_another_slot(void **state)
{
    (void)state;
    struct sr_writer outer = {.serial = 1};
    struct sr_message message = {0};
    assert_true(sr_message_begin(&message, &outer, 0, SR_NEVER_WAIT, SR_AFTER_ALL));
    struct sr_writer inner = {.serial = 1, .slot_number = outer.slot_number};
    assert_true(send_number(&inner, 7, NEVER));
    assert_int_not_equal(inner.slot_number, outer.slot_number);
    collect();
    assert_int_equal(times_seen[1][7], 1);
    assert_int_equal(held_slots(), 1);
}

static void an_abandoned_slot_is_given_up_only_by_its_thread_and_process(void **state)
{
    (void)state;
    struct sr_writer writer = {.tag = slot_tag(SLOT_TAG_COUNT - 1), .serial = 1};
    struct sr_message message = {0};
    assert_true(send_number(&writer, 7, NEVER));
    assert_true(sr_message_begin(&message, &writer, 0, SR_NEVER_WAIT, SR_AFTER_ALL));
    collect();
    assert_int_equal(times_seen[1][7], 1);

    const struct sr_writer holder = writer;
    sr_writer_abandon(&writer, 2); /* in a forked child */
    assert_int_equal(held_slots(), 1);
    writer = holder;
    writer.tag = slot_tag(0);
    sr_writer_abandon(&writer, 1);
    assert_int_equal(held_slots(), 1);
    writer = holder;
    sr_writer_abandon(&writer, 1);
    assert_int_equal(held_slots(), 0);
}

static void full_slots_refuse_until_they_are_collected(void **state)
{
    (void)state;
    sr_session.settings.options.lossless = false;
    struct sr_writer writer = {.serial = 1};
    size_t sent = 0;
    while (send_number(&writer, 42, NEVER))
        sent++;
    assert_true(sent * size_of(42) > SMALL_SLOT_COUNT * (size_t)SMALL_SLOT_SIZE * 9 / 10);
    collect();
    assert_int_equal(times_seen[1][42], (uint8_t)sent);
    assert_true(send_number(&writer, 42, NEVER));
}

static _Atomic int writers_left;

static void *write_all(void *serial)
{
    struct sr_writer writer = {.serial = (uint32_t)(uintptr_t)serial};
    for (uint32_t number = 0; number < MESSAGES_EACH; number++) {
        if (number % 3 == 0) /* crowds the writers into two slots */
            writer = (struct sr_writer){.serial = writer.serial, .slot_number = 1 + number % 2};
        send_number(&writer, number, NEVER);
    }
    writers_left--;
    return NULL;
}

static void racing_writers_and_a_collector_pass_each_message_once(void **state)
{
    (void)state;
    pthread_t threads[WRITERS];
    writers_left = WRITERS;
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_all, (void *)(i + 1)), 0);
    while (writers_left)
        if (!collect())
            sched_yield();
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    collect();
    for (int serial = 1; serial <= WRITERS; serial++)
        for (int number = 0; number < MESSAGES_EACH; number++)
            assert_int_equal(times_seen[serial][number], 1);
}

#define SLOT_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SLOT_TEST(a_writer_killed_at_any_step_leaves_what_it_committed),
        SLOT_TEST(a_message_that_interrupts_another_takes_another_slot),
        SLOT_TEST(an_abandoned_slot_is_given_up_only_by_its_thread_and_process),
        SLOT_TEST(full_slots_refuse_until_they_are_collected),
        SLOT_TEST(racing_writers_and_a_collector_pass_each_message_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
