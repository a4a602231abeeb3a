/* Linked into a program, this makes its code span several lines of the memory map. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static __attribute__((constructor)) void split_code(void)
{
    uintptr_t page = (uintptr_t)getpagesize();
    if (madvise((void *)(((uintptr_t)split_code & -page) - page), page, MADV_RANDOM) != 0)
        abort();
}
