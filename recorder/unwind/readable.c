#include "recorder/unwind/readable.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "recorder/common/system_call.h"

extern void *__libc_stack_end;

enum {
    THREAD_RECORD_REACH = 64 << 10, /* glibc's record is at most this far from the stack's end */
    SMALLEST_STACK = 8 << 10,
    LARGEST_MAIN_STACK = 1 << 30,
    NEAR = 64 << 10,
};

static uint64_t page_start(uint64_t address)
{
    return address & -SR_SMALLEST_PAGE;
}

static bool spares_valgrind;

void sr_readable_spare_valgrind(void)
{
    spares_valgrind = true;
}

/* The kernel copies the signal set in before it rejects the operation, and changes nothing. */
static bool page_is_readable(uint64_t page)
{
    enum {
        NO_OPERATION = -1,
        SIGNAL_SET_SIZE = 8
    };
    if (spares_valgrind)
        return sr_call(SYS_madvise, (long)(page & -sr_page_size()), SR_SMALLEST_PAGE,
                       MADV_POPULATE_READ) == 0;
    return sr_call(SYS_rt_sigprocmask, NO_OPERATION, (long)page, 0, SIGNAL_SET_SIZE) == -EINVAL;
}

bool sr_is_readable(uint64_t address, uint64_t size)
{
    if (address + size < address)
        return false;
    for (uint64_t page = page_start(address); page < address + size; page += SR_SMALLEST_PAGE)
        if (!page_is_readable(page))
            return false;
    return true;
}

/* Thread-local variables of any size may come between. A stack that glibc has mapped is then known
 * by being whole pages. */
static bool ends_above_record(uint64_t start, uint64_t size, uint64_t record)
{
    uint64_t distance = start + size - record;
    return distance < THREAD_RECORD_REACH ||
           (SR_TLS_FOLLOWS_RECORD && distance < size && (start | size) % SR_SMALLEST_PAGE == 0);
}

/* pthread_getattr_np locks and allocates. But glibc keeps its record of a thread at the top of that
 * thread's stack, and in it the stack's address and size: the one pair of words that describes a
 * block ending just above the record. */
static bool find_thread_stack(struct sr_readable *readable)
{
    uint64_t record = sr_thread_record();
    if (!sr_is_readable(record, SR_THREAD_RECORD_SIZE))
        return false;
    for (uint64_t at = record; at + 16 <= record + SR_THREAD_RECORD_SIZE; at += 8) {
        uint64_t start = sr_load(at), size = sr_load(at + 8);
        if (start >= SR_SMALLEST_PAGE && start < record - SMALLEST_STACK && size < record &&
            ends_above_record(start, size, record)) {
            readable->own = (struct sr_range){record, record};
            readable->own_floor = start;
            return true;
        }
    }
    return false;
}

void sr_readable_init(struct sr_readable *readable)
{
    sr_readable_begin_walk(readable);
    if (find_thread_stack(readable))
        return;
    struct rlimit limit = {0, 0};
    sr_call(SYS_prlimit64, 0, RLIMIT_STACK, 0, (long)&limit);
    uint64_t end = page_start((uint64_t)__libc_stack_end) + SR_SMALLEST_PAGE;
    readable->own = (struct sr_range){end, end};
    readable->own_floor =
        end - (limit.rlim_cur < LARGEST_MAIN_STACK ? limit.rlim_cur : LARGEST_MAIN_STACK);
}

/* Pages are tested upward from one in use, because touching those below would grow the stack. */
static bool reach_own(struct sr_readable *readable, uint64_t sp)
{
    if (sp >= readable->own_floor && sp < readable->own.start) {
        uint64_t start =
            page_start(sp) > readable->own_floor ? page_start(sp) : readable->own_floor;
        if (sr_is_readable(start, readable->own.start - start))
            readable->own.start = start;
    }
    return sr_range_has(readable->own, sp);
}

static uint64_t reach_other(struct sr_readable *readable, uint64_t address, uint64_t wanted)
{
    struct sr_range *latest = &readable->other[0];
    if (!sr_range_has(*latest, address)) {
        struct sr_range earlier = readable->other[1];
        readable->other[1] = *latest;
        *latest = sr_range_has(earlier, address)
                      ? earlier
                      : (struct sr_range){page_start(address), page_start(address)};
    }
    while (latest->end < wanted && wanted - address <= NEAR && page_is_readable(latest->end))
        latest->end += SR_SMALLEST_PAGE;
    return latest->end;
}

uint64_t sr_readable_end(struct sr_readable *readable, uint64_t sp, uint64_t wanted)
{
    return reach_own(readable, sp) ? readable->own.end : reach_other(readable, sp, wanted);
}

SR_READS_ANY_MEMORY bool sr_readable_read(void *context, uint64_t address, void *bytes, size_t size)
{
    struct sr_readable *readable = context;
    uint64_t end = address + size;
    bool is_own = sr_range_has(readable->own, address) && end <= readable->own.end;
    if (end < address || (!is_own && reach_other(readable, address, end) < end))
        return false;
    if (size == sizeof(uint64_t) && address % sizeof(uint64_t) == 0) {
        uint64_t word = sr_load(address);
        __builtin_memcpy(bytes, &word, sizeof word);
        return true;
    }
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = ((const volatile uint8_t *)address)[i];
    return true;
}
