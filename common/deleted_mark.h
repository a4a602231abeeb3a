/* The kernel marks the path of a mapped file that has been deleted or replaced. */
#ifndef STACKREEL_COMMON_DELETED_MARK_H
#define STACKREEL_COMMON_DELETED_MARK_H

#include <stdbool.h>
#include <string.h>

#define DELETED_MARK " (deleted)"

/* The size of the path's first `size` bytes, less the mark if they end in it. */
static inline size_t size_without_deleted_mark(const char *path, size_t size)
{
    size_t mark_size = sizeof DELETED_MARK - 1;
    bool is_marked = size > mark_size && strcmp(path + size - mark_size, DELETED_MARK) == 0;
    return is_marked ? size - mark_size : size;
}

#endif
