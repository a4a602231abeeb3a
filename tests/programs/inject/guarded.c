/* Calls a library of heap/odd_allocator.c for each line of input. */
#include <stdio.h>

void *mi_malloc(size_t size), *mi_new(size_t size);
void *mi_malloc_aligned(size_t size, size_t alignment);
void mi_free(void *block);

__attribute__((noinline)) static void allocate(void)
{
    mi_free(mi_malloc(1000));
    mi_new(2000);
    mi_malloc_aligned(4000, 256);
}

int main(void)
{
    for (char line[64]; puts("ok"), fflush(stdout), fgets(line, sizeof line, stdin);)
        allocate();
    return 0;
}
