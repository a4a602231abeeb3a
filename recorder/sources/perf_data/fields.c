#include "recorder/sources/perf_data/fields.h"

#include "recorder/sources/remote/walk.h"

enum {
    FORMAT_LOST = 1 << 4, /* these two are newer than some kernel headers */
    BRANCH_COUNTERS = 1 << 19,
};

/* The bytes of those of these one-word fields that a mask has. */
static size_t size_of(uint64_t mask, uint64_t fields)
{
    return 8 * (size_t)__builtin_popcountll(mask & fields);
}

static uint64_t word_before_end(struct cursor body, size_t size_after)
{
    return cursor_fixed_at(body, cursor_left(&body) - size_after - 8, 8);
}

/* perf sees to it that all events have their ids in the same place. */
const struct recorded_event *fields_event(const struct perf_header *header,
                                          const struct raw_record *record)
{
    const struct recorded_event *first = header->events.items;
    uint64_t type = first->attributes.sample_type;
    if (header->events.count == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return first;
    uint64_t beside = type & PERF_SAMPLE_IDENTIFIER ? 0 : type;
    if (record->header.type == PERF_RECORD_SAMPLE) {
        size_t offset =
            size_of(beside, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
        return perf_header_event(header, cursor_fixed_at(record->body, offset, 8));
    }
    size_t size_after = size_of(beside, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    return perf_header_event(header, word_before_end(record->body, size_after)) ?: first;
}

uint64_t fields_time(const struct recorded_event *event, const struct raw_record *record)
{
    uint64_t type = event->attributes.sample_type;
    if (!(type & PERF_SAMPLE_TIME))
        return 0;
    if (record->header.type == PERF_RECORD_SAMPLE)
        return cursor_fixed_at(
            record->body, size_of(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID),
            8);
    size_t size_after = size_of(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                          PERF_SAMPLE_IDENTIFIER);
    return event->attributes.sample_id_all ? word_before_end(record->body, size_after) : 0;
}

static struct cursor take_items(struct cursor *body, uint64_t count, size_t item_size)
{
    return cursor_take(body, count <= UINT16_MAX ? count * item_size : UINT64_MAX);
}

static void read_counters(struct cursor *body, struct recorded_sample *sample)
{
    uint64_t format = sample->attributes->read_format, count = 1;
    size_t times = size_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    if (format & PERF_FORMAT_GROUP) {
        count = cursor_fixed(body, 8);
        cursor_take(body, times);
        times = 0;
    }
    sample->counter_id_offset = 8 + times;
    sample->counter_size = 8 + times + size_of(format, PERF_FORMAT_ID | FORMAT_LOST);
    struct cursor counters = take_items(body, count, sample->counter_size);
    if (format & PERF_FORMAT_ID)
        sample->counters = counters;
}

/* The parts of a guest or a hypervisor are left out. */
static void read_chain(struct cursor *body, struct recorded_sample *sample)
{
    for (struct cursor chain = take_items(body, cursor_fixed(body, 8), 8); cursor_left(&chain);) {
        uint64_t marker = cursor_fixed(&chain, 8);
        if (marker == PERF_DATA_CONTEXT_DEFERRED)
            sample->cookie = cursor_fixed(&chain, 8);
        struct cursor part = call_chain_take_part(&chain);
        if (marker == (uint64_t)PERF_CONTEXT_KERNEL)
            sample->kernel_chain = part;
        else if (marker == (uint64_t)PERF_CONTEXT_USER)
            sample->user_chain = part;
    }
}

static void read_branches(struct cursor *body, struct recorded_sample *sample)
{
    uint64_t type = sample->attributes->branch_sample_type, count = cursor_fixed(body, 8);
    cursor_take(body, size_of(type, PERF_SAMPLE_BRANCH_HW_INDEX));
    struct cursor branches = take_items(body, count, BRANCH_SIZE);
    take_items(body, count, size_of(type, BRANCH_COUNTERS));
    if (type & PERF_SAMPLE_BRANCH_CALL_STACK)
        sample->calls = branches;
}

static void read_registers(struct cursor *body, struct recorded_sample *sample)
{
    uint64_t abi = cursor_fixed(body, 8);
    struct cursor values =
        cursor_take(body, abi ? size_of(sample->attributes->sample_regs_user, UINT64_MAX) : 0);
    if (abi == PERF_SAMPLE_REGS_ABI_64)
        sample->registers = values;
}

bool fields_read_sample(const struct recorded_event *event, const struct raw_record *record,
                        struct recorded_sample *sample)
{
    const struct perf_event_attr *attributes = &event->attributes;
    uint64_t type = attributes->sample_type;
    struct cursor body = record->body, none = cursor_over(body.at, 0);
    *sample = (struct recorded_sample){.attributes = attributes,
                                       .mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
                                       .period = attributes->freq ? 1 : attributes->sample_period,
                                       .counters = none,
                                       .kernel_chain = none,
                                       .user_chain = none,
                                       .calls = none,
                                       .registers = none,
                                       .stack = none};
    cursor_take(&body, size_of(type, PERF_SAMPLE_IDENTIFIER));
    sample->pc = cursor_fixed(&body, size_of(type, PERF_SAMPLE_IP));
    sample->pid = (uint32_t)cursor_fixed(&body, size_of(type, PERF_SAMPLE_TID) / 2);
    sample->tid = (uint32_t)cursor_fixed(&body, size_of(type, PERF_SAMPLE_TID) / 2);
    cursor_take(&body, size_of(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                         PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = cursor_fixed(&body, 8);
    if (type & PERF_SAMPLE_READ)
        read_counters(&body, sample);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_chain(&body, sample);
    if (type & PERF_SAMPLE_RAW)
        cursor_take(&body, cursor_fixed(&body, 4));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(&body, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        read_registers(&body, sample);
    if (type & PERF_SAMPLE_STACK_USER)
        sample->stack = stack_copy_read(&body, &sample->stack_is_cut);
    return !body.failed;
}
