#include "analyzer/input/huge_pages.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GROWTH = 32 << 20
};

void prefer_huge_pages(void)
{
    static uintptr_t advised;
    uintptr_t end = (uintptr_t)sbrk(0) & ~((uintptr_t)getpagesize() - 1);
    if (!advised) {
        /* One heap for all threads and sizes, grown well ahead of its use. */
        mallopt(M_ARENA_MAX, 1);
        mallopt(M_MMAP_THRESHOLD, GROWTH);
        mallopt(M_TOP_PAD, GROWTH);
    } else if (end > advised) {
        madvise((void *)advised, end - advised, MADV_HUGEPAGE);
    }
    advised = end;
}
