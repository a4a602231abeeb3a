/* Which of this process's memory can be read without a fault.
 *
 * A thread's own stack stays mapped as long as the thread, so each of its pages is tested once. Any
 * other memory, such as a fiber's stack, may go at any time and is tested anew in each walk. */
#ifndef STACKREEL_RECORDER_UNWIND_READABLE_H
#define STACKREEL_RECORDER_UNWIND_READABLE_H

#include <unistd.h>

#include "common/arch/arch.h"

/* Every page size is a multiple of this, so such a block is readable as a whole or not at all. */
#define SR_SMALLEST_PAGE UINT64_C(4096)

static inline uint64_t sr_page_size(void)
{
    return SR_LARGEST_PAGE == SR_SMALLEST_PAGE ? SR_SMALLEST_PAGE : (uint64_t)getpagesize();
}

struct sr_range {
    uint64_t start, end;
};

static inline bool sr_range_has(struct sr_range range, uint64_t address)
{
    return address - range.start < range.end - range.start;
}

struct sr_readable {
    struct sr_range own;      /* the tested part of the thread's stack */
    uint64_t own_floor;       /* how far down that stack can reach */
    struct sr_range other[2]; /* tested in this walk, the latest first */
};

void sr_readable_init(struct sr_readable *readable); /* on the thread that will use it */

static inline void sr_readable_begin_walk(struct sr_readable *readable)
{
    readable->other[0] = readable->other[1] = (struct sr_range){0, 0};
}

/* valgrind reports the usual test of a page as an error. The other one needs Linux 5.14. */
void sr_readable_spare_valgrind(void);

/* Asks the kernel about every page of the range. */
bool sr_is_readable(uint64_t address, uint64_t size);

/* The end of the readable memory that starts at `sp`. It reaches `wanted` if that is readable and
 * near. */
uint64_t sr_readable_end(struct sr_readable *readable, uint64_t sp, uint64_t wanted);

/* For struct sr_memory; the context is a struct sr_readable. */
bool sr_readable_read(void *context, uint64_t address, void *bytes, size_t size);

/* Other functions' frames hold bytes that sanitizers consider out of bounds. */
#define SR_READS_ANY_MEMORY __attribute__((no_sanitize("address", "thread")))

static inline SR_READS_ANY_MEMORY uint64_t sr_load(uint64_t address)
{
    return *(const volatile uint64_t *)address;
}

#endif
