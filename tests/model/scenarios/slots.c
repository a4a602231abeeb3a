/* Writers against a collector. In the end it must have each committed message once, whole, and
 * after a context that names its writer. The test gives the area two slots, and has each rewound as
 * soon as it holds anything. */
#include <setjmp.h>

#include "recorder/host/message.h"
#include "recorder/sources/slots/area.h"
#include "recorder/sources/slots/intake.h"
#include "tests/model/model.h"

enum {
    WRITERS = 3,
    MOST_MESSAGES = 4, /* of one writer */
    STREAM_ROOM = 256,
};

struct sr_session sr_session;

static struct shared_area area;
static struct intake intake = {.area = &area, .backlog_limit = SIZE_MAX};
static uint8_t streams[SLOT_COUNT][STREAM_ROOM];

static struct sr_writer writers[WRITERS];
static uint8_t committed_counts[WRITERS];
static unsigned rounds;

bool sr_session_check(void)
{
    return true;
}

/* It only ends the collector's sleep. */
void shared_ring(struct shared_area *rung)
{
    (void)rung;
}

static bool is_closing;

/* The writers' clock stands still. The collector's leaps as it closes, so that it waits for none.
 */
int model_clock(clockid_t clock, struct timespec *now)
{
    static time_t leaps;
    (void)clock;
    *now = (struct timespec){.tv_nsec = 1};
    if (model_thread() == 0 && is_closing)
        now->tv_sec = ++leaps;
    return 0;
}

static void set_up_writer(unsigned number, uint32_t serial, uint32_t thread)
{
    writers[number] = (struct sr_writer){
        .tag = slot_tag(thread), .serial = serial, .tid = number, .slot_number = 1};
}

static void set_up(void)
{
    rounds = model_is_deep() ? 2 : 1;
    area.collector = 1;
    sr_session.area = &area;
    sr_session.small_slot_count = SMALL_SLOT_COUNT;
    for (unsigned i = 0; i < SLOT_COUNT; i++) {
        intake.streams[i].bytes.items = streams[i];
        intake.streams[i].bytes.capacity = STREAM_ROOM;
    }
    for (unsigned i = 0; i < WRITERS; i++)
        set_up_writer(i, i + 1, 0);
    model_interrupt_stores(&area, sizeof area);
}

/* The last writer is for the first one's signal handler. */
static void set_up_one_process(void)
{
    set_up();
    set_up_writer(1, 1, 1);
    set_up_writer(2, 1, 0);
}

static void set_up_one_tag(void)
{
    set_up();
    set_up_writer(1, 1, 0);
}

static void write_message(struct sr_writer *writer)
{
    uint32_t number = writer->tid;
    struct sr_message message;
    if (!sr_message_begin(&message, writer, 2, SR_NEVER_WAIT, SR_AFTER_ALL))
        return;
    sr_message_head(&message, writer, MESSAGE_EVENT);
    *message.at++ = (uint8_t)number;
    *message.at++ = committed_counts[number];
    sr_message_commit(&message);
    committed_counts[number]++;
}

static void first_writes(void)
{
    write_message(&writers[0]);
}

static void first_writes_again(void)
{
    for (unsigned i = 0; i < rounds + 1; i++)
        write_message(&writers[0]);
}

static void second_writes(void)
{
    for (unsigned i = 0; i < rounds; i++)
        write_message(&writers[1]);
}

static void handler_writes(void)
{
    write_message(&writers[2]);
}

static jmp_buf *escape;

static void handler_jumps(void)
{
    _longjmp(*escape, 1);
}

static void first_writes_until_jump(void)
{
    jmp_buf place;
    escape = &place;
    if (_setjmp(place) != 0) {
        sr_writer_abandon(&writers[0], writers[0].serial);
        return;
    }
    write_message(&writers[0]);
    write_message(&writers[0]);
}

static void collect(void)
{
    for (unsigned i = 0; i < rounds; i++)
        intake_collect(&intake);
}

