#ifndef STACKREEL_RECORDER_COMMON_MAP_H
#define STACKREEL_RECORDER_COMMON_MAP_H

#include <sys/mman.h>

#include "recorder/common/system_call.h"

/* Zeroed memory that never comes from the program's allocator; NULL on failure. */
static inline void *sr_map(size_t size)
{
    long address = sr_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

static inline void sr_unmap(void *memory, size_t size)
{
    if (memory)
        sr_call(SYS_munmap, (long)memory, (long)size);
}

#endif