static void collect_twice(void)
{
    collect();
    intake_collect(&intake);
}

static void collect_and_reclaim(void)
{
    collect();
    model_join(1);
    intake_reclaim(&intake, writers[0].serial);
}

/* A forked child's writer has the address of one of its parent's, so here they take turns there. */
static struct sr_writer parents_writer;

static void both_write(void)
{
    write_message(&writers[0]);
    write_message(&writers[1]);
    parents_writer = writers[0];
    writers[0] = (struct sr_writer){.serial = 2, .tid = 2, .slot_number = 1};
}

static void child_writes(void)
{
    model_join(1);
    write_message(&writers[0]);
}

static void reclaim_and_write(void)
{
    model_join(1);
    model_join(2);
    intake_reclaim(&intake, writers[0].serial);
    writers[0] = parents_writer;
    write_message(&writers[0]);
}

static bool is_sealed;

static void close_and_collect(void)
{
    is_closing = true;
    area_close(&area);
    is_sealed = true;
    for (unsigned i = 0; i < SLOT_COUNT; i++)
        is_sealed &= slot_owner(slot_observe(&area.slots[i])) == SLOT_SEALED;
    intake_collect(&intake);
}

static void count_messages(struct cursor bytes, uint8_t counts[WRITERS][MOST_MESSAGES])
{
    for (uint64_t context = WRITERS; cursor_left(&bytes) && !bytes.failed;) {
        uint8_t type = cursor_byte(&bytes);
        cursor_varint(&bytes); /* its time */
        uint64_t first = cursor_varint(&bytes), second = cursor_varint(&bytes);
        if (type == MESSAGE_CONTEXT)
            context = second;
        else if (type != MESSAGE_EVENT || first >= WRITERS || second >= MOST_MESSAGES)
            bytes.failed = true;
        else
            counts[first][second]++;
        model_expect(type != MESSAGE_EVENT || first == context, "a message has a wrong context");
    }
    model_expect(!bytes.failed && !intake.damage_count, "a stream is damaged");
}

static void check_messages(void)
{
    uint8_t counts[WRITERS][MOST_MESSAGES] = {0};
    if (!is_sealed)
        intake_collect(&intake);
    for (unsigned i = 0; i < SLOT_COUNT; i++)
        count_messages(intake_pending(&intake.streams[i]), counts);
    for (unsigned writer = 0; writer < WRITERS; writer++)
        for (unsigned i = 0; i < MOST_MESSAGES; i++)
            model_expect(counts[writer][i] == (i < committed_counts[writer]),
                         "a message is lost, or was never committed");
}

static void check_all(void)
{
    check_messages();
    for (unsigned i = 0; i < SLOT_COUNT; i++)
        model_expect(!slot_owner(slot_observe(&area.slots[i])), "a slot stays held");
}

const struct scenario slot_scenarios[] = {
    {"slot_reuse", set_up, {{collect_twice}, {first_writes_again}}, check_all},
    {"slot_rivals", set_up, {{collect}, {first_writes}, {second_writes}}, check_all},
    {"slot_signal",
     set_up_one_process,
     {{collect}, {first_writes_again, handler_writes}},
     check_all},
    {"slot_kill",
     set_up,
     {{collect_and_reclaim}, {first_writes, .may_be_killed = true}, {second_writes}},
     check_all},
    {"slot_kill_in_fork",
     set_up_one_process,
     {{reclaim_and_write}, {both_write}, {child_writes, .may_be_killed = true}},
     check_all},
    {"slot_jump",
     set_up_one_process,
     {{first_writes_until_jump, handler_jumps}, {second_writes}},
     check_messages},
    {"slot_jump_with_one_tag",
     set_up_one_tag,
     {{first_writes_until_jump, handler_jumps}, {second_writes}},
     check_messages},
    {"slot_seal", set_up, {{close_and_collect}, {first_writes_again}}, check_messages},
    {0},
};
